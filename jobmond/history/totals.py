"""Keeps the totals of runs that are removed. A run is in the table `runs` or in a bundle, and never
in both. Each function belongs in a transaction."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from jobmond.history import bundles, days, lookup, origins, rows
from jobmond.history.bundles import Bundle, Mark
from jobmond.history.matching import linked
from jobmond.model import HOLDING, Run

MOST_RUNS = 100_000  # after which a month gets another bundle, so that each is quickly rewritten
LEEWAY = 86400  # by which two accounts of a run that never started may differ
# Those that no figure counts: they vanished while they waited, and may have run after all.
IS_COUNTED = "(start_time IS NOT NULL OR outcome IS NOT NULL)"
_DAEMON_ALONE = json.dumps([origins.DAEMON])


def fold(history: sqlite3.Connection, rowids: str, values: Sequence[object]) -> None:
    """Adds the runs that the query gives to the totals. The caller removes them."""
    groups: dict[tuple[str, str, str], dict[int, Mark]] = {}
    tellers: dict[origins.Stored, str] = {}
    for row, backend, told_by, job_id, start, end in history.execute(
        "SELECT rowid, backend, origins, id, start_time, end_time FROM runs"
        f" WHERE rowid IN ({rowids}) AND {IS_COUNTED}",
        values,
    ).fetchall():
        if told_by not in tellers:
            tellers[told_by] = as_tellers(origins.tellers(told_by))
        month = days.name_of("month", bundles.last_second((job_id, start, end)))
        groups.setdefault((backend, month, tellers[told_by]), {})[row] = job_id, start, end
    for key, by_row in groups.items():
        marks, months = list(by_row.values()), bundles.summed(history, by_row)
        has_room = f"backend = ? AND month = ? AND tellers = ? AND runs < {MOST_RUNS} LIMIT 1"
        for row, earlier in list(_where(history, has_room, key)):
            marks += bundles.marks_of(earlier)
            bundles.add(months, bundles.months_of(earlier))
            remove(history, row)
        insert(history, bundles.made(*key, marks, months))


def as_tellers(numbers: Iterable[int]) -> str:
    """What the daemon has told stays, whichever import is undone."""
    found = sorted(set(numbers))
    return _DAEMON_ALONE if origins.DAEMON in found else json.dumps(found)


def insert(history: sqlite3.Connection, bundle: Bundle) -> None:
    history.execute(f"INSERT INTO totals VALUES (?{', ?' * (len(bundle) - 1)})", bundle)


def remove(history: sqlite3.Connection, row: int) -> None:
    history.execute("DELETE FROM totals WHERE rowid = ?", [row])


def near(
    history: sqlite3.Connection, first: int, last: int, backend: str | None = None
) -> Iterator[tuple[int, Bundle]]:
    """Those that may hold a run of that time, each with its rowid."""
    test = "last >= ?1 AND first <= ?2 AND (backend = ?3 OR ?3 IS NULL)"
    return _where(history, test, [first - LEEWAY, last + LEEWAY, backend])


def _where(
    history: sqlite3.Connection, test: str, values: Sequence[object]
) -> Iterator[tuple[int, Bundle]]:
    for row, *fields in history.execute(f"SELECT rowid, * FROM totals WHERE {test}", values):
        yield row, Bundle(*fields)


def add_teller(history: sqlite3.Connection, row: int, bundle: Bundle, number: int) -> None:
    """A bundle cannot be split, so it stays until no one is left who has told of a part of it."""
    if (tellers := as_tellers([*json.loads(bundle.tellers), number])) != bundle.tellers:
        history.execute("UPDATE totals SET tellers = ? WHERE rowid = ?", [tellers, row])


def mark_of(run: Run) -> Mark:
    return run.id, run.start_time, run.end_time or 0


def without_counted(
    history: sqlite3.Connection, backend: str, runs: Sequence[Run], number: int
) -> Sequence[Run]:
    """Leaves out the runs that the totals have. An import's are put aside for `retold`."""
    [(last,)] = history.execute("SELECT max(last) FROM totals WHERE backend = ?", [backend])
    if last is None:
        return runs
    marks = {
        place: mark_of(run)
        for place, run in enumerate(runs)
        if (run.start_time or (run.end_time or 0) - LEEWAY) <= last + 60
        and run.state not in HOLDING
    }
    if not marks:
        return runs
    # A run that the history holds as going on has to hear of its end.
    going_on = {(run.id, run.start_time) for run in lookup.going_on(history, backend)}
    counted: dict[int, int] = {}  # by the run's place, its bundle's rowid
    for row, bundle in list(near(history, *bundles.bounds(list(marks.values())), backend)):
        found = [
            place
            for place, mark in marks.items()
            if bundle.first - LEEWAY <= mark[2]
            and (mark[1] or mark[2]) <= bundle.last + LEEWAY
            and mark[:2] not in going_on
            and mark in bundles.index_of(bundle)
        ]
        if found:
            add_teller(history, row, bundle, number)
            counted.update(dict.fromkeys(found, row))
    if number != origins.DAEMON:
        _put_aside(history, [(row, runs[place]) for place, row in counted.items()])
    return _others(runs, counted)


def _others(runs: Sequence[Run], counted: Collection[int]) -> list[Run]:
    """A run that continues a removed one has to say so, or it would count as a new job."""
    gone = (runs[place] for place in counted)
    last_gone = {run.id: run for run in sorted(gone, key=lambda run: run.end_time or 0)}
    others = (run for place, run in enumerate(runs) if place not in counted)
    return [
        linked([earlier, run])[1]
        if (earlier := last_gone.get(run.id)) and (earlier.end_time or 0) <= (run.start_time or 0)
        else run
        for run in others
    ]


def _put_aside(history: sqlite3.Connection, runs: Iterable[tuple[int, Run]]) -> None:
    history.execute("CREATE TEMP TABLE IF NOT EXISTS retold (bundle INT, run TEXT)")
    history.execute("CREATE INDEX IF NOT EXISTS temp.retold_by_bundle ON retold (bundle)")
    stored = ((row, json.dumps(rows.from_run(run))) for row, run in runs)
    history.executemany("INSERT INTO temp.retold VALUES (?, ?)", stored)


def retold(history: sqlite3.Connection) -> Mapping[int, int]:
    """By a bundle's rowid, how many of its runs this connection's import has told again."""
    _put_aside(history, ())
    return dict(history.execute("SELECT bundle, count(*) FROM temp.retold GROUP BY 1"))


def retold_of(history: sqlite3.Connection, row: int) -> tuple[Bundle | None, list[Run]]:
    """The daemon may have rewritten the bundle meanwhile."""
    told = history.execute("SELECT run FROM temp.retold WHERE bundle = ?", [row])
    runs = [rows.to_run(json.loads(run)) for (run,) in told]
    return dict(_where(history, "rowid = ?", [row])).get(row), runs


def withdraw(history: sqlite3.Connection, number: int) -> tuple[int, int]:
    """Undoes an import. Returns how many runs have left the totals, and how many have stayed."""
    removed = kept = 0
    for row, told_by, runs in history.execute("SELECT rowid, tellers, runs FROM totals").fetchall():
        if number not in (tellers := json.loads(told_by)):
            continue
        if others := set(tellers) - {number}:
            update = "UPDATE totals SET tellers = ? WHERE rowid = ?"
            history.execute(update, [as_tellers(others), row])
            kept += runs
        else:
            remove(history, row)
            removed += runs
    return removed, kept


def oldest_month(history: sqlite3.Connection) -> str | None:
    month: str | None = history.execute("SELECT min(month) FROM totals").fetchone()[0]
    return month


def forget(history: sqlite3.Connection, month: str) -> int:
    """Returns the first second after the runs that ended in that month."""
    [(last,)] = history.execute("SELECT max(last) FROM totals WHERE month = ?", [month])
    history.execute("DELETE FROM totals WHERE month = ?", [month])
    return int(last or 0) + 1


def bytes_used(history: sqlite3.Connection) -> int:
    query = "SELECT total(length(marks) + length(sums)) FROM totals"
    return int(history.execute(query).fetchone()[0])
