"""What polls leave in the history."""

import itertools
import random

import pytest

from jobmond.history import file, retention
from jobmond.history.matching import reconcile
from jobmond.model import Run, Verdict
from tests.history.polled import Site, T, ended, running
from tests.standins import a_job


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "history.sqlite")


def test_a_job_that_ends_and_stays_listed_is_one_run(site):
    site.poll(10, running())
    for second in (40, 70):
        site.poll(second, ended(running(), 25))
        site.restart()
    site.poll(100)
    assert site.runs("id", "outcome", "run_seconds", "hosts") == [("1", "completed", 25, "n1")]


def test_a_job_that_vanishes_has_ended_but_a_failed_poll_ends_nothing(site):
    site.poll(10, running(), a_job(2, "queued", submit_time=T), a_job("3_[1-9]", "queued"))
    site.poll(40, running())
    site.poll(70, jobs=None, error=ValueError())
    assert site.runs("id", "state", "run_seconds") == [("1", "running", 40), ("2", "unknown", None)]
    site.poll(100)
    assert site.runs("state", "outcome", "end_time")[0] == ("unknown", None, T + 40)


def test_a_job_that_was_missing_from_one_poll_is_still_one_run(site):
    waiting = a_job(2, "queued", submit_time=T - 50)
    for second, jobs in ((10, [running(), waiting]), (40, []), (70, [running(), running(2, 60)])):
        site.poll(second, *jobs)
    assert site.runs("id", "state", "run_seconds") == [("1", "running", 70), ("2", "running", 10)]


@pytest.mark.parametrize("empty_polls, restarts", [(1, False), (3, False), (3, True)])
def test_a_waiting_job_that_is_listed_again_has_not_ended(site, empty_polls, restarts):
    waiting, deleted = (a_job(number, "queued", submit_time=T) for number in (1, 2))
    site.poll(10, waiting, deleted)
    site.poll(40)
    assert site.runs("id") == []
    for number in range(1, empty_polls):
        site.poll(40 + number)
    if restarts:
        site.restart()
    site.poll(70, waiting)
    assert site.runs("id", "state") == [("2", "unknown")]


def test_a_run_whose_end_cannot_be_stored_is_not_left_running(site):
    site.poll(10, running())
    site.poll(40, ended(running(), 6 * 366 * 86400))
    assert site.runs("state", "end_time") == [("unknown", T + 10)]


def test_a_job_that_left_while_jobmond_was_down_ended_when_it_was_last_seen(site):
    for second in (10, 40):
        site.poll(second, running(), running(2))
    site.restart()
    site.poll(900, running(2))
    assert site.runs("state", "run_seconds") == [("unknown", 40), ("running", 900)]
    _, cluster = site.report(10, 900)
    assert round(cluster.unknown_hours * 3600) == 860


@pytest.mark.parametrize("is_seen_waiting", [True, False])
def test_a_requeued_job_is_one_job_with_two_runs(site, is_seen_waiting):
    site.poll(10, running(restarts=0))
    site.poll(40, *[a_job(1, "queued", restarts=1, submit_time=T + 20)] * is_seen_waiting)
    site.poll(70, ended(running(start=50, restarts=1, submit_time=T + 20), 60))
    assert site.runs("outcome", "restarts") == [("requeued", 0), ("completed", 1)]
    for since, jobs_and_runs in ((0, (1, 2)), (30, (1, 1))):
        assert site.report(since)[0][1:3] == jobs_and_runs


def test_a_run_that_seems_submitted_after_its_end_is_stored_once(site):
    job = running(submit_time=T + 9 * 86400)
    site.poll(10, job)
    site.poll(40, ended(job, 20))
    assert site.runs("state") == [("completed",)]


def test_a_job_that_ran_twice_unseen_did_not_also_end_waiting(site):
    site.poll(10, a_job(1, "queued", submit_time=T), running(2))
    site.poll(40, running(2))
    first = Run("1", "failed", "requeued", submit_time=T, start_time=T + 2, end_time=T + 4)
    site.add(
        first, first._replace(outcome="failed", submit_time=T + 4, start_time=T + 5, end_time=T + 7)
    )
    assert site.runs("id", "outcome") == [("1", "requeued"), ("1", "failed"), ("2", None)]


def test_a_reused_id_is_another_job(site):
    site.poll(10, ended(running(), 5))
    site.poll(40, ended(running(start=20, submit_time=T + 15), 30, outcome="failed"))
    assert site.runs("outcome", "restarts") == [("completed", None), ("failed", None)]
    assert site.report()[0].jobs == 2


def test_suspension_is_not_run_time(site):
    site.poll(10, running())
    site.poll(40, running(state="suspended", run_seconds=20))
    site.poll(70, running(state="suspended", run_seconds=20))
    assert site.runs("state", "run_seconds") == [("suspended", 20)]
    site.poll(100, running(run_seconds=25))
    site.poll(130, running(run_seconds=55))
    assert round(site.report()[0].core_hours * 3600) == 2 * 55


def test_a_start_that_is_put_off_and_a_record_that_shrinks(site):
    wide = {"hosts": ("n1", "n2"), "cores": 16, "restarts": 0}
    site.poll(10, running(**wide))
    site.poll(40, running(start=30, **wide))
    site.poll(70, running(start=30, restarts=0, is_ending=True, run_seconds=35))
    site.poll(100)
    assert site.runs("start_time", "cores", "hosts", "run_seconds") == [(T + 30, 16, "n[1-2]", 35)]


def test_what_the_nodes_measured_last_outlives_the_job(site):
    verdicts = (Verdict("idle", "idle job"),)
    site.poll(10, running())
    site.poll(40, running(cpu_seconds=3.0, measured_seconds=40, verdicts=verdicts))
    site.poll(70, running())
    site.poll(100, ended(running(), 80))
    assert site.runs("cpu_seconds", "measured_seconds", "verdicts") == [(3, 40, verdicts)]
    total, _ = site.report()
    assert (round(total.idle_core_hours * 3600), total.measured_percent) == (77, 50)


def test_utilisation_is_for_the_whole_period_or_unknown(site):
    for second in (0, 30, 60, 500, 530):
        site.poll(second)
    _, cluster = site.report(0, 530)
    assert [round(3600 * hours) for hours in cluster[:4]] == [90, 440, 16 * 90, 8 * 90]
    assert cluster[4:7] == (None, None, None)
    assert site.report(0, 62)[1][4:7] == (12.5, 50, 50)
    assert site.report(100, 400)[1][2:7] == (None,) * 5


def test_a_run_that_cannot_be_stored_costs_only_itself(site):
    jobs = (
        running(1),
        running(2, cores=10**19),
        running(3, name="\ud800"),
        running(4, name="x" * 9999),
    )
    assert len(site.poll(10, *jobs)) == 2
    assert site.runs("id", "name") == [("1", "job"), ("4", "x" * 200)]
    assert site.poll(40, *jobs) == []


def test_the_size_is_bounded(site, tmp_path):
    many = [Run(str(n), "completed", end_time=T - n, name="x" * 150) for n in range(20_000)]
    site.add(*many)
    site.restart(HISTORY_MAX_MB=1)
    [notice] = site.poll(0)
    assert "HISTORY_MAX_MB" in notice
    assert 800_000 < (tmp_path / "history.sqlite").stat().st_size <= 1 << 20
    kept = [int(job_id) for (job_id,) in site.runs("id")]
    assert sorted(kept) == list(range(len(kept)))


def test_the_order_of_the_accounts_makes_no_difference():
    base = Run("1", "failed", "failed", submit_time=T, start_time=T + 5, end_time=T + 100, cores=4)
    accounts = [
        Run("1", "unknown", submit_time=T, end_time=T + 2, is_watched=True),
        base._replace(state="running", outcome=None, end_time=T + 50, is_watched=True),
        base._replace(exit_code=137, run_seconds=60, error_file="/e", is_watched=True),
        base._replace(exit_code=137, start_time=T + 6, work_dir="/w"),
        base._replace(exit_code=9, run_seconds=60, cpu_seconds=30.0, measured_seconds=60),
    ]
    whole = accounts[-1]._replace(exit_code=137, error_file="/e", work_dir="/w")
    for order in itertools.permutations(accounts):
        stored = []
        for account in order:
            stored = reconcile([*stored, account])
        assert stored == reconcile(order) == [whole]


def test_stored_sums_equal_plain_arithmetic(site):
    chance, runs = random.Random(1), []
    for number in range(400):
        start = T - chance.choice(
            [86400 * chance.randrange(9) + T % 86400, chance.randrange(10**6)]
        )
        span = chance.choice([0, 60, 86400, chance.randrange(250_000)])
        runs.append(
            Run(str(number), "completed", "completed", None, None, None, start - number, start)
            ._replace(end_time=start + span, run_seconds=span // 2, cores=chance.randint(1, 9))
        )  # fmt: skip
    site.add(*runs[:300])
    for later in (runs[300:350], runs[350:], []):
        with file.writing(site.path) as history:
            retention.tidy(history, T, 1 << 30)
        site.add(*later)
    for _ in range(20):
        since = chance.choice([-86400 * chance.randrange(12) - T % 86400, -chance.randrange(10**6)])
        until = since + chance.choice([86400, 5 * 86400, chance.randrange(1, 10**6)])
        inside, seconds = [], 0
        for run in runs:
            start, end = run.start_time - T, run.end_time - T
            if since <= start < until or start < since < end:
                inside.append(run)
                share = (min(end, until) - max(start, since)) / (end - start or 1)
                seconds += share * run.run_seconds * run.cores
        waits = sorted(int(run.id) for run in inside if run.start_time >= T + since)
        total, _ = site.report(since, until)
        assert (total.jobs, total.core_hours) == (
            len(inside),
            pytest.approx(seconds / 3600, abs=1e-5),
        )
        assert total.wait_median_seconds == (waits[(len(waits) - 1) // 2] if waits else None)
