"""A wrong clock deletes nothing, and spoils nothing that follows."""

import time
from unittest import mock

import pytest

from jobmond.config.setting import Config
from jobmond.history import file
from jobmond.model import Run
from jobmond.polling.collectors import Accounted
from jobmond.queries.report import Question, answer
from tests.history.polled import Site, T, ended, running

HOUR, DAY = 3600, 86400
AHEAD, BEHIND = [8 * HOUR, 730 * DAY], [-8 * HOUR, -730 * DAY, 1000 - T]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "history.sqlite")


def tidy_at(site, second, **settings):
    """A daemon tidies at its first poll."""
    site.restart(BATCH_POLL_INTERVAL=HOUR, **settings)
    with mock.patch("time.time", return_value=T + second):
        site.poll(second)
    return list(site.output.take_news())


def watch(site, since, until):
    site.restart(BATCH_POLL_INTERVAL=HOUR, HISTORY_DAYS=36500)
    for second in range(since, until + 1, 3 * HOUR):
        site.poll(second)


def one_run_a_day(site, days):
    site.add(*(Run(str(day), "completed", end_time=T - day * DAY) for day in range(days)))


@pytest.mark.parametrize("is_watched_for_long", [True, False])
def test_nothing_is_removed_for_days_after_the_clock_jumps_ahead(site, is_watched_for_long):
    one_run_a_day(site, 300)
    watch(site, -4 * DAY * is_watched_for_long, 0)
    for hour in range(0, 70, 3):
        assert tidy_at(site, 730 * DAY + hour * HOUR) == []
    assert len(site.runs("id")) == 300


def test_without_totals_old_runs_go_a_day_at_a_time_and_their_time_becomes_unknown(site):
    one_run_a_day(site, 10)
    watch(site, -10 * DAY, 0)
    assert site.seconds(-10 * DAY, 0) == (10 * DAY, 0)
    for left in (9, 8, 7, 6):
        [line] = tidy_at(site, 10 - left, HISTORY_DAYS=5, HISTORY_TOTALS_DAYS=0)
        assert "removed 1 run that ended before" in line and "HISTORY_DAYS is 5" in line
        assert sorted(site.runs("id")) == [(str(day),) for day in range(left)]
    assert (tidy_at(site, 5, HISTORY_DAYS=5), len(site.runs("id"))) == ([], 6)
    assert site.seconds(-10 * DAY, -6 * DAY)[0] == 0
    assert site.seconds(-4 * DAY, 0) == (4 * DAY, 0)


def test_totals_and_watched_time_stay_until_they_are_too_old_as_well(site):
    end = T - 90 * DAY
    site.add(Run("1", "completed", "completed", start_time=end - HOUR, end_time=end, cores=2))
    watch(site, -91 * DAY, -89 * DAY)
    watch(site, -4 * DAY, 0)

    def figures():
        with file.reading(site.path) as history:
            report = answer(history, Question(None, T - 10 * DAY, (), "user"), Config())
        return report.total.core_hours, site.seconds(-91 * DAY, -90 * DAY - HOUR)[0] > 0

    [line] = tidy_at(site, 1, HISTORY_DAYS=5)
    assert "their totals by month stay" in line
    assert (site.runs("id"), figures()) == ([], (2, True))
    [line] = tidy_at(site, 2, HISTORY_DAYS=5, HISTORY_TOTALS_DAYS=30)
    assert "has forgotten the totals" in line and figures() == (0, False)


@pytest.mark.parametrize("restarts", [True, False])
@pytest.mark.parametrize("offset", AHEAD + BEHIND)
def test_all_is_right_again_from_the_next_poll(site, offset, restarts):
    stays, leaves = running(1, -1000), running(2, -12)
    polls = [(0, stays), (30, stays, leaves), (60, stays, leaves), (90 + offset, stays, leaves)]
    polls += [(120 + offset, stays), (150, stays), (180, stays)]
    said = []
    for second, *jobs in polls:
        if restarts:
            site.restart()
        said += site.poll(second, *jobs)
    assert site.runs("state", "run_seconds") == [("running", 1180), ("unknown", 72)]
    assert site.seconds(0, 180) == (90, 90)
    assert site.seconds(offset, offset + 180)[0] == 0
    [warning] = said
    assert f"{'ahead' if offset > 0 else 'behind'}; the history counts" in warning


@pytest.mark.parametrize("offset", [*BEHIND, -600])
def test_a_clock_that_goes_back_harms_nothing_stored(site, offset):
    for second in range(0, 1201, 60):
        site.poll(second, running(1), running(2), ended(running(3), 0))
    before = site.report(0, 1200)[0], site.seconds(0, 1200)
    site.poll(1230 + offset, running(1))
    assert (site.report(0, 1200)[0].core_hours, site.seconds(0, 1200)) == (
        before[0].core_hours,
        before[1],
    )


def test_a_real_outage_is_no_detour(site):
    for second in (0, 30, 8 * HOUR, 8 * HOUR + 30, DAY, DAY + 30):
        assert site.poll(second) == []
    assert site.seconds(0, 2 * DAY)[0] == 90


def test_accounting_goes_on_from_before_the_detour(site):
    def poll(second, since):
        site.poll(second, accounted=[Accounted(T + since, T + second, (), True)])
        with mock.patch("time.time", return_value=T + second):
            return site.output.collected_until() - T

    assert [poll(0, -300), poll(8 * HOUR, -300)] == [0, 8 * HOUR]
    site.poll(60)
    assert site.output.collected_until() == T
    assert [poll(90, -300), poll(-DAY, -DAY - 300), poll(150, -200)] == [90, -DAY, 150]


def test_an_answer_from_around_the_return_leaves_no_gap_in_accounting(site):
    for second, since in ((0, -300), (730 * DAY, 330 * DAY), (900, 600)):
        site.poll(second, accounted=[Accounted(T + since, T + second, (), True)])
    assert site.output.collected_until() == T


def test_accounting_fills_the_outage_before_a_boot_with_a_wrong_clock(site):
    for second in (0, 30, 730 * DAY, 2 * DAY):
        site.poll(second)
    site.poll(2 * DAY + 30, accounted=[Accounted(T, T + 2 * DAY + 30, (), True)])
    assert site.seconds(0, 2 * DAY)[1] == HOUR


def test_a_report_ends_at_the_present(site):
    now = int(time.time()) - T
    for second in (now + DAY, now - 30, now):  # the history began under a wrong clock
        site.poll(second)
    with file.reading(site.path) as history:
        assert answer(history, Question(None, None, (), "user"), Config()).until <= time.time() + 1


def test_newer_polls_of_a_merged_history_make_ours_no_detour(site, past, tmp_path):
    other = Site(tmp_path / "other.sqlite")
    for history, second in ((site, 0), (site, 30), (other, DAY), (other, DAY + 30)):
        history.poll(second)
    past.run("import", other.path)
    assert (site.poll(2 * DAY), site.seconds(0, 2 * DAY)[0]) == ([], 60)


def test_a_detour_stays_unknown_whatever_accounting_says_also_in_a_merge(site, past, tmp_path):
    other = Site(tmp_path / "other.sqlite")
    for second in (0, 30, 8 * HOUR, 600):
        other.poll(second)
    other.poll(630, accounted=[Accounted(T, T + 630, (), True)])
    past.run("import", other.path)
    assert site.seconds(0, 630) == other.seconds(0, 630) == (60, 570)


def test_polls_from_cron_are_no_detour_when_the_clock_goes_back(site):
    for second in range(0, 8 * HOUR + 1, 1800):
        site.restart()
        jobs = [running(1)] if second <= 6 * HOUR else []
        site.poll(second, *jobs, accounted=[Accounted(T, T + second, (), True)])
    site.restart()
    assert site.poll(HOUR + 100) == []
    assert site.runs("run_seconds") == [(6 * HOUR,)]
    assert site.seconds(0, 8 * HOUR)[1] == 0
