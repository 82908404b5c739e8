"""Removes what is too old or too much."""

from __future__ import annotations

import sqlite3

from jobmond.history import clock, outages, summed
from jobmond.history.file import transaction
from jobmond.history.lookup import IS_OPEN
from jobmond.history.store import BATCH, DAY, LATEST_TIME
from jobmond.toolkit.terminal import counted, moment


def expire(history: sqlite3.Connection, backend: str, kept_days: int) -> str | None:
    """Removes at most a day's worth of what is too old. Returns a line if runs were among it."""
    if (now := clock.proven_time(history, backend)) is None:
        return None
    [(first,)] = history.execute(
        f"SELECT min(end_time) FROM runs INDEXED BY runs_by_end WHERE NOT {IS_OPEN}"
    )
    before = DAY * min(now // DAY - kept_days, (first or now) // DAY + 1)
    removed = 0
    while number := _remove_oldest(history, 10 * BATCH, before):
        removed += number
    if not removed:
        return None
    runs = f"{counted(removed, 'run')} that ended before {moment(before)}"
    return f"the history has removed {runs}, as HISTORY_DAYS is {kept_days}"


def tidy(history: sqlite3.Connection, now: float, most_bytes: int) -> int:
    """Sums new days, and removes what is too much. Returns the number of runs removed."""
    summed.sum_missing(history, now)
    removed = 0
    while (surplus := _bytes_used(history) - most_bytes) > 0:
        # A row takes less than 1,000 bytes, so underestimate the rows to delete, then repeat.
        number = _remove_oldest(history, min(surplus // 1000 + 100, 10 * BATCH), LATEST_TIME)
        if not number and not outages.remove_oldest(history):
            break
        removed += number
    history.executescript("PRAGMA incremental_vacuum")
    return removed


def size_warning(most_mb: int, removed: int) -> str:
    """For when `tidy` has removed runs for size."""
    cause = f"the history has reached HISTORY_MAX_MB ({most_mb})"
    return f"{cause}, and lost its {removed:,} oldest runs"


def _remove_oldest(history: sqlite3.Connection, most: int, before: float) -> int:
    oldest = (
        "SELECT rowid AS row, end_time FROM runs INDEXED BY runs_by_end"
        f" WHERE end_time < ? AND NOT {IS_OPEN} ORDER BY end_time LIMIT ?"
    )
    key = [before, most]
    with transaction(history):
        [(number, last)] = history.execute(f"SELECT count(*), max(end_time) FROM ({oldest})", key)
        history.execute(f"DELETE FROM runs WHERE rowid IN (SELECT row FROM ({oldest}))", key)
        # What is gone must read as unknown, and not as a time without jobs.
        cut = before if number < most and before < LATEST_TIME else last or 0
        history.execute("DELETE FROM watched WHERE since < ?", [cut])
        history.execute("DELETE FROM accounted WHERE until < ?", [cut])
        history.execute("UPDATE accounted SET since = ?1 WHERE since < ?1", [int(cut)])
        outages.remove_before(history, cut)
        if number:
            summed.forget(history, 0, last)
    return int(number)


def _bytes_used(history: sqlite3.Connection) -> int:
    query = "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    pages, free, size = history.execute(query).fetchone()
    return int((pages - free) * size)
