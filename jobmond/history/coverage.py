"""Notes which times the history knows. Each function belongs in a transaction."""

from __future__ import annotations

import math
import sqlite3
from typing import Literal

from jobmond.analysis.cluster import Capacity
from jobmond.history.store import HOUR


def add_poll(
    history: sqlite3.Connection, backend: str, now: float, nodes: Capacity, longest_gap: float
) -> None:
    """The poll stands for the time since the one before, unless that is too long ago."""
    latest = "SELECT rowid, since, until FROM watched WHERE backend = ? ORDER BY rowid DESC LIMIT 1"
    row, since, until = history.execute(latest, [backend]).fetchone() or (None, 0, -math.inf)
    if until - longest_gap <= now <= until:  # another sender was quicker, or the clock went back
        return
    begin = until if 0 < now - until <= longest_gap else now
    if begin != until or since // HOUR != begin // HOUR:
        insert = "INSERT INTO watched VALUES (?, ?, ?, 0, 0, 0, 0, 0, 0, 0, 0, 0)"
        row = history.execute(insert, [backend, begin, begin]).lastrowid
    history.execute(
        "UPDATE watched SET until = ?, core_seconds = core_seconds + ?,"
        " used_core_seconds = used_core_seconds + ?, down_core_seconds = down_core_seconds + ?,"
        " gpu_seconds = gpu_seconds + ?, used_gpu_seconds = used_gpu_seconds + ?,"
        " compared_seconds = compared_seconds + ?,"
        " short_of_cores_seconds = short_of_cores_seconds + ?,"
        " short_of_memory_seconds = short_of_memory_seconds + ?,"
        " short_of_gpus_seconds = short_of_gpus_seconds + ? WHERE rowid = ?",
        [now, *(number * float(now - begin) for number in nodes), row],
    )


def has_poll(history: sqlite3.Connection, backend: str, time: float) -> bool:
    query = "SELECT 1 FROM watched WHERE backend = ?1 AND until >= ?2 AND since <= ?2"
    return bool(history.execute(query, [backend, time]).fetchone())


def add_loss(
    history: sqlite3.Connection,
    backend: str,
    cause: Literal["backlog", "emptied", "clock"],
    now: float,
    since: float | None = None,
    runs: int | None = None,
) -> None:
    values = [backend, cause, since and int(since), int(now), runs]
    history.execute("INSERT INTO losses VALUES (?, ?, ?, ?, ?)", values)


def add_accounted(
    history: sqlite3.Connection, backend: str, since: int, until: int, is_collected: bool
) -> None:
    """Notes that accounting has told of all jobs that ended in that time."""
    touching = "accounted WHERE backend = ? AND is_collected = ? AND until >= ? AND since <= ?"
    if is_collected:  # a stretch that reaches further must not hide where the collector is now
        touching += " AND until <= ?4"
    key = [backend, is_collected, since, until]
    first, last = history.execute(f"SELECT min(since), max(until) FROM {touching}", key).fetchone()
    history.execute(f"DELETE FROM {touching}", key)
    history.execute(
        "INSERT INTO accounted VALUES (?, ?, ?, ?)",
        [backend, min(since, first or since), max(until, last or until), is_collected],
    )
