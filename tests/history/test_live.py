"""Real Slurm with slurmdbd, watched by the real daemon."""

import time
from collections import Counter

import pytest

from jobmond_slurm.sacct_collector import Sacct
from tests import labs
from tests.standins import backend
from tests.support import eventually, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture(scope="module")
def accounted():
    with labs.scratch_folder() as folder:
        jobcomp = "JobCompType=jobcomp/filetxt", f"JobCompLoc={folder}/jobcomp"
        with labs.slurm_with_accounting(*jobcomp, "MinJobAge=2") as lab:
            lab.run("sacctmgr", "-i", "add", "account", "physics,bio")
            lab.run("sacctmgr", "-i", "add", "user", "root", "account=physics,bio")
            lab.jobcomp = folder / "jobcomp"
            yield lab


def test_every_ending_and_the_core_seconds_equal_sacct(
    accounted, daemon, conf, gmond, past, tmp_path
):
    slurm = accounted
    path = conf(
        BATCH_API="slurm",
        BATCH_POLL_INTERVAL=1,
        SLURM_SACCT_INTERVAL=2,
        GMOND_CONF=gmond.conf,
        HISTORY_FILE=past.path,
    )

    def submit(name, account, command, *options):
        # A script that only sleeps uses 1 ms, the least that sacct can tell from nothing.
        work = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
        script = f"{work}; touch {slurm.folder}/$SLURM_JOB_ID.worked; {command}"
        return slurm.submit("-J", name, "-A", account, *options, command=script)

    def await_stored(job, state):
        eventually(lambda: (job, state) in {(run["id"], run["state"]) for run in past.runs()}, 60)

    def await_forgotten(*jobs):
        listed = ("squeue", "-h", "-t", "all", "-o", "%F")
        eventually(lambda: not set(jobs) & set(slurm.run(*listed).split()), 150)

    service = daemon("-c", path, **slurm.env)
    timeout = submit("timeout", "bio", "srun timeout 3 yes >/dev/null; sleep 300", "-t", "1", "-c2")
    done = submit("a|b\nc", "physics", "sleep 3", "-c", "3", "-e", f"{slurm.folder}/%j.never-read")
    submit("fails", "bio", "sleep 1; exit 3")
    submit("array", "physics", "sleep 2", "-a", "1-3", "-c", "2")
    cancelled = submit("cancelled", "bio", "sleep 300", "-N", "2")
    requeued = submit("requeued", "physics", "sleep $((SLURM_RESTART_COUNT ? 12 : 300))", "-c4")
    suspended = submit("suspended", "bio", "sleep 20", "-c", "5")
    unseen_end = submit("ends unseen", "physics", "sleep 300")
    for job in (cancelled, requeued, suspended, unseen_end):
        await_stored(job, "running")
        eventually((slurm.folder / f"{job}.worked").exists)  # it is RUNNING before it is launched
    time.sleep(1)  # a job's runs are told apart by the second in which they start
    slurm.run("scancel", cancelled, submit("never starts", "bio", "true", "-p", "closed"))
    slurm.run("scontrol", "requeue", requeued)
    slurm.run("scontrol", "suspend", suspended)
    await_stored(suspended, "suspended")
    time.sleep(2)  # Slurm counts whole seconds
    slurm.await_state(requeued, "PENDING")
    slurm.run("scontrol", "update", f"job={requeued}", "StartTime=now")
    slurm.run("scontrol", "resume", suspended)
    await_stored(done, "completed")
    eventually(lambda: gmond.values().get("jobmond_slurm_up_sacct") == "1")
    service.process.terminate()
    assert service.process.wait(30) == 0 and "collector sacct" not in service.log

    slurm.run("scancel", unseen_end)
    unseen = submit("wholly unseen", "bio", "sleep 2", "-c", "7")
    await_forgotten(unseen, unseen_end)
    [job] = past.json("jobs", unseen, "-c", path, **slurm.env)["jobs"]  # only sacct has it
    assert job["post_mortem"]["flags"] is None and "like this took" in job["post_mortem"]["advice"]
    daemon("-c", path, **slurm.env)
    await_forgotten(timeout, requeued, suspended)

    columns = "Account,CPUTimeRAW"
    theirs = Counter()
    for line in slurm.run(
        "sacct", "-a", "-D", "-X", "-n", "-P", "-S", "now-3600", "-o", columns
    ).split():
        theirs[line.split("|")[0]] += int(line.split("|")[1])

    def ours():
        rows = past.json("report", "--by", "account")["rows"]
        return {row["name"]: round(row["core_hours"] * 3600) for row in rows}

    eventually(lambda: ours() == theirs)
    eventually(lambda: all(job["cpu_seconds"] for job in past.runs() if job["start_time"]))
    runs = past.runs()
    assert sorted((job["name"], job["outcome"]) for job in runs) == [
        *[("array", "completed")] * 3,
        ("a|b\nc", "completed"),
        ("cancelled", "cancelled"),
        ("ends unseen", "cancelled"),
        ("fails", "failed"),
        ("never starts", "cancelled"),
        ("requeued", "completed"),
        ("requeued", "requeued"),
        ("suspended", "completed"),
        ("timeout", "timeout"),
        ("wholly unseen", "completed"),
    ]
    paused = next(job for job in runs if job["id"] == suspended)
    assert paused["run_seconds"] < paused["end_time"] - paused["start_time"]
    assert past.json("report")["total"]["jobs"] == 11
    text = past.run("jobs", done, "-c", path, **slurm.env).stdout
    error_file = slurm.folder / f"{done}.never-read"
    assert str(error_file) in text and error_file.exists()

    saved = tmp_path / "sacct.txt"
    saved.write_text(slurm.run("sacct", "-a", "-D", "-P", "-S", "now-3600", "-o", "ALL"))
    files = past.json("import", saved, slurm.jobcomp)["files"]
    # In plain `sacct -P`, the name with a line break makes two bad lines.
    assert [(file["runs"], file["new"], file["skipped"]) for file in files] == [
        (11, 0, 2),
        (12, 0, 0),
    ]
    assert ours() == theirs


def test_a_step_that_ended_before_the_window_still_counts(accounted, monkeypatch):
    job = accounted.submit(command="srun timeout 2 yes >/dev/null; sleep 5")
    for key in ("PATH", "SLURM_CONF"):
        monkeypatch.setenv(key, accounted.env[key])
    collector = Sacct(backend("slurm"))
    [whole] = eventually(lambda: collector.runs_of(job), 60)
    collector.since, collector.until = whole.end_time - 1, whole.end_time + 1
    [run] = [run for run in collector.read(collector.fetch(), None).runs if run.id == job]
    assert run.cpu_seconds > 0.2


def test_without_slurmdbd_the_collector_is_quietly_absent(slurm, conf, gmond, past):
    job = slurm.submit(command="exit 4")
    slurm.await_state(job, "FAILED")
    path = conf(BATCH_API="slurm", GMOND_CONF=gmond.conf)
    assert past.run("--once", "-c", path, **slurm.env).stderr == ""
    assert "jobmond_slurm_up_sacct" not in gmond.values()
    assert [(run["id"], run["exit_code"]) for run in past.runs()] == [(job, 4)]
    assert jobmond("jobs", job, "-c", path, **slurm.env).stderr == ""
