"""The tables of the nodes' outages, and of the times in which nodes were watched.

A row is one node in one state for one reason. Its times hold only what is known: the node was out
at `since` and at `until`, and the two flags say whether it also began and ended then.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Callable, NamedTuple

from jobmond.history import spans
from jobmond.history.file import transaction
from jobmond.history.spans import Span
from jobmond.history.store import BATCH, LATEST_TIME


class Outage(NamedTuple):
    backend: str
    node: str
    state: str  # "down" or "offline"
    reason: str | None
    since: int
    first_seen: int
    is_since_known: bool = True
    began_after: int | None = None  # the last poll before it
    until: int | None = None  # None while it goes on
    is_until_known: bool = False
    ended_before: int | None = None  # by when it was surely over
    stamp: int | None = None  # the scheduler's latest time for it
    vouched_until: int | None = None  # the stamp had not moved by then, so there was no break
    times: int = 1  # how often the node went out, if short outages were folded into this row
    folded_seconds: int | None = None  # and for how long
    jobs: str | None = None  # a line for each that held it when it was found down

    @property
    def is_folded(self) -> bool:
        return self.folded_seconds is not None

    def leads_to(self, following: Outage) -> bool:
        """Whether only its state or its reason changed."""
        is_next = self.node == following.node and self.until == following.since
        return is_next and bool(self.is_until_known)

    def known_spans(self, watched: Sequence[Span]) -> list[Span]:
        """The parts of it that polls saw, or that the scheduler vouches for. It needs an end."""
        whole = self.since, self.until or self.since
        vouched = max(self.since, self.stamp or 0), self.vouched_until or 0
        unseen = spans.without(
            spans.outside(whole, watched), [(self.since, self.first_seen), vouched]
        )
        return spans.outside(whole, unseen)

    def seconds_out(self, watched: Sequence[Span], period: Span = (0, LATEST_TIME)) -> float:
        """If the period cuts a folded row, that row's share is an estimate."""
        end = self.until or self.since
        if self.folded_seconds is None:
            return spans.length_within(self.known_spans(watched), period)
        inside = spans.length_within([(self.since, end)], period)
        return self.folded_seconds * inside / max(end - self.since, 1)


COLUMNS = ", ".join(Outage._fields)
PLACES = ", ".join("?" * len(Outage._fields))
LAST_WATCH = (
    "SELECT rowid, until FROM nodes_watched WHERE backend = ? AND imports IS NULL"
    " ORDER BY rowid DESC LIMIT 1"
)


def last_poll(history: sqlite3.Connection, backend: str) -> int | None:
    """The latest that had nodes, and was this history's own."""
    _, time = history.execute(LAST_WATCH, [backend]).fetchone() or (None, None)
    return time


def watched(history: sqlite3.Connection, backend: str, since: int, until: int) -> list[Span]:
    """The stretches that touch that time, whole and `joined`."""
    query = "SELECT since, until FROM nodes_watched WHERE until >= ? AND since <= ? AND backend = ?"
    return spans.joined(history.execute(query, [since, until, backend]))


def touching(
    history: sqlite3.Connection, since: int, until: int, is_wanted: Callable[[str], bool]
) -> list[Outage]:
    """Those that may have lasted into that time, of the nodes whose names are wanted."""
    history.create_function("is_wanted", 1, is_wanted)
    query = (
        f"SELECT {COLUMNS} FROM outages WHERE coalesce(ended_before, until, ?1) >= ?1"
        " AND min(coalesce(began_after, since), since) <= ?2 AND is_wanted(node)"
    )
    return list(map(Outage._make, history.execute(query, [since, until])))


def add(history: sqlite3.Connection, found: Iterable[Outage], poll_row: int | None) -> None:
    insert = f"INSERT INTO outages ({COLUMNS}, poll_row) VALUES ({PLACES}, ?)"
    history.executemany(insert, [(*outage, poll_row) for outage in found])


def replace(history: sqlite3.Connection, row: int, outage: Outage) -> None:
    history.execute(f"UPDATE outages SET ({COLUMNS}) = ({PLACES}) WHERE rowid = ?", [*outage, row])


def remove_before(history: sqlite3.Connection, cut: float) -> None:
    """What is gone reads as unwatched. Each backend's latest poll stays: open rows end there."""
    history.execute("DELETE FROM outages WHERE until < ?", [cut])
    latest = "SELECT max(rowid) FROM nodes_watched WHERE imports IS NULL GROUP BY backend"
    history.execute(f"DELETE FROM nodes_watched WHERE until < ? AND rowid NOT IN ({latest})", [cut])
    history.execute("UPDATE nodes_watched SET since = min(?1, until) WHERE since < ?1", [int(cut)])


def remove_oldest(history: sqlite3.Connection) -> bool:
    """For a history that is too large without any run. Returns whether there were some."""
    oldest = "SELECT until FROM outages WHERE until IS NOT NULL ORDER BY until LIMIT ?"
    [(last,)] = history.execute(f"SELECT max(until) FROM ({oldest})", [BATCH])
    if last is not None:
        with transaction(history):
            remove_before(history, last + 1)
    return last is not None
