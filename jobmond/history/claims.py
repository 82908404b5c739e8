"""The times that the history knows only thanks to imports, so that an undo can take them away
again. Each function belongs in a transaction.

The tables `watched` and `accounted` tell what is known. The table `claims` tells who said so.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Sequence

from jobmond.history import coverage, spans
from jobmond.history.spans import Span

Watched = tuple[float, ...]  # a row of `watched`, without its backend
WATCHED_COLUMNS = (
    "since, until, core_seconds, used_core_seconds, down_core_seconds,"
    " gpu_seconds, used_gpu_seconds, compared_seconds,"
    " short_of_cores_seconds, short_of_memory_seconds, short_of_gpus_seconds"
)
WATCHED_WIDTH = WATCHED_COLUMNS.count(",") + 1
_ROWS_OF_KIND = {
    "watched": "watched WHERE backend = ?",
    "collected": "accounted WHERE backend = ? AND is_collected",
    "imported": "accounted WHERE backend = ? AND NOT is_collected",
}


def watched_columns(history: sqlite3.Connection) -> str:
    """What to SELECT for WATCHED_COLUMNS. An older file has no seconds of those that it lacks."""
    present = {name for _, name, *_ in history.execute("PRAGMA table_info(watched)")}
    return ", ".join(name if name in present else "0" for name in WATCHED_COLUMNS.split(", "))


def add_accounted(
    history: sqlite3.Connection, number: int, backend: str, times: Iterable[Span], kind: str
) -> None:
    """`kind` is "collected" or "imported"."""
    past = _until_now(times)
    _claim(history, number, backend, kind, past)
    for since, until in past:
        coverage.add_accounted(history, backend, int(since), int(until), kind == "collected")


def add_watched(
    history: sqlite3.Connection, number: int, backend: str, rows: Iterable[Watched]
) -> None:
    """Adds the parts of another history's rows that this one has not watched."""
    rows = sorted(rows)
    _claim(history, number, backend, "watched", _until_now((row[0], row[1]) for row in rows))
    own, now = known(history, backend, "watched"), time.time()
    parts, reached = [], 0.0
    for row in rows:
        unseen = spans.outside((max(row[0], reached), min(row[1], now)), own)
        parts += [_part(row, span) for span in unseen]
        reached = max(reached, row[1])
    _insert_below(history, backend, parts)


def withdraw(history: sqlite3.Connection, number: int) -> None:
    """What another import has claimed as well stays known."""
    subjects = "SELECT DISTINCT backend, kind FROM claims WHERE import = ?"
    for backend, kind in history.execute(subjects, [number]).fetchall():
        query = "SELECT since, until FROM claims WHERE backend = ? AND kind = ? AND import"
        its, others = (
            history.execute(f"{query} {test} ?", [backend, kind, number]).fetchall()
            for test in ("=", "!=")
        )
        cut = _cut_watched if kind == "watched" else _cut_accounted
        cut(history, backend, kind, spans.without(its, others))
    history.execute("DELETE FROM claims WHERE import = ?", [number])


def known(history: sqlite3.Connection, backend: str, kind: str) -> list[Span]:
    query = f"SELECT since, until FROM {_ROWS_OF_KIND[kind]}"
    return spans.joined(history.execute(query, [backend]))


def _until_now(times: Iterable[Span]) -> list[Span]:
    """Nobody knows the future, whatever a record says."""
    now = int(time.time()) + 1
    return spans.joined((since, min(until, now)) for since, until in times)


def _claim(
    history: sqlite3.Connection, number: int, backend: str, kind: str, times: Sequence[Span]
) -> None:
    """Also cuts the earlier claims down to what retention has left of their times."""
    own_rows, key = "claims WHERE backend = ? AND kind = ?", [backend, kind]
    earlier = history.execute(f"SELECT rowid, import, since, until FROM {own_rows}", key).fetchall()
    present, claimed = known(history, backend, kind), [row[2:] for row in earlier]
    gone = spans.without(claimed, present)
    added = [(number, span) for span in spans.without(times, spans.without(present, claimed))]
    for row, claimant, since, until in earlier if gone else ():
        if (left := spans.outside((since, until), gone)) != [(since, until)]:
            history.execute("DELETE FROM claims WHERE rowid = ?", [row])
            added += [(claimant, span) for span in left]
    history.executemany(
        "INSERT INTO claims VALUES (?, ?, ?, ?, ?)",
        [(claimant, backend, kind, *span) for claimant, span in added],
    )


def _cut_accounted(history: sqlite3.Connection, backend: str, kind: str, cuts: list[Span]) -> None:
    query = f"SELECT rowid, since, until, is_collected FROM {_ROWS_OF_KIND[kind]}"
    for place, since, until, is_collected in history.execute(query, [backend]).fetchall():
        if (left := spans.outside((since, until), cuts)) == [(since, until)]:
            continue
        history.execute("DELETE FROM accounted WHERE rowid = ?", [place])
        history.executemany(
            "INSERT INTO accounted VALUES (?, ?, ?, ?)",
            [(backend, *span, is_collected) for span in left],
        )


def _cut_watched(history: sqlite3.Connection, backend: str, kind: str, cuts: list[Span]) -> None:
    query = f"SELECT rowid, {WATCHED_COLUMNS} FROM {_ROWS_OF_KIND[kind]} AND since < until"
    for place, *values in history.execute(query, [backend]).fetchall():
        row = tuple(values)
        if (left := spans.outside((row[0], row[1]), cuts)) == [row[:2]]:
            continue
        history.execute("DELETE FROM watched WHERE rowid = ?", [place])
        if left:  # the daemon has gone on with a merged row, which may be its latest
            _insert(history, backend, [_part(row, left.pop())], place)
            _insert_below(history, backend, [_part(row, span) for span in left])


def _part(row: Watched, span: Span) -> Watched:
    since, until, *figures = row
    share = (span[1] - span[0]) / (until - since)
    return (*span, *(figure * share for figure in figures))


def _insert_below(history: sqlite3.Connection, backend: str, rows: Sequence[Watched]) -> None:
    """A backend's highest row has to stay its latest poll."""
    [(lowest,)] = history.execute("SELECT min(coalesce(min(rowid), 0), 0) FROM watched")
    _insert(history, backend, rows, lowest - len(rows))


def _insert(history: sqlite3.Connection, backend: str, rows: Sequence[Watched], first: int) -> None:
    history.executemany(
        f"INSERT INTO watched (rowid, backend, {WATCHED_COLUMNS})"
        f" VALUES (?, ?{', ?' * WATCHED_WIDTH})",
        [(place, backend, *row) for place, row in enumerate(rows, first)],
    )
