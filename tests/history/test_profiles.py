"""A job's profile, from polls into the history and out of its commands."""

import json

import pytest

from jobmond.analysis.profile import points
from jobmond.history import watcher
from jobmond.model import Run, UseNow
from tests.history.polled import Site, T, ended, running
from tests.running import Past
from tests.support import jobmond

GIB = 1 << 30
JOB = running(cores=8)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "history.sqlite")


def measured(second, cores, job=JOB, **fields):
    now = UseNow(T + second, 64, cores, GIB, None)
    return job._replace(cpu_seconds=1, measured_seconds=second, use_now=now, **fields)


def work(site, first, *cores):
    """A poll every 64 s. With None, its node has not reported."""
    for number, busy in enumerate(cores, first):
        site.poll(64 * number, JOB if busy is None else measured(64 * number, busy))


def stored(site, every=64):
    """For each run, its cores at each poll."""
    profiles = [points(*pair) for pair in site.runs("profile", "start_time")]
    return [
        [cores for time, cores in zip(times, row) if (time - times[0]) % every == 0]
        for times, row, *_ in profiles
    ]


def test_it_has_gaps_and_survives_a_restart_the_end_and_accounting(site):
    work(site, 1, 8, 0, None, 4)
    site.restart()
    work(site, 6, 2, 2)
    assert stored(site) == [[8, 0, None, 4, None, 2, 2]]
    site.poll(512, ended(JOB, 450))
    site.add(Run(JOB.id, "completed", "completed", start_time=T, end_time=T + 450, run_seconds=450))
    assert stored(site) == [[8, 0, None, 4, None, 2, 2]]
    assert site.runs("busiest_cores") == [(8,)]


def test_it_waits_in_the_saved_state_while_the_file_is_locked(site):
    work(site, 1, 1)
    with site.locked():
        work(site, 2, 8, 0)
        site.reload()
        work(site, 4, 4)
    work(site, 5, 2)
    assert stored(site) == [[1, 8, 0, 4, 2]]


def test_a_requeued_job_begins_a_new_one(site):
    work(site, 1, 8, 8)
    site.poll(192, measured(192, 2, running(start=128, restarts=1)))
    assert stored(site) == [[8, 8], [2]]


def test_it_goes_with_an_import_and_stays_when_another_is_undone(site, tmp_path):
    work(site, 1, 8, 0)
    site.poll(192, ended(JOB, 130))
    other = Site(tmp_path / "other.sqlite")
    work(other, 1, None, 4)
    other.poll(192, ended(JOB, 130))
    commands = Past(tmp_path / "other.sqlite")
    commands.run("import", site.path)
    assert stored(other) == [[8, 4]]
    commands.run("import", "--undo", "1")
    assert stored(other) == [[None, 4]]
    assert other.runs("busiest_cores") == [(4,)]


def test_totals_alone_give_the_cores_over_five_minutes(site):
    for minute in range(16):
        busy_minutes = min(minute, 5) + max(minute - 10, 0)
        site.poll(60 * minute, JOB._replace(cpu_seconds=8 * 60 * busy_minutes))
    assert stored(site, every=400) == [[8, 0, 8]]


def test_a_peak_that_the_node_withdraws_does_not_stay(site):
    site.poll(64, measured(64, 1, peak_memory_bytes=9 * GIB, peak_own_memory_bytes=GIB))
    assert site.runs("peak_own_memory_bytes") == [(GIB,)]
    site.poll(128, measured(128, 1, peak_memory_bytes=9 * GIB))
    assert site.runs("peak_own_memory_bytes") == [(None,)]


def test_many_jobs_are_written_in_turns():
    jobs, seen = [running(number) for number in range(350)], watcher.Watcher(180)
    polls = [
        seen.changes([measured(second, 1, job) for job in jobs], T + second)
        for second in range(10, 60, 10)
    ]
    assert max(map(len, polls[1:])) <= watcher.FRESH_PROFILES
    assert len({run.id for runs in polls[1:] for run in runs}) == len(jobs)


def test_a_running_job_has_it_when_it_is_asked_for_by_id_but_not_in_a_list():
    def jobs(*words):
        return jobmond("jobs", "--demo", "--backend=slurm", *words).stdout

    listed = json.loads(jobs("--since=1d", "--format=json"))["jobs"]
    assert {job["profile"] for job in listed} == {None}
    [stalled] = [job["id"] for job in listed if job["name"] == "dft-scan"]
    [job] = json.loads(jobs(stalled, "--format=json"))["jobs"]
    assert list(job["profile"]) == ["times", "cores_busy", "memory_bytes", "gpus_busy"]
    assert len(set(map(len, job["profile"].values()))) == 1
    cores = job["profile"]["cores_busy"]
    assert (job["state"], cores[0], cores[-1]) == ("running", job["busiest_cores"], 0)
    assert "Busy cores: up to 30" in jobs(stalled)
