"""A row decades from the others costs no time, and a time without records stays unknown."""

import random
import time

import pytest

from jobmond.history import file, spans, store, summed
from jobmond.history.period import Period
from jobmond.model import Run

DAY = 86400
BEGIN = 1_700_006_400  # a midnight


def test_the_days_between_stray_rows_take_no_statement():
    ends = (5000, BEGIN + 5000, 4_000_000_000)
    runs = [Run("1", "completed", start_time=end - 3600, end_time=end, cores=1) for end in ends]
    with file.in_memory() as history:
        store.add_runs(history, "q", runs)
        statements = []
        history.set_trace_callback(statements.append)
        summed.sum_missing(history, BEGIN + 9 * DAY)
        period = Period(history, 0, ends[-1] + 1)
        total, by_day = period.total(), period.by_day()
    assert (total.runs, total.core_hours, len(statements) < 100) == (3, 3, True)
    assert [day.since for day in by_day if day.core_hours] == [end // DAY * DAY for end in ends]
    assert sum(day.cluster.unknown_hours for day in by_day[:-1]) == 24 * (len(by_day) - 1)


def test_no_day_with_a_run_is_skipped():
    chance = random.Random(1)
    for _ in range(60):
        runs = []
        for job in range(4):
            start = BEGIN + chance.randrange(160) * DAY // 4
            end = start + chance.choice([0, 60, DAY, DAY + 1, 9 * DAY])
            state = chance.choice(["completed", "completed", "running"])
            runs.append(Run(str(job), state, start_time=start, end_time=end, cores=3600))
        since, until = sorted(BEGIN + chance.randrange(200) * DAY // 4 for _ in range(2))
        inside = sum(max(min(run.end_time, until) - max(run.start_time, since), 0) for run in runs)
        with file.in_memory() as history:
            store.add_runs(history, "q", runs)
            summed.sum_missing(history, BEGIN + chance.randrange(60) * DAY)
            assert round(Period(history, since, until).total().core_hours) == inside


def test_spans_agree_with_sets_of_seconds():
    def seconds(times):
        return [second for since, until in times for second in range(since, until)]

    chance = random.Random(2)
    for _ in range(500):
        ours, theirs = (
            [tuple(sorted(chance.choices(range(30), k=2))) for _ in range(chance.randrange(5))]
            for _ in range(2)
        )
        assert seconds(spans.without(ours, theirs)) == sorted({*seconds(ours)} - {*seconds(theirs)})


def stream(*ends):
    rows = (f"{job}|COMPLETED|{end - 9}|{end}|1\n" for job, end in enumerate(ends))
    return "JobID|State|Start|End|NCPUS\n" + "".join(rows)


def known_days(past):
    with file.reading(str(past.path)) as history:
        cluster = Period(history, 0, 1).cluster(0, 2**33)
    return round((2**33 / 3600 - cluster.unknown_hours) / 24, 2)


@pytest.mark.parametrize(
    "a_day, hole, known", [(1, 50, 10), (1, 20, 30), (10, 20, 10), (200, 2, 10), (200, 0.5, 10.5)]
)
def test_a_hole_in_one_stream_is_unknown(past, a_day, hole, known):
    before = range(BEGIN, BEGIN + 5 * DAY + 1, DAY // a_day)
    after = [end + int((5 + hole) * DAY) for end in before]
    done = past.run("import", "-", stdin=stream(*after, *before))
    assert known_days(past) == known
    assert ("no run ended between 2023-11-20 and" in done.stderr) == (known == 10)


@pytest.mark.parametrize("holes, words", [(2, "1 shorter time,"), (3, "2 shorter times,")])
def test_further_holes_are_counted(past, holes, words):
    ends = [BEGIN + 50 * DAY * number for number in range(holes + 1)]
    assert words in past.run("import", "-", stdin=stream(*ends)).stderr


@pytest.mark.parametrize("stray", [5000, 4_000_000_000])
def test_a_stray_row_makes_no_time_known(past, stray):
    done = past.run("import", "-", stdin=stream(stray, stray + DAY // 1000, BEGIN, BEGIN + DAY))
    assert known_days(past) == 1
    assert ("end in the future" in done.stderr) == (stray > BEGIN)


def test_the_near_future_is_not_known_either(past):
    now = int(time.time())
    past.load(stream(now - 2 * DAY, now - DAY, now + DAY))
    assert known_days(past) == 1
