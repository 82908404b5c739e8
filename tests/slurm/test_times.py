"""Run times are squeue's own."""

import pytest

from jobmond.backend import Answer
from tests.analysis.test_verdicts import NOW, judged, node
from tests.slurm.test_listings import JOB, listing
from tests.standins import backend
from tests.support import jobmond


def polled(slurm, now, **fields):
    [job] = slurm.read([Answer("squeue", listing(JOB, fields).encode())], now).jobs
    return job


@pytest.mark.parametrize("state", ["RUNNING", "SUSPENDED", "COMPLETING", "CANCELLED"])
def test_suspension_and_ending_are_left_out(state):
    job = polled(backend("slurm"), 1660, State=state, TimeUsed="1:00", EndTime="1660")
    assert (job.run_seconds, job.is_ending) == (60, state == "COMPLETING")


def test_a_job_that_simply_runs_is_the_same_from_poll_to_poll():
    slurm = backend("slurm")
    assert polled(slurm, 1060, TimeUsed="1:00") is polled(slurm, 1091, TimeUsed="1:30")


def test_efficiency_follows_and_an_ending_job_is_not_judged():
    job, _ = judged(node(8, age=400), age=1000, run_seconds=400)
    assert (job.run_seconds, job.cpu_seconds, job.verdicts) == (400, 3200, ())
    assert judged(node(0), is_ending=True, start_time=NOW - 1000)[0].verdicts == ()


def test_the_list_says_ending_and_the_schedulers_word():
    saved = listing(JOB, {"State": "COMPLETING", "TimeUsed": "1:00"})
    row = jobmond("jobs", "--input", "-", stdin=saved).stdout.splitlines()[1].split()
    assert (row[2], row[8], row[-3:]) == ("ending", "0:01:00", ["COMPLETING", "on", "n1"])
