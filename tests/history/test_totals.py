"""Totals outlive the runs, and no run is counted twice or lost, whatever is done to the file."""

import contextlib
import datetime
import random
import shutil
import sqlite3
import time

import pytest

from jobmond.config.setting import Config
from jobmond.errors import UsageError
from jobmond.history import (
    bundles,
    file,
    importing,
    lines,
    period,
    retention,
    summed,
    sums,
    totals,
    undoing,
)
from jobmond.history.filters import Filters
from jobmond.history.store import DAY
from jobmond.model import Run
from jobmond.queries.report import Question, answer
from tests.running import Past

ROUNDED = ("wait_median_seconds", "wait_p90_seconds")
ROUNDED += tuple(f"queue_{name}" for name in ROUNDED)


def on(month, day=1):
    return int(datetime.datetime(2024, month, day).timestamp())


def some_runs():
    """Four months, with long runs, arrays, requeues, and jobs that never started."""
    chance = random.Random(1)
    for number in range(1, 601):
        start = chance.randrange(on(1), on(5))
        seconds = chance.choice([0, 600, DAY, chance.randrange(40 * DAY)])
        outcome = chance.choice(["completed", "completed", "timeout", "node_failure"])
        run = Run(
            str(number) if number % 5 else f"9000_{number}",
            "completed" if outcome == "completed" else "failed",
            outcome,
            submit_time=start - chance.randrange(9000),
            eligible_time=start - chance.randrange(90),
            start_time=start,
            end_time=start + seconds,
            owner=f"user{chance.randrange(3)}",
            account=chance.choice(["a", "b", None]),
            queue=chance.choice("pq"),
            qos=chance.choice("xy"),
            cores=chance.randint(1, 30),
            billing=chance.randint(1, 9),
            memory_bytes=1 << 30,
            cpu_seconds=seconds / 2,
            measured_seconds=seconds,
        )
        if number % 50 == 1:
            yield run._replace(state="failed", outcome="cancelled", start_time=None)
        elif number % 20 == 2 and seconds:
            yield run._replace(state="failed", outcome="requeued")
            later = start + seconds + chance.choice([30, 20 * DAY])
            yield run._replace(start_time=later, end_time=later + seconds, restarts=1)
        else:
            yield run


RUNS = sorted(some_runs(), key=lambda run: run.end_time)


def load(history, runs):
    importing.load(history, "q", runs, importing.Tally(), pytest.fail)


def remove(history, before):
    while retention._remove_oldest(history, 70, before):
        pass


def ask(history, by, since=None, until=None, **more):
    return answer(history, Question(since, until, (), by, **more), Config())


def figures(history, since=None, until=None, groupings=("user,month", "account,queue"), **more):
    """All that has to stay the same."""
    found = {}
    for by in groupings:
        report = ask(history, by, since, until, **more)
        for line in (*report.tables[by], report.total):
            values = {**line._asdict(), **line.outcomes, "outcomes": 0, "keys": 0}
            found |= {(by, line.name, key): values[key] for key in values.keys() - {*ROUNDED}}
    return found


def alike(expected):
    return pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module")
def truth():
    with file.in_memory() as history:
        load(history, RUNS)
        yield history


@pytest.fixture
def history():
    with file.in_memory() as history:
        load(history, RUNS)
        yield history


def count(history):
    return history.execute("SELECT count(*) FROM runs").fetchone()[0]


def test_stored_sums_of_each_kind_answer_as_the_runs_do(history, truth, monkeypatch):
    monkeypatch.setattr(summed, "FEW_ROWS", 0)
    monkeypatch.setattr(summed, "FEW_ROWS_OF_OWNERS", 0)
    summed.sum_missing(history, on(12))
    kinds = "SELECT DISTINCT until - since > 2 * 86400, kept_keys FROM summed"
    assert len(history.execute(kinds).fetchall()) >= 5
    groupings = ("user,month", "account,size", "qos,week", "queue")
    for bounds in ((None, None), (on(1, 20) + 5000, on(4))):
        for filters in (Filters(), Filters(accounts={"a"}), Filters(states={"failed"})):
            expected = figures(truth, *bounds, groupings, filters=filters)
            assert figures(history, *bounds, groupings, filters=filters) == alike(expected)


def test_runs_that_are_summed_by_month_answer_as_by_day(truth):
    since, until = on(1, 20) + 5000, on(4, 9)
    for filters in (Filters(), Filters(only_wasteful=True)):
        by_day = figures(truth, since, until, filters=filters, is_whole=True, also=())
        assert by_day["user,month", "total", "runs"] > 50
        assert figures(truth, since, until, filters=filters) == alike(by_day)


@pytest.mark.parametrize("by", ["user,day", "week,queue", "user,month", "day", "user"])
def test_a_report_past_its_limit_is_refused(truth, monkeypatch, by):
    rows = ask(truth, by).tables[by]
    monkeypatch.setattr(period, "MOST_LINES", len(rows))
    assert ask(truth, by).tables[by] == rows
    monkeypatch.setattr(period, "MOST_LINES", len(rows) - 1)
    if by in ("user,day", "week,queue"):  # before any row is made
        monkeypatch.setattr(lines, "of_groups", pytest.fail)
    with pytest.raises(UsageError, match=f"over {len(rows) - 1} rows; shorten the period"):
        ask(truth, by)


def test_a_requeued_job_is_one_job_under_any_filter(truth):
    for state in ("completed", "failed"):
        ids = {run.id for run in RUNS if run.state == state and run.start_time}
        assert ask(truth, "user", filters=Filters(states={state})).total.jobs == len(ids)


@pytest.mark.parametrize("cut", [on(2, 11), on(4), on(12)])
def test_months_add_up_the_same_after_retention(history, truth, cut):
    remove(history, cut)
    assert count(history) == sum(run.end_time >= cut for run in RUNS)
    assert figures(history) == alike(figures(truth))
    only = Filters(users={"user1"}, queues={"p"})
    expected = figures(truth, on(2), on(4), filters=only)
    assert figures(history, on(2), on(4), filters=only) == alike(expected)
    now, before = ask(history, "user"), ask(truth, "user")
    assert now.cluster == before.cluster and now.totals_until <= cut
    for name in ROUNDED:
        assert getattr(now.total, name) == pytest.approx(getattr(before.total, name), rel=0.05)


def test_what_totals_cannot_answer_is_left_out_or_refused(history, truth):
    remove(history, on(3, 10))
    by_size = ask(history, "size", on(1), on(5))
    assert on(3, 8) < by_size.since <= on(3, 10) and by_size.left_out == [(on(1), by_size.since)]
    assert by_size.total == ask(truth, "size", by_size.since, on(5)).total
    parts = ask(history, "user", on(1, 15), on(3, 5))
    assert (parts.since, parts.until, len(parts.left_out)) == (on(2), on(3), 2)
    whole = ask(history, "user", on(1), on(4), is_whole=True, also=["size", "month"])
    assert list(whole.tables) == ["user", "month"] and whole.days[0].since == on(3, 10)
    for by, until, only in [
        ("day", on(3), Filters()),
        ("user", on(2, 20), Filters()),
        ("user", on(3), Filters(states={"failed"})),
    ]:
        with pytest.raises(UsageError, match="are removed"):
            ask(history, by, on(2), until, filters=only)


def test_importing_again_and_undoing(history, truth):
    remove(history, on(3, 10))
    load(history, RUNS)
    assert figures(history) == alike(figures(truth))
    assert undoing.undo(history, 1)[1:] == (0, len(RUNS))
    assert figures(history) == alike(figures(truth))
    assert undoing.undo(history, 2)[1:] == (len(RUNS), 0)
    assert (ask(history, "user").total.runs, totals.oldest_month(history)) == (0, None)


def test_runs_that_come_after_their_month_has_gone_are_added(truth):
    some, others = ([run for run in RUNS if (run.owner == "user1") == it] for it in (True, False))
    with file.in_memory() as history:
        load(history, some)
        before = figures(history)
        remove(history, on(12))
        load(history, others)
        assert figures(history) == alike(figures(truth))
        remove(history, on(3))
        undoing.undo(history, 2)
        assert figures(history) == alike(before)


@pytest.mark.parametrize("zone", ["UTC-13", "UTC+11"])
def test_another_time_zone_moves_no_hour_out_of_the_total(history, truth, monkeypatch, zone):
    cut = on(5, 10)
    remove(history, on(3, 10))
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            remove(history, cut)
            load(history, RUNS)
            by_user = figures(history, groupings=["user"])
    finally:
        time.tzset()
    assert by_user == alike(figures(truth, groupings=["user"]))


def stored(path, runs, cut=0):
    with file.writing(str(path)) as history:
        load(history, runs)
        remove(history, cut)
    return Past(path)


def figures_in(past):
    with file.reading(str(past.path)) as history:
        return figures(history)


LATER = [
    run
    for run in RUNS
    if run.end_time >= on(2, 10) or (run.id.isdecimal() and int(run.id) % 20 == 2)
]
EARLIER = [
    run
    for run in RUNS
    if run.end_time < on(2, 10) or (run.id.isdecimal() and int(run.id) % 20 == 2)
]


@pytest.mark.parametrize(
    "ours, our_cut, their_cut",
    [
        ([], 0, on(4)),
        (RUNS, 0, on(4)),
        (RUNS, on(4), on(2, 10)),
        (LATER, 0, on(4)),
        (EARLIER, on(2, 10), on(12)),
    ],
    ids=["nothing", "the runs", "more totals", "a part as runs", "a part as totals"],
)
def test_merging_another_history(tmp_path, truth, ours, our_cut, their_cut):
    past = stored(tmp_path / "ours", ours, our_cut)
    before = figures_in(past)
    done = past.json("import", stored(tmp_path / "theirs", RUNS, their_cut).path)
    assert done["files"][0]["new"] == len(RUNS) - len(ours)
    assert figures_in(past) == alike(figures(truth))
    past.run("import", "--undo", done["import"])
    assert figures_in(past) == alike(before)


def test_totals_that_overlap_in_part_are_not_added(tmp_path):
    january = [run for run in RUNS if run.end_time < on(2)]
    past = stored(tmp_path / "ours", january[:50], on(12))
    before = figures_in(past)
    done = past.run("import", stored(tmp_path / "theirs", january[40:], on(12)).path)
    assert f"overlap in part: {len(january) - 50}" in done.stderr and figures_in(past) == before


def test_a_backup_gives_the_runs_back_once_they_may_stay(tmp_path, truth, conf):
    past, backup = stored(tmp_path / "ours", RUNS, on(3, 10)), stored(tmp_path / "backup", RUNS)
    assert "stay only as totals" in past.run("import", backup.path).stderr
    past.run("import", backup.path, "-c", conf(HISTORY_DAYS=36500))
    assert len(past.runs()) == len(RUNS) and figures_in(past) == alike(figures(truth))


@pytest.mark.parametrize("is_lost", [False, True])
def test_salvage_saves_totals_and_accounting_fills_in_the_rest(tmp_path, past, truth, is_lost):
    whole = stored(tmp_path / "whole", RUNS, on(4))
    with contextlib.closing(sqlite3.connect(whole.path)) as history:
        [(packed,)] = history.execute("SELECT sums FROM totals WHERE month = '2024-02' LIMIT 1")
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'runs_by_end'"
        [(page,)] = history.execute(query)
    data = bytearray(whole.path.read_bytes())
    data[4096 * (page - 1) : 4096 * page] = bytes(4096)
    damaged = shutil.copy(whole.path, tmp_path / "damaged")
    damaged.write_bytes(data.replace(packed[-40:], bytes(40)) if is_lost else data)
    assert ("all its runs are saved" in past.run("import", damaged).stderr) != is_lost
    assert (figures_in(past) == alike(figures(truth))) != is_lost
    unknown = past.json("report", "--month=2024-02")["cluster"]["unknown_hours"]
    assert (unknown > 0) == is_lost
    assert figures_in(stored(past.path, RUNS)) == alike(figures(truth))


def test_the_size_limit_takes_runs_first_and_totals_only_from_half_of_it(history, truth):
    [warning] = retention.tidy(history, on(1), retention._bytes_used(history) - 30_000)
    assert "oldest runs" in warning and "totals" not in warning and count(history) < len(RUNS)
    assert figures(history) == alike(figures(truth))
    [warning] = retention.tidy(history, on(1), 0)
    assert "the totals up to" in warning and not totals.oldest_month(history)


@pytest.mark.parametrize("has_all_sums", [False, True])
def test_old_sums_give_way_so_that_no_run_does(history, truth, has_all_sums):
    """As after an upgrade, or once the limit is lowered."""
    most = retention._bytes_used(history) * 3 // 2
    if has_all_sums:
        summed.sum_missing(history, on(12))
        assert retention._bytes_used(history) > 2 * most
    assert retention.tidy(history, on(12), most) == [] and count(history) == len(RUNS)
    kept, changes = summed.parts(history), history.total_changes
    assert retention._bytes_used(history) <= most
    assert min(kept)[0] > on(3) and max(kept)[1] >= RUNS[-1].end_time
    assert retention.tidy(history, on(12), most) == [] and history.total_changes == changes
    assert figures(history) == alike(figures(truth))


def test_a_site_has_all_totals_forgotten_at_once_and_their_time_is_unknown(history, truth):
    remove(history, on(4))
    [line] = retention.expire(history, "q", 400, totals_days=0)
    assert "up to 2024-03" in line and not totals.oldest_month(history)
    february = ask(history, "user", on(2), on(3))
    assert february.cluster.unknown_hours == 29 * 24
    assert figures(history, on(4)) == alike(figures(truth, on(4)))


def test_totals_stay_readable_for_a_release_with_one_more_figure(history, monkeypatch):
    remove(history, on(2))
    [(_, bundle)] = totals.near(history, on(1), on(2))
    before = bundles.months_of(bundle)["2024-01"]
    monkeypatch.setattr(sums, "FIGURES", ("newer", *sums.FIGURES))
    assert bundles.months_of(bundle)["2024-01"] == {keys: [None, *before[keys]] for keys in before}


def test_the_terminal_says_what_is_old(tmp_path):
    past = stored(tmp_path / "history", RUNS, on(3, 10))
    assert "count through their totals" in past.run("report", "--month=2024-02").stdout
    assert "shorter than you asked for" in past.run("report", "--by=qos").stdout
    assert "is cut short" in past.run("report", "--by=qos", "--format=csv").stderr
    february = past.run("jobs", "--since=2024-02-01", "--until=2024-02-02")
    assert "runs that ended before 2024-03-0" in february.stderr
    assert not past.run("jobs", "--since=2024-04-01", "--until=2024-04-02").stderr
    assert "only whole months" in past.run("report", "--month=2024-02", "--by=day", status=2).stderr
    assert "Cores, as a mean" not in past.run("report", "--month=2024-02", "--format=html").stdout
    for flags in (["--year=2024"], ["--since=2024-03-15", "--until=2024-04-15"]):
        assert "<h1>" in past.run("report", "--one-page", *flags).stdout
