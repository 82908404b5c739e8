"""Keeps the sums of past days and months until one of their runs changes, so that a report on a
million runs reads far fewer rows. All of it can be made anew from the runs.

A part is the rows of one day or month, told apart by some of the keys. A day always has a part with
all keys. Any other part is kept only if it spares a report at least half of the rows.
"""

from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import Callable, NamedTuple

from jobmond.history import days, lookup, sums
from jobmond.history.file import transaction

FEWER_KEYS = (
    ("owner", "account", "queue"),
    ("account", "queue", "qos", "size"),
    ("queue", "qos", "size"),
)
FEW_ROWS = 100  # which are read so quickly that nothing is made from them
FEW_ROWS_OF_OWNERS = 5000  # likewise; so few seldom shrink to half while owners stay apart
ROW_BYTES = 180


class Part(NamedTuple):
    rows: int
    number: int
    keys: Collection[str]


Parts = dict[tuple[int, int], list[Part]]  # by the day's or the month's bounds


def parts(history: sqlite3.Connection) -> Parts:
    found: Parts = {}
    query = "SELECT since, until, row_count, part, kept_keys FROM summed"
    for since, until, rows, number, keys in history.execute(query):
        found.setdefault((since, until), []).append(Part(rows, number, keys.split()))
    return found


def smallest(among: Iterable[Part], keys: Collection[str]) -> Part | None:
    """Of those that have these keys."""
    return min((part for part in among if part.keys and {*keys} <= {*part.keys}), default=None)


def rows_of(chosen: Iterable[Part]) -> str:
    return f"sums WHERE part IN ({','.join(str(part.number) for part in chosen)})"


def sum_missing(
    history: sqlite3.Connection,
    now: float,
    has_room: Callable[[], bool] = lambda: True,
    has_time: Callable[[], bool] = lambda: True,
) -> None:
    """Sums the days before today, and the months before this one, from the newest back.

    It goes further back than the stored sums only while it `has_room`.
    """
    first, last = lookup.extent(history) or (now, now)
    end = min(days.midnight(now), days.midnight(last, days_on=1))
    with_runs = list(days.slices_with_runs(history, days.month_of(first)[0], end))
    done = parts(history)
    oldest = min((since for since, _ in done), default=end)
    for month, of_month in itertools.groupby(with_runs[::-1], lambda day: days.month_of(day[0])):
        for day in itertools.filterfalse(done.__contains__, of_month):
            if not has_time() or (day[0] < oldest and not has_room()):
                return
            with transaction(history):  # one for each day, so that no other writer waits long
                _sum_day(history, day)
        if month[1] <= now and month not in parts(history) and has_time():
            with transaction(history):
                _sum_month(history, month)


def bytes_used(history: sqlite3.Connection) -> float:
    """Roughly."""
    [(rows,)] = history.execute("SELECT total(row_count) FROM summed")
    return float(rows * ROW_BYTES)


def forget_oldest(history: sqlite3.Connection) -> None:
    with transaction(history):
        [(until,)] = history.execute("SELECT coalesce(min(until), 0) FROM summed")
        forget(history, 0, until - 1)


def forget(history: sqlite3.Connection, first: int, last: int) -> None:
    """Forgets the sums of the days and months that hold any second from `first` to `last`."""
    stale, seconds = "summed WHERE until > ? AND since <= ?", [first, last]
    history.execute(f"DELETE FROM sums WHERE part IN (SELECT part FROM {stale})", seconds)
    history.execute(f"DELETE FROM {stale}", seconds)


def _sum_day(history: sqlite3.Connection, day: tuple[int, int]) -> None:
    forget(history, day[0], day[1] - 1)  # those of another time zone
    made = [_add(history, day, sums.KEYS, sums.of_runs(history, lookup.ENDED_RUNS))]
    for keys in FEWER_KEYS:
        made += _roll_up(history, day, keys, [smallest(made, keys) or made[0]])


def _sum_month(history: sqlite3.Connection, month: tuple[int, int]) -> None:
    stored = parts(history)
    of_days = [stored.get(day, []) for day in days.slices_with_runs(history, *month)]
    if month in stored or not all(of_days):  # another writer has come between
        return
    made: list[Part] = []
    for keys in (sums.KEYS, *FEWER_KEYS):
        sources = [smallest(of_day, keys) or of_day[0] for of_day in of_days]
        if (whole := smallest(made, keys)) and whole.rows < sum(part.rows for part in sources):
            sources = [whole]
        made += _roll_up(history, month, keys, sources)
    if not made:  # a part that serves no report, so that the month is not tried again
        _add(history, month, (), f"SELECT {sums.COLUMNS} FROM sums WHERE 0")


def _roll_up(
    history: sqlite3.Connection, span: tuple[int, int], keys: Sequence[str], sources: Sequence[Part]
) -> list[Part]:
    """The new part, if it is worth keeping."""
    before = sum(part.rows for part in sources)
    if before <= (FEW_ROWS_OF_OWNERS if "owner" in keys else FEW_ROWS):
        return []
    part = _add(history, span, keys, sums.rolled_up(history, rows_of(sources), keys))
    if 2 * part.rows <= before:
        return [part]
    for table in ("sums", "summed"):
        history.execute(f"DELETE FROM {table} WHERE part = ?", [part.number])
    return []


def _add(
    history: sqlite3.Connection, span: tuple[int, int], keys: Sequence[str], query: str
) -> Part:
    [(number,)] = history.execute("SELECT coalesce(max(part), 0) + 1 FROM summed")
    rows = history.execute(
        f"INSERT INTO sums (part, {sums.COLUMNS}) SELECT {number}, * FROM ({query})",
        {"since": span[0], "until": span[1]},
    ).rowcount
    entry = [number, *span, " ".join(keys), rows]
    history.execute("INSERT INTO summed VALUES (?, ?, ?, ?, ?)", entry)
    return Part(rows, number, keys)
