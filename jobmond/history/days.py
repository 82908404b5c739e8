"""Sums runs by the day. A day's sums are kept until one of its runs changes, so that a report on
a million runs reads a few thousand rows."""

from __future__ import annotations

import datetime
import sqlite3
from collections.abc import Iterator
from typing import get_args

from jobmond.history import lookup
from jobmond.history.file import transaction
from jobmond.model import BLAMELESS, Outcome

OUTCOMES = (*(outcome for outcome in get_args(Outcome) if outcome not in BLAMELESS), "unknown")
_ENDINGS = ", ".join(f"count(start_time AND ending = '{outcome}' OR NULL)" for outcome in OUTCOMES)

# Gives rows for the table day_sums. A run's figures are spread evenly from its start to its end.
SUMS_OF = f"""
    SELECT :since, backend, owner, account, queue,
        count(start_time >= :since OR NULL), count(start_time < :since OR NULL),
        total(CASE WHEN start_time IS NULL AND ending != 'unknown' THEN count END),
        count(start_time AND ending IS NOT NULL AND cores IS NULL OR NULL),
        {_ENDINGS},
        sum(share * seconds * cores), sum(share * seconds * gpus),
        sum(share * measured * cores), sum(share * max(1.0 * measured * cores - cpu_seconds, 0)),
        sum(share * gpu_measured_seconds), sum(share * max(gpu_measured_seconds - gpu_seconds, 0)),
        sum(share * gpu_energy_joules),
        group_concat(CASE WHEN start_time >= :since THEN wait END)
    FROM (
        SELECT *,
            coalesce(run_seconds, end_time - start_time) AS seconds,
            min(measured_seconds, coalesce(run_seconds, end_time - start_time)) AS measured,
            max(start_time - max(submit_time, coalesce(previous_end + 1, 0)), 0) AS wait,
            CASE WHEN end_time = start_time THEN 1.0 ELSE
                1.0 * (min(end_time, :until) - max(start_time, :since)) / (end_time - start_time)
            END AS share,
            CASE WHEN {lookup.LAST_SECOND} < :until AND NOT {lookup.IS_OPEN}
                THEN CASE WHEN outcome IN {BLAMELESS} THEN 'failed'
                    ELSE coalesce(outcome, 'unknown') END
            END AS ending
        FROM ({{runs}})
    )
    GROUP BY backend, owner, account, queue
"""


def slices(since: int, until: int) -> Iterator[tuple[int, int]]:
    """The period, cut at each local midnight."""
    while since < until:
        end = min(max(_midnight(since, days_on=1), since + 1), until)
        yield since, end
        since = end


def slices_touching(since: int, until: int, first: int, last: int) -> Iterator[tuple[int, int]]:
    """Those of `slices` that hold any second from `first` to `last`."""
    return slices(max(since, _midnight(first)), min(until, _midnight(last, days_on=1)))


def slices_with_runs(
    history: sqlite3.Connection, since: int, until: int
) -> Iterator[tuple[int, int]]:
    """Those of `slices` that may hold an ended run. One stray row may lie decades from the rest."""
    next_end = "SELECT min(end_time) FROM runs WHERE end_time >= ?"
    first_long_start = (
        "SELECT min(start_time) FROM runs INDEXED BY long_runs"
        " WHERE end_time - start_time > 86400 AND end_time >= ?"
    )
    while since < until and (end := history.execute(next_end, [since]).fetchone()[0]):
        if (start := end - 86400) > since:  # only a long run starts earlier than that
            start = min(start, history.execute(first_long_start, [since]).fetchone()[0] or start)
            since = max(since, _midnight(start))
        if day := next(slices(since, until), None):
            yield day
            since = day[1]


def _midnight(time: float, days_on: int = 0) -> int:
    day = datetime.date.fromtimestamp(time) + datetime.timedelta(days_on)
    return int(datetime.datetime(day.year, day.month, day.day).timestamp())


def summed(history: sqlite3.Connection) -> set[tuple[int, int]]:
    return set(history.execute("SELECT since, until FROM days"))


def sum_missing(history: sqlite3.Connection, now: float) -> None:
    """Sums the days before today."""
    first, last = lookup.extent(history) or (now, now)
    done = summed(history)
    end = min(_midnight(now), _midnight(last, days_on=1))
    for since, until in slices_with_runs(history, _midnight(first), end):
        if (since, until) not in done:
            with transaction(history):  # one for each day, so that no other writer waits long
                forget(history, since, until - 1)  # those of another time zone
                sums = SUMS_OF.format(runs=lookup.ENDED_RUNS)
                history.execute(f"INSERT INTO day_sums {sums}", {"since": since, "until": until})
                history.execute("INSERT INTO days VALUES (?, ?)", [since, until])


def forget(history: sqlite3.Connection, first: int, last: int) -> None:
    """Forgets the sums of the days that hold any second from `first` to `last`."""
    stale, seconds = "days WHERE until > ? AND since <= ?", [first, last]
    history.execute(f"DELETE FROM day_sums WHERE since IN (SELECT since FROM {stale})", seconds)
    history.execute(f"DELETE FROM {stale}", seconds)
