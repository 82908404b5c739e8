"""Finds the runs that tell what a job's next run will need."""

from __future__ import annotations

import sqlite3

from jobmond.analysis import arrays, likeness
from jobmond.history import lookup
from jobmond.history.rows import columns, to_run
from jobmond.history.store import DAY
from jobmond.model import Job, Run

DAYS = 60  # before the job's own end, so that an old history serves as well as a fresh one
_IS_ALIKE = " AND ".join(f"{name} IS :{name}" for name in likeness.FIELDS)
_IS_OF_ITS_ARRAY = "id GLOB :array || '[[._]*'"
# With another request, as after advice that was too tight.
_WAS_CUT_SHORT = "name = :name AND outcome IN ('timeout', 'out_of_memory')"


def of(history: sqlite3.Connection, backend: str, job: Job, now: int) -> list[Run]:
    """Its like runs as they stood at `now`, and its namesakes that were cut short."""
    values = dict(zip(likeness.FIELDS, likeness.kind_of(job)))
    since = min(job.end_time or now, now) - DAYS * DAY
    values.update(backend=backend, name=job.name, since=since, now=now, array=arrays.number_of(job))
    ended = (
        f"SELECT backend, {columns(history)} FROM runs INDEXED BY runs_by_end"
        f" WHERE end_time >= :since AND NOT {lookup.IS_OPEN}"
    )
    rows = (
        row
        for source in (ended, lookup.open_runs(history))
        for _, *row in history.execute(
            f"SELECT * FROM ({source}) WHERE owner = :owner AND backend = :backend"
            f" AND start_time <= :now AND ({_IS_ALIKE} OR {_IS_OF_ITS_ARRAY}"
            f" OR {_WAS_CUT_SHORT} AND end_time <= :now)",
            values,
        )
    )
    return [_as_it_stood(run, now) for run in map(to_run, rows)]


def _as_it_stood(run: Run, now: int) -> Run:
    if (run.end_time or 0) <= now:
        return run
    request = dict(zip(likeness.FIELDS, likeness.kind_of(run)))
    return Run(run.id, "running", start_time=run.start_time, end_time=now, **request)
