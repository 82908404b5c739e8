"""A run that a node's failure or a preemption ended keeps that cause, and gets no blame."""

import contextlib
import gzip
import itertools
import json
import sqlite3
import time

import pytest

from jobmond.analysis.advice import Evidence
from jobmond.analysis.recent import RecentRuns
from jobmond.history import lookup
from jobmond.history.matching import reconcile
from jobmond.model import BLAMELESS, Node, Run
from jobmond.toolkit.measures import JOBS_BY_OUTCOME
from tests import labs
from tests.released.releases import SECOND
from tests.slurm.test_listings import one_job
from tests.standins import a_job, backend
from tests.support import FIXTURES, dry_run, eventually, jobmond

T = int(time.time()) - 86400
HEADING = "JobID|User|JobName|State|ExitCode|Submit|Start|End|AllocTRES|TotalCPU|NodeList\n"
LOST = Run("7", "failed", "node_failure", None, None, "NODE_FAIL", T, T + 10, T + 500, owner="kim")


def idle_run(number, state, submit=T):
    times = f"{submit}|{submit}|{submit + 36000}"
    return f"{number}|kim|fit|{state}|1:0|{times}|cpu=64,node=1|00:05|n2\n"


def test_of_idle_runs_only_the_one_that_failed_by_itself_is_blamed(past, site):
    states = "FAILED", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED"
    past.load(HEADING + "".join(map(idle_run, itertools.count(701), states)))

    def ids(*flags):
        return [job["id"] for job in past.json("jobs", "--since=3d", *flags)["jobs"]]

    assert ids("--state=failed") == ["701", "702", "703", "704"]
    assert (ids("--state=node_failure"), ids("--state=preempted")) == (["702", "703"], ["704"])
    assert ids("--wasteful") == ["701"]
    lines = past.run("jobs", "--since=3d").stdout.splitlines()
    notes = [line.rpartition("  ")[2] for line in lines[2:5]]
    assert "exit 1; idle job" in lines[1] and notes == ["node failure", "node failure", "preempted"]
    assert ",node_failure,,," in past.run("jobs", "--since=3d", "--format=csv").stdout
    text = " ".join(past.run("jobs", "702", "-c", site()).stdout.split())
    assert "Its node n2 failed. That was not the fault of the job or its owner." in text
    assert "Next time: No advice" in text and "Verdict" not in text and "Idle core" not in text


@pytest.mark.parametrize("state, is_told", [("FAILED", True), ("NODE_FAIL", False)])
def test_its_owner_gets_no_mail(past, state, is_told):
    past.load(HEADING + idle_run(1, state))
    assert ("To: kim" in past.run("notify").stdout) == is_told


@pytest.mark.parametrize("outcome", BLAMELESS)
def test_it_is_no_evidence_for_advice(outcome):
    done = LOST._replace(id="8", state="completed", outcome="completed", end_time=T + 20)
    watched = LOST._replace(state="running", outcome=None)
    assert Evidence.for_run(done, [watched, LOST._replace(outcome=outcome), done]).like == [done]


@pytest.mark.parametrize("outcome, failed", [("failed", 1), ("node_failure", 0), ("preempted", 0)])
def test_it_does_not_count_towards_a_black_hole(outcome, failed):
    recent = RecentRuns()
    times = {"start_time": T, "end_time": T + 1}
    recent.add([a_job(state="failed", outcome=outcome, hosts=("n1", "n2"), **times)], T + 2)
    assert recent.counted_on(Node("n1", "idle")).jobs_failed == failed


@pytest.mark.parametrize("is_watched", [True, False])
@pytest.mark.parametrize("vague", ["requeued", "failed", None])
def test_no_other_account_of_the_run_takes_its_cause_away(vague, is_watched):
    lost = LOST._replace(is_watched=is_watched)
    other = LOST._replace(
        outcome=vague, scheduler_state=None, exit_code=1, run_seconds=490, is_watched=not is_watched
    )
    for accounts in itertools.permutations([lost, other]):
        [run] = reconcile(accounts)
        assert (run.outcome, run.exit_code) == ("node_failure", None)


@pytest.mark.parametrize("pause, jobs", [(1, 1), (300, 1), (40_000, 2)])
def test_a_job_that_ran_again_counts_once_also_where_sacct_has_no_restarts(past, pause, jobs):
    first = T - 50_000
    runs = idle_run(1, "NODE_FAIL", first), idle_run(1, "COMPLETED", first + 36000 + pause)
    past.load(HEADING + "".join(runs))
    total = past.json("report", "--since=5d")["total"]
    assert (total["jobs"], total["runs"]) == (jobs, 2)


def test_slurms_listing_has_no_exit_code_for_it():
    job = one_job(State="NODE_FAIL", exit_code="1:0", StartTime="1000", NodeList="n1")
    assert (job.state, job.outcome, job.exit_code) == ("failed", "node_failure", None)


@pytest.mark.parametrize(
    "kind, status, outcome",
    [
        ("R", -20, "node_failure"),
        ("E", -20, "node_failure"),
        ("R", -14, "node_failure"),
        ("R", -11, "requeued"),
    ],
)
def test_pbs_pros_log(kind, status, outcome):
    text = f"user=kim start={T} exec_host=n1/0 end={T + 60} Exit_status={status} run_count=1"
    line = f"01/02/2026 03:04:05;{kind};7.head;{text}"
    assert next(backend("torque").read_accounting([line], pytest.fail)).outcome == outcome


def test_only_a_scheduler_that_tells_of_preemptions_has_their_graph():
    figures = dry_run("--demo", "--backend=lsf")["value"]
    node_failure, preempted = (JOBS_BY_OUTCOME[outcome].name for outcome in BLAMELESS)
    assert (figures[f"jobmond_lsf_{node_failure}"], figures[f"jobmond_lsf_{preempted}"]) == (
        1,
        1,
    )
    for name in ("torque", "sge"):
        figures = dry_run("--demo", "--backend", name)["value"]
        assert figures[f"jobmond_{name}_{node_failure}"] == 0
        assert f"jobmond_{name}_{preempted}" not in figures


# The backend, outcome, scheduler's state, exit code and reason; then the right outcome and code.
OLD_ROWS = {
    "a": ("slurm", "failed", "NODE_FAIL", 1, None, "node_failure", None),
    "b": ("slurm", "cancelled", "PREEMPTED", 0, None, "preempted", None),
    "c": ("torque", "failed", None, -20, None, "node_failure", -20),
    "d": ("other", "failed", None, -6, None, "failed", -6),
    "e": ("slurm", "failed", "FAILED", 1, None, "failed", 1),
    "f": ("lsf", "cancelled", "EXIT", 130, "TERM_PREEMPT: job killed", "preempted", None),
}


@pytest.mark.parametrize(
    "saved", [FIXTURES / "history-1.sqlite.gz", SECOND.folder / "state/history.sqlite.gz"]
)
def test_an_older_files_runs_get_their_causes(past, tmp_path, saved):
    past.path.write_bytes(gzip.decompress(saved.read_bytes()))
    with contextlib.closing(sqlite3.connect(past.path)) as history, history:
        has_reason = history.execute("PRAGMA user_version").fetchone() > (1,)
        rows = {key: row for key, row in OLD_ROWS.items() if has_reason or not row[4]}
        for key, row in rows.items():
            history.execute(
                "INSERT INTO runs (id, state, count, start_time, end_time, backend, outcome,"
                " scheduler_state, exit_code) VALUES (?, 'failed', 1, ?, ?, ?, ?, ?, ?)",
                [key, T - 60, T, *row[:4]],
            )
            if row[4]:
                history.execute("UPDATE runs SET reason = ? WHERE id = ?", [row[4], key])
        found = lookup.newest(history, lookup.Search(T, T + 1, {}, (), (), "node_failure"))
        assert sorted(run.id for _, run in found) == ["a", "c"]
    right = {key: row[5:] for key, row in rows.items()}

    def endings(path):
        listed = jobmond("jobs", "--since=2d", "--format=json", "--history", path).stdout
        runs = [run for run in json.loads(listed)["jobs"] if run["id"] in rows]
        return {run["id"]: (run["outcome"], run["exit_code"]) for run in runs}

    assert endings(past.path) == right
    jobmond("import", past.path, "--history", tmp_path / "merged")
    assert endings(tmp_path / "merged") == right
    past.load(HEADING + idle_run(1, "FAILED"))  # which migrates it
    with contextlib.closing(sqlite3.connect(past.path)) as history:
        stored = history.execute("SELECT id, outcome, exit_code FROM runs WHERE end_time = ?", [T])
        assert {key: tuple(ending) for key, *ending in stored} == right


@pytest.mark.live
@pytest.mark.slow
def test_on_real_slurm(daemon, conf, past):
    partitions = [
        "PreemptType=preempt/partition_prio",
        "PreemptMode=REQUEUE",
        "PartitionName=scavenge Nodes=n1 PreemptMode=CANCEL",
        "PartitionName=urgent Nodes=n1 PriorityTier=5",
    ]
    with labs.slurm_with_accounting(*partitions) as slurm:
        settings = {"BATCH_POLL_INTERVAL": 1, "SLURM_SACCT_INTERVAL": 2, "GANGLIA": 0}
        path = conf(BATCH_API="slurm", HISTORY_FILE=past.path, **settings)
        daemon("-c", path, **slurm.env)
        jobs = killed, requeued, cancelled, displaced = [
            slurm.submit(*options.split(), command='[ -n "$SLURM_RESTART_COUNT" ] || sleep 300')
            for options in ("-wg1,g2 -N2 --no-requeue", "-wg2", "-pscavenge -c8", "-wn1 -c8")
        ]

        def ours(*keys):
            runs = [run for run in past.runs() if run["id"] in jobs]
            return sorted(tuple(run[key] or "" for key in ("id", *keys)) for run in runs)

        def shown(job):
            return " ".join(jobmond("jobs", job, "-c", path, **slurm.env).stdout.split())

        eventually(lambda: ours("state") == [(job, "running") for job in jobs], 60)
        time.sleep(1)  # a job's runs are told apart by the second in which they start
        slurm.run("scontrol", "update", "nodename=g2", "state=down", "reason=test")
        slurm.submit("-p", "urgent", "-c16", command="true")
        causes = sorted(zip(jobs, ["node_failure"] * 2 + ["preempted"] * 2))
        eventually(lambda: ours("outcome") == causes, 60)
        assert ours("exit_code") == [(job, "") for job in jobs]
        eventually(lambda: "Its node g2 failed. That was not the fault" in shown(killed))
        eventually(lambda: "It was preempted" in shown(cancelled))
        for job, cause in ((requeued, "node failure"), (displaced, "preempted")):
            slurm.await_state(job, "PENDING")
            now, earlier = shown(job).split("Earlier runs with this id:")
            assert "State: queued" in now and "Restarts: 1" in now and earlier.endswith(cause)

        slurm.run("scontrol", "update", "nodename=g2", "state=idle")
        for job in (requeued, displaced):
            slurm.run("scontrol", "update", f"job={job}", "StartTime=now")
        again = [(requeued, "completed"), (displaced, "completed")]
        eventually(lambda: ours("outcome") == sorted(causes + again), 90)
        total = past.json("report", "--since=1h")["total"]
        assert (total["jobs"], total["runs"]) == (5, 7)  # with the urgent one
