"""Running totals for a job whose processes and cgroups come and go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from jobmond_node.procfs import Identity


class Entry(NamedTuple):
    parent: Identity | None
    total: int  # its own, and that of the ended children that it has waited for
    inherited: int  # the part that may have come from those children


def identity_from(saved: Any) -> Identity:
    pid, start_tick = saved
    return int(pid), int(start_tick)


class Ledger:
    """Adds up one counter over a job's processes, counting those that have ended exactly once.

    The kernel moves an ended child's count to the parent that waits for it. What no process of
    the job received (the child was an orphan, or nobody waited) is kept here, as last seen.
    """

    def __init__(self) -> None:
        self._entries: dict[Identity, Entry] = {}
        self._departed = 0

    def save(self) -> Any:
        return {"departed": self._departed, "entries": list(self._entries.items())}

    def restore(self, saved: Any) -> None:
        self._departed = int(saved["departed"])
        self._entries = {
            identity_from(process): Entry(
                identity_from(parent) if parent else None, int(total), int(inherited)
            )
            for process, (parent, total, inherited) in saved["entries"]
        }

    def update(self, readings: Mapping[Identity, Entry | None]) -> int | None:
        """The new total. A reading of None is a process that is there but could not be read."""
        entries = {
            identity: entry
            for identity, reading in readings.items()
            if (entry := reading or self._entries.get(identity))
        }
        owed: Counter[Identity | None] = Counter()
        for identity in self._entries.keys() - entries.keys():
            owed[self._heir(identity, entries)] += self._entries[identity].total
        for heir, amount in owed.items():
            received = entries[heir].inherited - self._entries[heir].inherited if heir else 0
            self._departed += max(amount - received, 0)
        self._entries = entries
        if not entries and not self._departed:
            return None
        return self._departed + sum(entry.total for entry in entries.values())

    def _heir(self, ended: Identity, living: Mapping[Identity, Entry]) -> Identity | None:
        """The nearest living ancestor, which may have received the ended process's count."""
        ancestor = self._entries[ended].parent
        for _ in self._entries:  # not `while`: a damaged state may hold a cycle
            if ancestor is None or ancestor not in self._entries:
                break
            if ancestor in living:
                return ancestor
            ancestor = self._entries[ancestor].parent
        return None


class Odometer:
    """Keeps a cgroup's counter rising: Slurm may remove the cgroup between a job's steps."""

    def __init__(self) -> None:
        self._banked = 0.0
        self._last: float | None = None
        self._inode: int | None = None

    def save(self) -> Any:
        return {"banked": self._banked, "last": self._last, "inode": self._inode}

    def restore(self, saved: Any) -> None:
        self._banked, self._inode = float(saved["banked"]), saved["inode"]
        self._last = None if saved["last"] is None else float(saved["last"])

    def update(self, reading: float | None, inode: int | None) -> float | None:
        if reading is not None:
            if self._last is not None and (reading < self._last or inode != self._inode):
                self._banked += self._last
            self._last, self._inode = reading, inode
        return None if self._last is None else self._banked + self._last
