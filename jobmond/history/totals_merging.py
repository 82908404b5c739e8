"""Imports and the totals of removed runs: merges another history's, and gives runs back."""

from __future__ import annotations

import json
import sqlite3

from jobmond.history import bundles, origins, rows, store, totals
from jobmond.history.bundles import Bundle, Mark, Marks
from jobmond.history.file import transaction
from jobmond.model import HOLDING


def add(history: sqlite3.Connection, number: int, theirs: Bundle) -> tuple[int, int]:
    """Adds what this history lacks of the bundle, within a transaction.

    Returns how many runs are new, and how many new ones cannot be told apart from known ones.
    """
    index, lacking = bundles.index_of(theirs), bundles.marks_of(theirs)
    months, can_be_split = bundles.months_of(theirs), True
    for row, ours in list(totals.near(history, theirs.first, theirs.last, theirs.backend)):
        own = bundles.index_of(ours)
        if len(left := [mark for mark in lacking if mark not in own]) < len(lacking):
            totals.add_teller(history, row, ours, number)
            lacking = left
            can_be_split &= all(mark in index for mark in bundles.marks_of(ours))
            bundles.subtract(months, bundles.months_of(ours))
    if stored := _stored_among(history, theirs, Marks(lacking)):
        own = Marks(stored.values())
        lacking = [mark for mark in lacking if mark not in own]
        if lacking:
            bundles.subtract(months, bundles.summed(history, stored))
        query = f"SELECT {rows.columns(history)} FROM runs WHERE rowid = ?"
        runs = (rows.to_run(history.execute(query, [row]).fetchone()) for row in stored)
        ended = [run for run in runs if run.state not in HOLDING]
        # They now have to outlast the undoing of the import that brought them.
        store.add_runs(history, theirs.backend, ended, store.Teller(number))
    if not (lacking and can_be_split):
        return 0, len(lacking)
    key = theirs.backend, theirs.month, totals.as_tellers([number])
    totals.insert(history, bundles.made(*key, lacking, months))
    return len(lacking), 0


def _stored_among(history: sqlite3.Connection, bundle: Bundle, marks: Marks) -> dict[int, Mark]:
    """By rowid. A run that the bundle's history lost sight of may have ended much later."""
    query = (
        "SELECT rowid, id, start_time, end_time FROM runs INDEXED BY runs_by_end"
        " WHERE end_time >= :since AND coalesce(start_time, end_time) <= :until"
        f" AND backend = :backend AND {totals.IS_COUNTED}"
    )
    since, until = bundle.first - totals.LEEWAY, bundle.last + totals.LEEWAY
    found = history.execute(query, {"since": since, "until": until, "backend": bundle.backend})
    return {row[0]: row[1:] for row in found if row[1:] in marks}


def restore(history: sqlite3.Connection, since: float, is_from_history: bool) -> int:
    """Where an import has told all runs of a bundle that reaches past `since`, they take its place.

    Accounting lacks what the daemon has measured, so only a history can take the place of that.
    Returns how many of the runs that were told stay only in the totals.
    """
    left = 0
    for row, told in totals.retold(history).items():
        with transaction(history):
            has_all = "SELECT 1 FROM totals WHERE rowid = ? AND runs <= ? AND last >= ?"
            may_be_whole = history.execute(has_all, [row, told, since]).fetchone()
            left += 0 if may_be_whole and _restored(history, row, is_from_history) else told
    return left


def _restored(history: sqlite3.Connection, row: int, is_from_history: bool) -> bool:
    bundle, runs = totals.retold_of(history, row)
    tellers = json.loads(bundle.tellers) if bundle else []
    if not bundle or (origins.DAEMON in tellers and not is_from_history):
        return False
    told = Marks(map(totals.mark_of, runs))
    if not all(mark in told for mark in bundles.marks_of(bundle)):
        return False
    totals.remove(history, row)
    for number in tellers:
        store.add_runs(history, bundle.backend, runs, store.Teller(number))
    return True
