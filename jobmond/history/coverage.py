"""Notes which times the history knows. Each function belongs in a transaction."""

from __future__ import annotations

import sqlite3

from jobmond.analysis.cluster import Capacity
from jobmond.history.store import HOUR


def add_poll(
    history: sqlite3.Connection, backend: str, now: float, nodes: Capacity, longest_gap: float
) -> None:
    """The poll stands for the time since the one before, unless that is too long ago."""
    latest = "SELECT rowid, since, until FROM watched WHERE backend = ? ORDER BY until DESC LIMIT 1"
    row, since, until = history.execute(latest, [backend]).fetchone() or (None, 0, 0)
    if until - longest_gap <= now <= until:  # another sender was quicker, or the clock went back
        return
    begin = until if 0 < now - until <= longest_gap else now
    if begin != until or since // HOUR != begin // HOUR:
        insert = "INSERT INTO watched VALUES (?, ?, ?, 0, 0, 0, 0, 0)"
        row = history.execute(insert, [backend, begin, begin]).lastrowid
    history.execute(
        "UPDATE watched SET until = ?, core_seconds = core_seconds + ?,"
        " used_core_seconds = used_core_seconds + ?, down_core_seconds = down_core_seconds + ?,"
        " gpu_seconds = gpu_seconds + ?, used_gpu_seconds = used_gpu_seconds + ? WHERE rowid = ?",
        [now, *(number * float(now - begin) for number in nodes), row],
    )


def add_accounted(
    history: sqlite3.Connection, backend: str, since: int, until: int, is_collected: bool
) -> None:
    """Notes that accounting has told of all jobs that ended in that time."""
    touching = "accounted WHERE backend = ? AND is_collected = ? AND until >= ? AND since <= ?"
    key = [backend, is_collected, since, until]
    first, last = history.execute(f"SELECT min(since), max(until) FROM {touching}", key).fetchone()
    history.execute(f"DELETE FROM {touching}", key)
    history.execute(
        "INSERT INTO accounted VALUES (?, ?, ?, ?)",
        [backend, min(since, first or since), max(until, last or until), is_collected],
    )
