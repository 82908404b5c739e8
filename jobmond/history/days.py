"""Cuts time into local days, weeks and months."""

from __future__ import annotations

import datetime
import itertools
import sqlite3
from collections.abc import Iterable, Iterator

UNITS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}  # with how each is named


def slices(since: int, until: int) -> Iterator[tuple[int, int]]:
    """The period, cut at each local midnight."""
    while since < until:
        end = min(max(midnight(since, days_on=1), since + 1), until)
        yield since, end
        since = end


def slices_touching(since: int, until: int, first: int, last: int) -> Iterator[tuple[int, int]]:
    """Those of `slices` that hold any second from `first` to `last`."""
    return slices(max(since, midnight(first)), min(until, midnight(last, days_on=1)))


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
            since = max(since, midnight(start))
        if day := next(slices(since, until), None):
            yield day
            since = day[1]


def joined_by_month(days: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Each unbroken row of days within one month becomes one stretch."""
    joined: list[tuple[int, int]] = []
    for since, until in days:
        follows = joined and joined[-1][1] == since and since != month_of(since)[0]
        joined.append((joined.pop()[0] if follows else since, until))
    return joined


def in_units(unit: str, since: int, until: int) -> Iterator[tuple[str, int, int]]:
    """The period, cut where each day, week or month begins. Each part comes with its name."""
    for name, days in itertools.groupby(slices(since, until), lambda day: name_of(unit, day[0])):
        found = list(days)
        yield name, found[0][0], found[-1][1]


def name_of(unit: str, time: float) -> str:
    return datetime.date.fromtimestamp(time).strftime(UNITS[unit])


def month_named(name: str) -> tuple[int, int]:
    """Its first second, and the next month's."""
    year, month = map(int, name.split("-"))
    following = datetime.datetime(year + month // 12, month % 12 + 1, 1)
    return int(datetime.datetime(year, month, 1).timestamp()), int(following.timestamp())


def month_of(time: float) -> tuple[int, int]:
    return month_named(name_of("month", time))


def midnight(time: float, days_on: int = 0) -> int:
    day = datetime.date.fromtimestamp(time) + datetime.timedelta(days_on)
    return int(datetime.datetime(day.year, day.month, day.day).timestamp())
