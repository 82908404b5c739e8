"""Until a requeued job's epilog is over, Slurm calls it COMPLETING, with a waiting job's times."""

import gzip
import time

import pytest

from jobmond.backend import Answer
from jobmond.history.matching import reconcile
from jobmond.history.watcher import Watcher
from jobmond_slurm import columns, sacct
from tests import labs
from tests.slurm.test_listings import one_job
from tests.standins import backend, jobs_in
from tests.support import FIXTURES, eventually

SAVED = FIXTURES / "slurm/24.11/requeue"
POLLS = sorted(SAVED.glob("*.squeue.txt"))
FIELDS = columns.SQUEUE_LAYOUTS[34]  # those of the time when these were saved
IDS = ("202", "203", "204", "205")


def watched(paths):
    slurm, watcher = backend("slurm"), Watcher()
    for path in paths:
        now = int(path.name.partition(".")[0])
        jobs = slurm.read([Answer("squeue", path.read_bytes(), "", FIELDS)], now).jobs
        yield from watcher.changes(jobs, now)


def accounted():
    return list(sacct.runs((SAVED / "sacct.txt").read_text().splitlines(), pytest.fail))


def of_job(job, runs):
    return [run for run in runs if run.id == job]


def times(runs):
    return [(run.start_time, run.end_time, run.run_seconds, run.restarts) for run in runs]


@pytest.mark.parametrize("job", IDS)
def test_the_polls_give_saccts_runs_and_no_more(job):
    polled, theirs = of_job(job, watched(POLLS)), of_job(job, accounted())
    assert [(run.start_time, run.outcome) for run in reconcile(polled)] == [
        (theirs[0].start_time, "requeued"),
        (theirs[1].start_time, "cancelled"),
    ]
    assert times(reconcile([*polled, *theirs])) == times(theirs)


def test_a_daemon_that_starts_during_the_epilog_sees_only_the_second_run():
    starts = {run.start_time for run in watched(POLLS[1:])}
    assert starts == {run.start_time for run in accounted() if run.restarts}


@pytest.mark.parametrize("job", IDS)
def test_accounting_removes_the_empty_runs_that_earlier_releases_stored(job):
    first, second = stored = reconcile(of_job(job, [*watched(POLLS), *accounted()]))
    empty = first._replace(restarts=1, run_seconds=0, outcome="requeued", is_watched=True)
    seen = (first.end_time, first.end_time + 2, second.submit_time)
    empties = [empty._replace(start_time=now, end_time=now) for now in seen]
    mended = reconcile([first, *empties, second, *of_job(job, accounted())])
    assert times(mended) == times(stored)
    assert [(run.outcome, run.previous_end) for run in mended] == [
        (run.outcome, run.previous_end) for run in stored
    ]


def test_every_form_says_that_it_waits():
    as_json = gzip.decompress((SAVED / "squeue.json.gz").read_bytes())
    for saved in (POLLS[1], SAVED / "scontrol.txt", as_json):
        job = jobs_in(saved)["202"]
        assert (job.state, job.scheduler_state, job.is_ending) == ("queued", "COMPLETING", False)
        assert (job.start_time, job.estimated_start, job.hosts) == (None, None, ())


@pytest.mark.parametrize(
    "start, end, used, priority, state",
    [
        ("N/A", "N/A", "0:00", "9", "queued"),  # once the backfill scheduler has looked at it
        ("1000", "NONE", "0:00", "0", "held"),
        ("1000", "1600", "10:00", "9", "running"),  # its second run has reached its limit
        ("1000", "1000", "0:00", "9", "running"),  # or has ended at once
    ],
)
def test_a_requeue_is_told_from_the_end_of_a_later_run(start, end, used, priority, state):
    fields = {"StartTime": start, "EndTime": end, "TimeUsed": used, "PriorityLong": priority}
    job = one_job(State="COMPLETING", RestartCnt="1", TimeLimit="10:00", **fields)
    assert (job.state, job.is_ending) == (state, state == "running")


@pytest.mark.live
@pytest.mark.slow
def test_real_requeues_behind_a_slow_epilog(daemon, conf, past):
    with labs.scratch_folder() as folder:
        epilog, go_on = folder / "epilog", folder / "go-on"
        epilog.write_text(
            f"#!/bin/sh\nwhile [ -e $0 ] && [ ! -e {go_on} ]; do /bin/sleep 0.2; done"
        )
        epilog.chmod(0o755)
        preemption = "PreemptType=preempt/partition_prio", "PreemptMode=REQUEUE"
        urgent = "PartitionName=urgent Nodes=n1 PriorityTier=5"
        with labs.slurm_with_accounting(f"Epilog={epilog}", *preemption, urgent) as slurm:
            settings = {"BATCH_POLL_INTERVAL": 1, "SLURM_SACCT_INTERVAL": 2, "GANGLIA": 0}
            path = conf(BATCH_API="slurm", HISTORY_FILE=past.path, VERDICTS=0, **settings)
            daemon("-c", path, **slurm.env)
            jobs = requeued, held, _, _ = [
                slurm.submit(*options, command='[ -n "$SLURM_RESTART_COUNT" ] || sleep 300')
                for options in (["-wn2", "-t10"], ["-wn2"], ["-wn1", "-c16"], ["-wg1,g2", "-N2"])
            ]

            def ours(*keys):
                runs = [run for run in past.runs() if run["id"] in jobs]
                return sorted(tuple(str(run[key]) for key in keys) for run in runs)

            eventually(lambda: ours("state") == [("running",)] * 4, 60)
            time.sleep(1)  # a job's runs are told apart by the second in which they start
            slurm.run("scontrol", "requeue", requeued)
            slurm.run("scontrol", "requeuehold", held)
            slurm.submit("-p", "urgent", command="true")
            slurm.run("scontrol", "update", "nodename=g1", "state=down", "reason=test")
            eventually(lambda: sum(outcome != ("None",) for outcome in ours("outcome")) >= 4)
            listed = ("squeue", "-h", "-t", "all", "-o", "%T", "-j", ",".join(jobs))
            assert slurm.run(*listed).split() == ["COMPLETING"] * 4  # so the polls have seen that

            time.sleep(1)  # slurmd will not launch a job in the second in which it killed it
            go_on.touch()
            slurm.run("scontrol", "update", "nodename=g1", "state=idle")
            for job in jobs:
                slurm.await_state(job, "PENDING")
                slurm.run("scontrol", "update", f"job={job}", "StartTime=now")
            slurm.run("scontrol", "release", held)
            eventually(lambda: slurm.run(*listed).split() == ["COMPLETED"] * 4, 60)

            def theirs():
                flags = ("-D", "-X", "-n", "-P", "-o", "JobID,Start,End", "-j", ",".join(jobs))
                lines = slurm.run("env", "SLURM_TIME_FORMAT=%s", "sacct", *flags).split()
                return sorted(tuple(line.split("|")) for line in lines)

            eventually(lambda: len(theirs()) == 8)
            eventually(lambda: ours("id", "start_time", "end_time") == theirs())
