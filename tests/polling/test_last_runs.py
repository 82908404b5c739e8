"""Saved accounting in which a run has a start and no end."""

import time

import pytest

from tests.support import dry_run

DAY = 86400


def logged(kind, number, start=0, limit="01:00:00", more=""):
    asked = f" Resource_List.walltime={limit}" if limit else ""
    facts = f"user=user1 start={start} exec_host=n1/0{asked} {more}" if start else ""
    return f"01/02/2020 10:00:00;{kind};{number}.head;{facts}\n"


def ended(number, start):
    return logged("E", number, start, more=f"end={start + 60} Exit_status=0")


@pytest.fixture
def jobs(tmp_path):
    def of_files(*texts):
        flags = []
        for number, text in enumerate(texts):
            (tmp_path / str(number)).write_text(text)
            flags += ["--input", tmp_path / str(number)]
        return dry_run(*flags)["job"]

    return of_files


@pytest.mark.parametrize(
    ("days_ago", "limit", "state"),
    [
        (3000, "01:00:00", "unknown"),
        (2, "01:00:00", "unknown"),
        (2, "100:00:00", "running"),
        (30, None, "running"),
        (3000, None, "unknown"),
    ],
)
def test_a_run_whose_end_is_long_overdue_is_unknown(jobs, days_ago, limit, state):
    now = int(time.time())
    started = logged("S", 7, now - days_ago * DAY, limit)
    assert jobs(started)["7"]["state"] == state
    job = jobs(started + ended(8, now - 60))["7"]
    seconds = days_ago * DAY if state == "running" else None
    assert (job["state"], job["run_seconds"]) == (state, seconds)


@pytest.mark.parametrize(
    ("elapsed", "expected"), [("00:30:00", ("running", 1800)), ("900-00:00:00", ("unknown", None))]
)
def test_sacct_tells_how_far_a_run_had_got(jobs, elapsed, expected):
    heading = "JobID|State|Start|End|Elapsed|Timelimit|NCPUS\n"
    job = jobs(f"{heading}7|RUNNING|1500000000|Unknown|{elapsed}|01:00:00|4\n")["7"]
    assert (job["state"], job["run_seconds"]) == expected


@pytest.mark.parametrize("step", [1, -1])
def test_an_end_in_another_file_counts(jobs, step):
    days = [logged("Q", 7), logged("S", 7, 1500000000), ended(7, 1500000000)]
    assert jobs(*days[::step])["7"]["state"] == "completed"


def test_a_job_that_was_put_back_in_a_later_file_waits(jobs):
    assert jobs(logged("S", 7, 1500000000), logged("R", 7))["7"]["state"] == "queued"
