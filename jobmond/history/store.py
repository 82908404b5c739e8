"""Stores runs. Each function belongs in a transaction."""

from __future__ import annotations

import itertools
import sqlite3
from collections import deque
from collections.abc import Sequence

from jobmond.history import days
from jobmond.history.matching import reconcile
from jobmond.history.rows import from_run, to_run
from jobmond.model import HOLDING, Run

DAY, HOUR = 86400, 3600
BATCH = 5000  # runs that are worth one statement
LONGEST_RUN = 5 * 366 * DAY
LATEST_TIME = 2**33
MAX_NAME, MAX_PATH = 200, 1000  # characters
_COLUMNS = ", ".join(Run._fields)
_INSERT = f"INSERT INTO runs ({_COLUMNS}, backend) VALUES ({'?, ' * len(Run._fields)}?)"


def add_runs(
    history: sqlite3.Connection, backend: str, runs: Sequence[Run]
) -> tuple[int, list[tuple[str, str]]]:
    """Returns how many were new, and the id and cause of each that cannot be stored."""
    storable, refused, new = [], [], 0
    for run in runs:
        try:
            storable.append(_storable(run))
        except ValueError as error:
            refused.append((run.id, str(error)))
    batches = deque(storable[start : start + BATCH] for start in range(0, len(storable), BATCH))
    while batches:
        batch = batches.popleft()
        history.execute("SAVEPOINT batch")
        try:
            new += _add(history, backend, batch)
        except (OverflowError, UnicodeError):
            history.execute("ROLLBACK TO batch")
            if half := len(batch) // 2:  # halve it until the run at fault is alone
                batches.extendleft([batch[half:], batch[:half]])
            else:
                refused.append((batch[0].id, "it has a value that cannot be stored"))
        history.execute("RELEASE batch")
    return new, refused


def _storable(run: Run) -> Run:
    start, end = run.start_time, run.end_time or 0
    if start and 0 < start - end <= HOUR:  # summer time ended meanwhile
        end = start + (run.run_seconds or 0)
        run = run._replace(end_time=end)
    if not 0 < end < LATEST_TIME or (start and not 0 <= end - start <= LONGEST_RUN):
        raise ValueError("its start and end make no sense")
    name, work_dir, error_file = run.name or "", run.work_dir or "", run.error_file or ""
    if len(name) > MAX_NAME or len(work_dir) > MAX_PATH or len(error_file) > MAX_PATH:
        return run._replace(
            name=name[:MAX_NAME] or None,
            work_dir=work_dir[:MAX_PATH] or None,
            error_file=error_file[:MAX_PATH] or None,
        )
    return run


def _stored_like(
    history: sqlite3.Connection, backend: str, runs: Sequence[Run]
) -> dict[str, dict[Run, int]]:
    """By id, the runs that may be the same as these, each with its row."""
    # Only rows of about the same time can be the same runs. One id may have thousands of others.
    earliest = min(run.submit_time or run.start_time or run.end_time or 0 for run in runs)
    latest = max(run.end_time or 0 for run in runs)
    stored: dict[str, dict[Run, int]] = {}
    every_id = iter(dict.fromkeys(run.id for run in runs))
    while ids := list(itertools.islice(every_id, 900)):  # before 3.32, SQLite binds at most 999
        for *values, row in history.execute(
            f"SELECT {_COLUMNS}, rowid FROM runs INDEXED BY runs_by_id"
            f" WHERE id IN ({','.join('?' * len(ids))}) AND end_time >= ?"
            " AND coalesce(submit_time, start_time, 0) <= ? AND backend = ?",
            [*ids, earliest - DAY, latest + DAY, backend],
        ):
            stored.setdefault(values[0], {})[to_run(values)] = row
    return stored


def _add(history: sqlite3.Connection, backend: str, runs: Sequence[Run]) -> int:
    news: dict[str, list[Run]] = {}
    for run in runs:
        news.setdefault(run.id, []).append(run)
    stored = _stored_like(history, backend, runs)
    added: list[Run] = []
    removed: dict[Run, int] = {}
    for job_id, accounts in news.items():
        if len(accounts) == 1 and job_id not in stored:
            added += accounts
            continue
        rows = stored.get(job_id, {})
        added += [run for run in reconcile([*rows, *accounts]) if not rows.pop(run, None)]
        removed.update(rows)
    history.executemany("DELETE FROM runs WHERE rowid = ?", [(row,) for row in removed.values()])
    history.executemany(_INSERT, [(*from_run(run), backend) for run in added])
    if ended := [run for run in (*added, *removed) if run.state not in HOLDING]:
        since = min(run.start_time or run.end_time or 0 for run in ended)
        days.forget(history, since, max(run.end_time or 0 for run in ended))
    return len(added) - len(removed)
