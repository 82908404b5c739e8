"""Takes an import back. If that is interrupted, doing it again finishes it."""

from __future__ import annotations

import itertools
import sqlite3
import time
from typing import NamedTuple

from jobmond.errors import UsageError
from jobmond.history import claims, file, journal, lookup, outage_merging, store, summed, totals
from jobmond.history.file import transaction
from jobmond.model import Run

LOCK_SECONDS = 60


class Undone(NamedTuple):
    number: int
    removed: int  # runs
    kept: int  # since polls, the collector or another import have told of them too


def undo_in(path: str, number: int) -> Undone:
    with file.reading(path) as history:  # so that a mistake neither makes a file nor migrates one
        states = {entry.number: entry.state for entry in journal.entries(history)}
    if number not in states:
        raise UsageError(f"{path} has no import {number}; see jobmond import --list")
    if states[number] == journal.UNDONE:
        raise UsageError(f"import {number} is already undone")
    with file.writing(path, LOCK_SECONDS) as history:
        return undo(history, number)


def undo(history: sqlite3.Connection, number: int) -> Undone:
    with transaction(history):  # first, so that no time is known while its runs are going
        journal.set_state(history, number, journal.PARTLY_UNDONE)
        claims.withdraw(history, number)
        outage_merging.withdraw(history, number)
    [(began,)] = history.execute("SELECT time FROM imports WHERE number = ?", [number])
    history.execute("DROP TABLE IF EXISTS temp.undoing")
    # Ids, and not rows: the daemon may go on writing, and a run that changes gets another row.
    history.execute(
        "CREATE TEMP TABLE undoing AS SELECT backend, id,"
        " coalesce(submit_time, start_time, end_time) AS since, end_time FROM runs"
        " WHERE origins = ? OR typeof(origins) = 'text'",
        [number],
    )
    removed = told = 0
    for first in itertools.count(0, store.BATCH):
        query = "SELECT * FROM temp.undoing WHERE rowid > ? ORDER BY rowid LIMIT ?"
        if not (rows := history.execute(query, [first, store.BATCH]).fetchall()):
            break
        for backend in {row[0] for row in rows}:
            like = [
                Run(job_id, "unknown", submit_time=since, end_time=end)
                for name, job_id, since, end in rows
                if name == backend
            ]
            with transaction(history):
                has_polled = (lookup.last_poll(history, backend) or 0) >= began + 1
                its, gone = store.withdraw(history, backend, like, number, not has_polled)
            told, removed = told + its, removed + gone
    with transaction(history):
        history.execute("DELETE FROM alerts WHERE import = ?", [number])
        history.execute("DELETE FROM clusters WHERE import = ?", [number])
        gone, stayed = totals.withdraw(history, number)
        journal.set_state(history, number, journal.UNDONE)
    summed.sum_missing(history, time.time())
    history.executescript("PRAGMA incremental_vacuum")
    return Undone(number, max(removed, 0) + gone, told - max(removed, 0) + stayed)
