"""Real Slurm, through jobmond, into a real gmond and gmetad."""

import os
import shutil
import time
from urllib.parse import unquote

import pytest

from jobmond.ganglia.records import syntax
from jobmond_slurm.clock import seconds
from tests import labs
from tests.support import LAB, dry_run, eventually, jobmond, need_root, unavailable

pytestmark = [pytest.mark.live, pytest.mark.slow]

SPECIALISED = (
    "NodeName=spec1 NodeAddr=127.0.0.1 CoreSpecCount=2 State=CLOUD\nPartitionName=spec Nodes=spec1"
)
ODD_NAME = "<é\n&\"'" + "x" * 1000  # Slurm takes 1,024 bytes; tests/ganglia has longer ones


@pytest.fixture(scope="module", params=["this machine's", "newer, with slurmdbd"])
def slurm(request):
    newer = {}
    if request.param.startswith("newer"):
        need_root()
        root = os.environ.get("SLURM_ROOT") or unavailable("SLURM_ROOT is not set")
        newer = {"root": root, "SLURM_LAB_DBD": "1"}
    with labs.slurm(SLURM_LAB_GHOSTS="3200", SLURM_LAB_EXTRA=SPECIALISED, **newer) as lab:
        lab.run(LAB / "slurm-fill")
        lab.id_of = lambda name: lab.run("squeue", "-h", "-t", "all", "-n", name, "-o", "%i")
        lab.await_state(lab.id_of("failed"), "FAILED")
        lab.await_state(lab.id_of("cancelled"), "CANCELLED")
        lab.is_newer = bool(newer)
        yield lab


def test_every_kind_of_job(slurm, conf):
    result = dry_run("-c", conf(), **slurm.env, SQUEUE_USERS="nobody")
    jobs, value = result["job"], result["value"]
    named = {job["name"]: job for job in jobs.values()}
    assert len(jobs) == len(slurm.run("squeue", "-h", "-a", "-t", "all", "-o", "%A").split())
    assert "x\n\nJobId=999 JobName=fake" in named and "999" not in jobs
    assert (jobs["2"]["hosts"], jobs["2"]["cores"]) == (["g1", "n1", "n2"], 5)
    assert jobs["2"]["priority"] == int(slurm.run("squeue", "-h", "-j", "2", "-o", "%Q"))
    assert [jobs[number]["gpus"] for number in "3456"] == [1, 2, 1, 0]
    assert (
        "gres/gpu" in slurm.run("squeue", "-h", "-j", "3", "-O", "tres-alloc:")
    ) == slurm.is_newer
    assert (named["failed"]["exit_code"], named["het"]["state"]) == (3, "running")
    assert named["array-sparse"]["count"] == 44
    for states, ours in (("R,CF", ["running"]), ("S", ["suspended"]), ("PD", ["queued", "held"])):
        theirs = set(slurm.run("squeue", "-h", "-a", "-r", "-t", states, "-o", "%i").split())
        theirs |= {"9_30"} if states == "PD" else set()  # squeue -r drops the last task of 0-30:5
        assert sum(value[f"jobmond_slurm_jobs_{state}"] for state in ours) == len(theirs)
    held = sum(job["cores"] for job in jobs.values() if job["state"] == "running")
    assert value["jobmond_slurm_cores_used"] == held == 818
    assert (value["jobmond_slurm_gpus_used"], value["jobmond_slurm_nodes_down"]) == (4, 1)
    assert result["problems"] == []


def test_a_held_task_of_a_queued_array(slurm, conf):
    array = slurm.submit("-p", "closed", "-a", "1-10")
    slurm.run("scontrol", "hold", f"{array}_5")
    result = dry_run("-c", conf(), **slurm.env)
    slurm.run("scancel", array)
    counts = {job["state"]: job["count"] for job in result["jobs"] if f"{array}_" in job["id"]}
    doubt = result["value"]["jobmond_slurm_jobs_uncertain"]
    assert (counts, doubt) == (
        ({"queued": 10}, 10) if slurm.is_newer else ({"queued": 9, "held": 1}, 0)
    )


def test_a_run_time_is_squeues_after_a_suspension(slurm, conf):
    job = slurm.id_of("suspended")

    def times():
        """squeue's before, ours, and squeue's after."""
        before = seconds(slurm.run("squeue", "-h", "-j", job, "-o", "%M"))
        ours = dry_run("-c", conf(), **slurm.env)["job"][job]["run_seconds"]
        return before, ours, seconds(slurm.run("squeue", "-h", "-j", job, "-o", "%M"))

    assert len(set(times())) == 1
    time.sleep(6)
    slurm.run("scontrol", "resume", job)
    try:
        before, ours, after = times()
    finally:
        slurm.run("scontrol", "suspend", job)
    assert before <= ours <= after


def test_reserved_and_specialised_cores_are_not_free(slurm, conf):
    def node(name, **settings):
        nodes = dry_run("-c", conf(**settings), **slurm.env)["nodes"]
        [found] = [node for node in nodes if node["name"] == name]
        return found["cores_free"], found["withheld_for"]

    assert node("spec1", SLURM_CORE_SPEC=1) == (14, "specialised")
    when = ("starttime=now", "duration=10", "flags=ignore_jobs")
    slurm.run("scontrol", "create", "reservation=class", "user=root", "nodes=n1", *when)
    try:
        eventually(lambda: node("n1") == (0, "reserved"))
    finally:
        slurm.run("scontrol", "delete", "reservation=class")


def test_a_poll_is_two_commands_and_the_collectors_few_more(slurm, conf, tmp_path):
    for name in (
        "squeue",
        "sinfo",
        "scontrol",
        "sdiag",
        "sshare",
        "sstat",
        "sacct",
        "sacctmgr",
        "sprio",
    ):
        spy, real = tmp_path / name, shutil.which(name, path=slurm.env["PATH"])
        spy.write_text(f'#!/bin/sh\necho {name} >>{tmp_path}/calls\nexec {real} "$@"\n')
        spy.chmod(0o755)
    dry_run("-c", conf(BATCH_PATH=tmp_path), **slurm.env)
    calls = sorted((tmp_path / "calls").read_text().split())
    # No job waits at a limit of slurmdbd's, but one does in several partitions.
    assert calls == ["scontrol", "scontrol", "sdiag", "sinfo", "sprio", "squeue", "sshare"]
    (tmp_path / "calls").unlink()
    off = {f"SLURM_{name}": 0 for name in ("SDIAG", "SSHARE", "LICENCES", "RESERVATIONS", "SPRIO")}
    dry_run("-c", conf(BATCH_PATH=tmp_path, **off), **slurm.env)
    assert (tmp_path / "calls").read_text().split() == ["squeue", "sinfo"]


def test_a_recording_repeats_the_poll(slurm, conf, tmp_path):
    live = dry_run("-c", conf(), "--record", tmp_path / "poll", **slurm.env)
    again = dry_run("-c", conf(), "--input", tmp_path / "poll")
    for result in (live, again):
        del result["value"]["jobmond_slurm_poll_seconds"], result["metrics"], result["stderr"]
    assert again == live


def test_check(slurm, conf, gmond):
    done = jobmond("check", "-c", conf(), "--target", gmond.address, **slurm.env)
    assert "slurm-wlm 2" in done.stdout and "everyone's jobs are shown" in done.stdout
    assert f"a test metric reached {gmond.address}" in done.stdout
    assert "Ganglia has no host for 55 of the nodes" in done.stdout  # the others are powered down
    assert done.returncode == 1


def test_a_frozen_controller(slurm, conf):
    with slurm.frozen():
        result = dry_run("-c", conf(BATCH_TIMEOUT=2), **slurm.env, status=1)
    assert result["value"] == {"jobmond_slurm_up": 0}
    assert "squeue timed out" in result["stderr"]


def test_odd_and_wide_jobs_leave_ganglia_whole(slurm, conf, gmond, tmp_path):
    odd = slurm.submit("-J", ODD_NAME, "--begin=now+1day")
    wide = slurm.submit("-p", "big", "-N", "3000")
    slurm.await_state(wide, "CONFIGURING")
    planned = dry_run("-c", conf(), **slurm.env)
    assert planned["job"][odd]["name"] == ODD_NAME

    done = jobmond("--once", "-c", conf(VERIFY_DELIVERY=1), "--target", gmond.address, **slurm.env)
    assert (done.returncode, done.stderr) == (0, "")
    with labs.gmetad(tmp_path, [gmond]) as port:
        eventually(lambda: "zplugin_monarch_heartbeat" in labs.values_in(labs.fetch(port)))
        from_gmetad = labs.values_in(labs.fetch(port))
    for values in (gmond.values(), from_gmetad):
        assert planned["value"].keys() <= values.keys()
        record = {}
        for name in values:
            if name.startswith("zplugin_monarch_job_") and name.endswith(f"_{odd}"):
                record.update(syntax.parse(values[name]))
        assert record["name"].startswith("______xxx")
        assert unquote(record["name_encoded"]).startswith(ODD_NAME[:100])
        chunks = [
            text for name, text in values.items() if name.endswith(f"_{wide}") and "_job_" in name
        ]
        hosts = [
            host
            for chunk in chunks
            for host in syntax.parse(chunk).get("nodes", "").split(";")
            if host
        ]
        assert sorted(hosts) == sorted(planned["job"][wide]["hosts"]) and len(hosts) == 3000
        assert all(chunk.startswith("status=R reported=") for chunk in chunks)
