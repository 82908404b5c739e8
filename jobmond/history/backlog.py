"""The polls that wait to be written. They outlive a reload, and with a state folder a restart."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from jobmond.analysis.cluster import Capacity
from jobmond.history import rows, sightings
from jobmond.history.matching import reconcile
from jobmond.history.sightings import Changes, Sightings
from jobmond.model import HOLDING, Run
from jobmond.polling.collectors import Accounted

MAX_WAITING = 100_000  # ended runs and polls; a running job has one more copy beside those
MAX_NODE_CHANGES = 100_000  # beyond these, nodes count as unwatched until there is room


class Entry(NamedTuple):
    """What one poll adds to the history."""

    time: float
    longest_gap: float  # since the poll before, for that time to count as watched
    capacity: Capacity
    runs: Sequence[Run]
    is_whole: bool  # stored runs that it does not name are over
    waiting: Sequence[tuple[str, int | None]] = ()  # id and submission of jobs that have not ended
    lost: int = 0  # ended runs that were given up just before it
    accounted: Sequence[Accounted] = ()
    is_restored: bool = False  # so it may have been written already
    node_changes: Changes | None = None  # None if it has no nodes; the backlog sets these two
    nodes_before: Sightings | None = None


class Backlog:
    """One thread adds to it, and another writes from it."""

    def __init__(self) -> None:
        self.written_to = ""  # the history that is known to hold our polls
        self._entries: deque[Entry] = deque()
        self._nodes_before: Sightings = {}  # the first entry
        self._nodes_after: Sightings = {}  # the last entry
        self._lock = threading.Lock()

    def first(self) -> Entry | None:
        with self._lock:
            if not self._entries:
                return None
            return self._entries[0]._replace(nodes_before=self._nodes_before)

    def remove(self, written: Entry) -> None:
        with self._lock:
            if self._entries[0].time == written.time:  # `add` may have changed it, or dropped it
                self._pop()

    def add(self, entry: Entry, nodes: Sightings | None = None) -> bool:
        """Returns whether older polls had to be given up for it."""
        with self._lock:
            waiting = sum(len(older.node_changes or ()) for older in self._entries)
            if nodes and waiting < MAX_NODE_CHANGES:
                entry = entry._replace(node_changes=sightings.changes(self._nodes_after, nodes))
                self._nodes_after = nodes
            if self._entries:
                self._entries[-1], entry = _handed_on(self._entries[-1], entry)
            surplus = sum(1 + _ended(older) for older in self._entries) - MAX_WAITING
            self._entries.append(entry)
            if surplus > 0:
                self._give_up(surplus)
        return surplus > 0

    def ended_runs(self) -> int:
        with self._lock:
            return sum(map(_ended, self._entries))

    def lost_runs(self) -> int:
        """Those that the history has not been told of yet."""
        with self._lock:
            return sum(entry.lost for entry in self._entries)

    def save_state(self) -> Any:
        with self._lock:
            entries, nodes = list(self._entries), self._nodes_before
        polls = [
            entry._replace(runs=list(map(rows.from_run, entry.runs)), accounted=())._asdict()  # type: ignore[arg-type]
            for entry in entries
        ]
        return {"written_to": self.written_to, "polls": polls, "nodes": nodes if polls else {}}

    def restore_state(self, saved: Any) -> None:
        self._entries = deque(map(_restored, saved["polls"]))
        self.written_to = str(saved["written_to"])
        self._nodes_before = nodes = sightings.applied(
            {}, sightings.restored(saved.get("nodes", {}))
        )
        for entry in self._entries:
            nodes = sightings.applied(nodes, entry.node_changes)
        self._nodes_after = nodes

    def _pop(self) -> Entry:
        oldest = self._entries.popleft()
        self._nodes_before = sightings.applied(self._nodes_before, oldest.node_changes)
        return oldest

    def _give_up(self, surplus: int) -> None:
        lost = 0
        while surplus > 0:
            oldest = self._pop()
            surplus -= 1 + _ended(oldest)
            lost += oldest.lost + _ended(oldest)
        # The time before it is then unknown, and runs that ended in it are not left running.
        first = self._entries[0]
        self._entries[0] = first._replace(longest_gap=0, is_whole=True, lost=first.lost + lost)


def _ended(entry: Entry) -> int:
    return sum(run.state not in HOLDING for run in entry.runs)


def _handed_on(last: Entry, entry: Entry) -> tuple[Entry, Entry]:
    """Moves the copies of running jobs to the newer entry, so that each is kept only once."""
    news = {(run.id, run.start_time): run for run in entry.runs}
    staying, moved = [], []
    for run in last.runs:
        key = run.id, run.start_time
        if run.state in HOLDING and key in news:
            [news[key]] = reconcile([run, news[key]])
        elif run.state in HOLDING and not entry.is_whole:
            moved.append(run)
        else:
            staying.append(run)
    # Accounting is asked again for what was not stored.
    return last._replace(runs=staying, accounted=()), entry._replace(runs=[*moved, *news.values()])


def _restored(saved: dict[str, Any]) -> Entry:
    """A later release has more fields at a run's end, which an older state then lacks."""
    entry = Entry(**saved)
    return entry._replace(
        time=float(entry.time),
        capacity=Capacity(*entry.capacity),
        runs=[rows.to_run(Run(*values)) for values in saved["runs"]],
        is_restored=True,
        node_changes=entry.node_changes and sightings.restored(entry.node_changes),
    )
