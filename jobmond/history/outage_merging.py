"""Merges another history's outages, and takes them back. Each function belongs in a transaction.

A merged row stays whole and apart from the daemon's own, and lists in `imports` who told of it.
Rows that tell of the same outage are joined when they are read.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any

from jobmond.history import outages, spans
from jobmond.history.outages import Outage
from jobmond.history.spans import Span
from jobmond.toolkit import ranges

_WATCH_COLUMNS = "backend, since, until"


def add(
    history: sqlite3.Connection,
    number: int,
    backend: str,
    found: Iterable[Outage],
    watched: Iterable[Span],
) -> None:
    """Leaves out what lies in the future, and what this history has watched itself."""
    now = int(time.time())
    query = "SELECT since, until + 1 FROM nodes_watched WHERE backend = ? AND imports IS NULL"
    own = spans.joined(history.execute(query, [backend]))

    def is_news(since: float, until: float) -> bool:
        return since <= now and bool(spans.outside((since, until + 1), own))

    news = [outage for outage in found if is_news(outage.first_seen, outage.until or 0)]
    _tell(history, number, "outages", outages.COLUMNS, news)
    times = [(backend, since, min(until, now)) for since, until in watched if is_news(since, until)]
    _tell(history, number, "nodes_watched", _WATCH_COLUMNS, times)


def withdraw(history: sqlite3.Connection, number: int) -> None:
    """What another import has told as well stays."""
    for table in ("outages", "nodes_watched"):
        query = f"SELECT DISTINCT imports FROM {table} WHERE imports IS NOT NULL"
        left = {told: _as_text(_numbers(told) - {number}) for (told,) in history.execute(query)}
        history.create_function("is_left", 1, left.get)
        history.execute(f"UPDATE {table} SET imports = is_left(imports) WHERE imports IS NOT NULL")
        history.execute(f"DELETE FROM {table} WHERE imports = ''")


def _tell(
    history: sqlite3.Connection,
    number: int,
    table: str,
    columns: str,
    rows: Sequence[tuple[Any, ...]],
) -> None:
    """The same file, imported each night, adds no rows."""
    query = f"SELECT rowid, imports, {columns} FROM {table} WHERE imports IS NOT NULL"
    stored = {row[2:]: row[:2] for row in history.execute(query)}
    for row in dict.fromkeys(rows):
        if row in stored:
            place, told = stored[row]
            update = f"UPDATE {table} SET imports = ? WHERE rowid = ?"
            history.execute(update, [_as_text(_numbers(told) | {number}), place])
        else:
            insert = f"INSERT INTO {table} ({columns}, imports) VALUES ({'?, ' * len(row)}?)"
            history.execute(insert, [*row, str(number)])


def _numbers(text: str) -> set[int]:
    return {number for span in ranges.tasks(text) for number in span}


def _as_text(numbers: set[int]) -> str:
    return ",".join(ranges.fold(sorted(numbers)))
