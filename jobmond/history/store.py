"""Stores runs. Each function belongs in a transaction."""

from __future__ import annotations

import itertools
import sqlite3
from collections import deque
from collections.abc import Sequence
from typing import Callable, NamedTuple

from jobmond.history import origins, summed, totals
from jobmond.history.matching import grouped, linked, reconcile
from jobmond.history.origins import Account
from jobmond.history.rows import from_run, to_run
from jobmond.model import HOLDING, Run

DAY, HOUR = 86400, 3600
BATCH = 5000  # runs that are worth one statement
LONGEST_RUN = 5 * 366 * DAY
LATEST_TIME = 2**33
MAX_NAME, MAX_PATH = 200, 1000  # characters
_COLUMNS = ", ".join(Run._fields)
_Rows = dict[Run, tuple[int, origins.Stored]]  # of one id: each run with its row and its origins
_Part = tuple[Run, Sequence[Account]]


class Teller(NamedTuple):
    """Who tells of runs: the daemon, or an import."""

    number: int = origins.DAEMON
    # Where two accounts are equally good, the later one wins. Without this, that is the new one.
    as_of: Callable[[Run], float] | None = None
    # Gets the new runs of an id that is not alone, and what the history has been told of that id.
    compare: Callable[[Sequence[Run], Sequence[Account]], None] | None = None


_DAEMON = Teller()


def add_runs(
    history: sqlite3.Connection, backend: str, runs: Sequence[Run], teller: Teller = _DAEMON
) -> tuple[int, list[tuple[str, str]]]:
    """Returns how many were new, and the id and cause of each that cannot be stored."""
    storable, refused, new = [], [], 0
    for run in runs:
        try:
            storable.append(_storable(run))
        except ValueError as error:
            refused.append((run.id, str(error)))
    wanted = totals.without_counted(history, backend, storable, teller.number)
    batches = deque(wanted[start : start + BATCH] for start in range(0, len(wanted), BATCH))
    while batches:
        batch = batches.popleft()
        history.execute("SAVEPOINT batch")
        try:
            new += _add(history, backend, batch, teller)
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
) -> dict[str, _Rows]:
    """By id, the runs that may be the same as these."""
    # Only rows of about the same time can be the same runs. One id may have thousands of others.
    # A clock that was set back may have put a run's submission after its start, or its end.
    times = [
        time for run in runs for time in (run.submit_time, run.start_time, run.end_time) if time
    ]
    earliest, latest = min(times, default=0), max(times, default=0)
    stored: dict[str, _Rows] = {}
    every_id = iter(dict.fromkeys(run.id for run in runs))
    while ids := list(itertools.islice(every_id, 900)):  # before 3.32, SQLite binds at most 999
        for *values, row, told_by in history.execute(
            f"SELECT {_COLUMNS}, rowid, origins FROM runs INDEXED BY runs_by_id"
            f" WHERE id IN ({','.join('?' * len(ids))}) AND end_time >= ?"
            " AND min(coalesce(submit_time, start_time, 0), end_time) <= ? AND backend = ?",
            [*ids, earliest - DAY, latest + DAY, backend],
        ):
            stored.setdefault(values[0], {})[to_run(values)] = row, told_by
    return stored


def _add(history: sqlite3.Connection, backend: str, runs: Sequence[Run], teller: Teller) -> int:
    news: dict[str, list[Run]] = {}
    for run in runs:
        news.setdefault(run.id, []).append(run)
    stored = _stored_like(history, backend, runs)
    number, own = teller.number, origins.of_one(teller.number)
    changes = _Changes()
    for job_id, told in news.items():
        if len(told) == 1 and job_id not in stored:
            changes.added.append((told[0], own))
            continue
        rows = stored.get(job_id, {})
        if not number and all(told_by is None for _, told_by in rows.values()):
            changes.replace(rows, [(run, None) for run in reconcile([*rows, *told])])
            continue
        old = [(run, origins.decode(told_by, run)) for run, (_, told_by) in rows.items()]
        new = [(run, [Account(number, number, run)]) for run in told]
        if teller.compare:
            teller.compare(told, [account for _, accounts in old for account in accounts])
        parts = old + new
        if as_of := teller.as_of:
            parts = sorted(new + old, key=lambda part: as_of(part[0]))
        changes.replace(rows, _rows_from(parts))
    return changes.write(history, backend)


def withdraw(
    history: sqlite3.Connection, backend: str, like: Sequence[Run], number: int, may_reopen: bool
) -> tuple[int, int]:
    """Makes the runs like these anew, from all that others than that import have said of them.

    Returns how many the import had told of, and how many fewer there are now. A run whose end only
    the import knew goes on if `may_reopen`, and else has ended when it was last seen.
    """
    changes, told = _Changes(), 0
    for rows in _stored_like(history, backend, like).values():
        decoded = {run: origins.decode(told_by, run) for run, (_, told_by) in rows.items()}
        left = {run: list(origins.without(accounts, number)) for run, accounts in decoded.items()}
        if left == decoded:
            continue
        told += sum(left[run] != decoded[run] for run in rows)
        parts: list[_Part] = []
        for run, accounts in left.items():
            replayed: list[_Part] = []
            for account in accounts:  # one by one, as they came
                if account.run.state in HOLDING and run.state not in HOLDING and not may_reopen:
                    over = account.run._replace(state="unknown", scheduler_state=None)
                    account = account._replace(run=over)
                replayed = _matched([*replayed, (account.run, [account])])
            parts += replayed
        changes.replace(rows, _rows_from(parts))
    return told, -changes.write(history, backend)


def _matched(parts: Sequence[_Part]) -> list[_Part]:
    """One part for each run. They have one id, and the latest news last."""
    return [
        (run, [account for place in places for account in parts[place][1]])
        for run, places in grouped([run for run, _ in parts])
    ]


def _rows_from(parts: Sequence[_Part]) -> list[tuple[Run, origins.Stored]]:
    parts = _matched(parts)
    runs = linked([run for run, _ in parts])
    tellers = {number for _, accounts in parts for account in accounts for number in account[:2]}
    if len(tellers) == 1:
        own = origins.of_one(tellers.pop())
        return [(run, own) for run in runs]
    return [(run, origins.encode(accounts, run)) for run, (_, accounts) in zip(runs, parts)]


class _Changes:
    def __init__(self) -> None:
        self.added: list[tuple[Run, origins.Stored]] = []
        self._removed: _Rows = {}
        self._retold: list[tuple[origins.Stored, int]] = []

    def replace(self, rows: _Rows, wanted: Sequence[tuple[Run, origins.Stored]]) -> None:
        for run, told_by in wanted:
            if not (same := rows.pop(run, None)):
                self.added.append((run, told_by))
            elif same[1] != told_by:
                self._retold.append((told_by, same[0]))
        self._removed.update(rows)

    def write(self, history: sqlite3.Connection, backend: str) -> int:
        """Returns how many more runs there are."""
        added, removed = self.added, self._removed
        history.executemany("UPDATE runs SET origins = ? WHERE rowid = ?", self._retold)
        history.executemany(
            "DELETE FROM runs WHERE rowid = ?", [row[:1] for row in removed.values()]
        )
        _insert(history, [(*from_run(run), backend, by) for run, by in added])
        changed = [run for run, _ in added] + list(removed)
        if ended := [run for run in changed if run.state not in HOLDING]:
            since = min(run.start_time or run.end_time or 0 for run in ended)
            summed.forget(history, since, max(run.end_time or 0 for run in ended))
        return len(added) - len(removed)


def _insert(history: sqlite3.Connection, rows: Sequence[Sequence[object]]) -> None:
    """Python is slow to bind None and False, so it gets numbers, and no column that is empty."""
    if not rows:
        return
    columns = dict(zip((*Run._fields, "backend", "origins"), zip(*rows)))
    columns["is_watched"] = tuple(1 if is_watched else 0 for is_watched in columns["is_watched"])
    nothing = (None,) * len(rows)
    known = {name: values for name, values in columns.items() if values != nothing}
    insert = f"INSERT INTO runs ({', '.join(known)}) VALUES ({', '.join('?' * len(known))})"
    history.executemany(insert, zip(*known.values()))
