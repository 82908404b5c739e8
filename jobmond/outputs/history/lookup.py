"""Finds runs in the history, and the times that it covers."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence

from jobmond.model import Run

COLUMNS = ", ".join(Run._fields)
IS_OPEN = "state IN ('running', 'suspended')"
# The last second of a run. It belongs to the periods that hold a second from its start to this.
LAST_SECOND = "max(end_time - 1, coalesce(start_time, end_time))"
# The ended runs of a period. Only a long one can end more than a day after it.
ENDED_RUNS = f"""
    SELECT * FROM runs INDEXED BY runs_by_end
    WHERE end_time >= :since AND end_time < :until + 86400
        AND coalesce(start_time, end_time) < :until AND {LAST_SECOND} >= :since AND NOT {IS_OPEN}
    UNION ALL
    SELECT * FROM runs INDEXED BY long_runs
    WHERE end_time - start_time > 86400 AND end_time >= :until + 86400
        AND start_time < :until AND NOT {IS_OPEN}
"""
_LAST_POLL = (
    "max(end_time, coalesce((SELECT max(until) FROM watched WHERE backend = runs.backend), 0))"
)
_UP_TO_DATE = {
    "end_time": f"CAST({_LAST_POLL} AS INT)",
    "run_seconds": f"run_seconds + (state = 'running') * (CAST({_LAST_POLL} AS INT) - end_time)",
}
# The runs that are still going, up to the last poll. Their rows are written only when they change.
OPEN_RUNS = f"""
    SELECT backend, {", ".join(f"{_UP_TO_DATE.get(one, one)} AS {one}" for one in Run._fields)}
    FROM runs INDEXED BY open_runs WHERE {IS_OPEN}
"""
IN_PERIOD = f"start_time < :until AND {LAST_SECOND} >= :since"

Found = tuple[str, Run]  # with its backend


def with_id(history: sqlite3.Connection, job_id: str) -> list[Found]:
    """The runs that have the id on the scheduler or on their nodes, and those of its parts."""
    rows = history.execute(
        f"""
        SELECT backend, {COLUMNS} FROM runs WHERE rowid IN (
            SELECT rowid FROM runs WHERE id = :id
            UNION SELECT rowid FROM runs WHERE node_side_id = :id
            UNION SELECT rowid FROM runs WHERE id >= :id || '_' AND id < :id || '`'
            UNION SELECT rowid FROM runs WHERE id >= :id || '[' AND id < :id || '\\'
            UNION SELECT rowid FROM runs WHERE id >= :id || '+' AND id < :id || ','
            UNION SELECT rowid FROM runs WHERE id >= :array || '_[' AND id < :array || '_\\'
        )
        """,
        {"id": job_id, "array": job_id.partition("_")[0]},
    )
    return [(backend, Run(*values)) for backend, *values in rows]


def in_period(
    history: sqlite3.Connection, since: int, until: int, owners: Sequence[str] = ()
) -> Iterator[Found]:
    """The runs that ran or ended in that time. Without `owners`, everyone's."""
    names = {f"owner{number}": owner for number, owner in enumerate(owners)}
    chosen = f"owner IN ({', '.join(f':{key}' for key in names)})" if names else "1"
    for source in (ENDED_RUNS, f"SELECT * FROM ({OPEN_RUNS}) WHERE {IN_PERIOD}"):
        for backend, *values in history.execute(
            f"SELECT backend, {COLUMNS} FROM ({source}) WHERE {chosen}",
            {"since": since, "until": until, **names},
        ):
            yield backend, Run(*values)


def last_poll(history: sqlite3.Connection, backend: str) -> float | None:
    query = "SELECT max(until) FROM watched WHERE backend = ?"
    time: float | None = history.execute(query, [backend]).fetchone()[0]
    return time


def collected_until(history: sqlite3.Connection, backend: str) -> float | None:
    """Where the backend's accounting collector has to go on."""
    time: float | None = history.execute(
        "SELECT coalesce((SELECT max(until) FROM accounted WHERE backend = ?1 AND is_collected),"
        " (SELECT min(since) FROM watched WHERE backend = ?1))",
        [backend],
    ).fetchone()[0]
    return time


def extent(history: sqlite3.Connection) -> tuple[int, int] | None:
    """The first second that the history knows anything of, and the one after the last."""
    first, last = history.execute(
        """
        WITH first_end AS (SELECT min(end_time) FROM runs), times (time) AS (
            SELECT * FROM first_end
            UNION ALL SELECT min(start_time) FROM runs INDEXED BY runs_by_end
                WHERE end_time <= (SELECT * FROM first_end) + 86400
            UNION ALL SELECT min(start_time) FROM runs INDEXED BY long_runs
                WHERE end_time - start_time > 86400
            UNION ALL SELECT max(end_time) FROM runs
            UNION ALL SELECT min(since) FROM watched
            UNION ALL SELECT max(until) FROM watched
        )
        SELECT min(time), max(time) FROM times
        """
    ).fetchone()
    return None if first is None else (int(first), int(last) + 1)
