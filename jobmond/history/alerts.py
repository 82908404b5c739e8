"""The alerts that opened, worsened and closed.

A row's `import` is 0 for the daemon's own. An event has a row for each source that told of it, so
that an undo takes away only what no other has told.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from jobmond.analysis.alert_events import KINDS, Event
from jobmond.toolkit import hostlist

COLUMNS = ", ".join(Event._fields)
MOST_ROWS = 100_000  # the oldest go first
_TIMES = (int, type(None))
_TYPES: list[tuple[type, ...]] = [(int,), *[(str,)] * 7, _TIMES, _TIMES, (int,)]


def add(history: sqlite3.Connection, events: Iterable[Event], of_import: int = 0) -> None:
    """It belongs in a transaction. An event that is there already is left out."""
    names = [*Event._fields, "import"]
    same = " AND ".join(f"{name} IS :{name}" for name in names)
    history.executemany(
        f"INSERT INTO alerts SELECT :{', :'.join(names)}"
        f" WHERE NOT EXISTS (SELECT 1 FROM alerts WHERE {same})",
        [
            {**event._asdict(), "nodes": hostlist.fold(event.nodes), "import": of_import}
            for event in events
        ],
    )
    surplus = "SELECT rowid FROM alerts ORDER BY time DESC LIMIT -1 OFFSET ?"
    history.execute(f"DELETE FROM alerts WHERE rowid IN ({surplus})", [MOST_ROWS])


def remove_oldest(history: sqlite3.Connection, most: int) -> int:
    """Returns how many it has removed."""
    oldest = "SELECT rowid FROM alerts ORDER BY time LIMIT ?"
    return history.execute(f"DELETE FROM alerts WHERE rowid IN ({oldest})", [most]).rowcount


def newest(
    history: sqlite3.Connection,
    since: int,
    until: int,
    backends: Collection[str],
    rules: Collection[str],
    most: int,
) -> list[Event]:
    """The latest first. Without `backends` or `rules`, those of all."""
    tests, values = ["time >= ? AND time < ?"], list[object]((since, until))
    for column, wanted in (("backend", backends), ("rule", rules)):
        if wanted:
            tests.append(f"{column} IN (?{', ?' * (len(wanted) - 1)})")
            values += wanted
    query = (
        f"SELECT {COLUMNS} FROM alerts WHERE {' AND '.join(tests)}"
        f" GROUP BY {COLUMNS} ORDER BY time DESC, min(rowid) DESC LIMIT ?"
    )
    return events_in(history.execute(query, [*values, most]))


def events_in(rows: Iterable[Sequence[Any]]) -> list[Event]:
    """A row that makes no sense is left out."""
    return [Event(*row)._replace(nodes=_nodes(row[7])) for row in rows if is_row((*row, 0))]


def is_row(row: Sequence[Any]) -> bool:
    """Of this table, and sound."""
    has_shape = len(row) == len(_TYPES) and all(type(it) in kinds for it, kinds in zip(row, _TYPES))
    return has_shape and row[2] in KINDS and all(text.isprintable() for text in row[1:8])


def _nodes(folded: str) -> tuple[str, ...]:
    try:
        return hostlist.expand(folded) if folded else ()
    except ValueError:  # a name that is no host's
        return (folded,)
