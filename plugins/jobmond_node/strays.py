"""Strays whose environment names a job: what an ended job left, or what one started through ssh.

The node cannot tell which, or if the name is true. The head node can, by the job's hosts and owner.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from jobmond_node.ledger import Entry, Ledger
from jobmond_node.membership import Census, JobKey, Member
from jobmond_node.procfs import TICKS_PER_SECOND

MAX_LISTED = 12  # as many as fit one metric
MAX_PER_USER = 4  # so that one user cannot push out the others
REMEMBER_SECONDS = 24 * 3600
WORTH_REMEMBERING = 5  # CPU seconds


class StrayJob(NamedTuple):
    job: JobKey
    uid: int | None
    processes: int
    cpu_seconds: int


class StrayJobs:
    """Also remembers those whose processes have ended, since their job may still run."""

    def __init__(self) -> None:
        self._ledgers: dict[tuple[JobKey, int | None], tuple[Ledger, float]] = {}  # and last seen

    def update(self, census: Census, now: float) -> list[StrayJob]:
        """Jobs that still have processes come first, and then those with the most CPU time."""
        for claim in census.claimed:
            self._ledgers[claim] = self._ledgers.get(claim, (Ledger(), now))[0], now
        strays = []
        for claim, (ledger, last_seen) in self._ledgers.items():
            members = census.claimed.get(claim, [])
            seconds = (ledger.update(_entries(members)) or 0) // TICKS_PER_SECOND
            living = sum(not member.stat.has_ended for member in members)
            if living or (seconds >= WORTH_REMEMBERING and now - last_seen < REMEMBER_SECONDS):
                strays.append(StrayJob(*claim, living, seconds))
        kept: list[StrayJob] = []
        per_user: Counter[int | None] = Counter()
        for stray in sorted(strays, key=lambda stray: (not stray.processes, -stray.cpu_seconds)):
            per_user[stray.uid] += 1
            if per_user[stray.uid] <= MAX_PER_USER and len(kept) < MAX_LISTED:
                kept.append(stray)
        self._ledgers = {(job, uid): self._ledgers[job, uid] for job, uid, _, _ in kept}
        return kept


def _entries(members: list[Member]) -> dict[tuple[int, int], Entry]:
    identities = {member.stat.pid: member.stat.identity for member in members}
    entries = {}
    for stat in (member.stat for member in members):
        ticks = stat.own_ticks + stat.children_ticks
        entries[stat.identity] = Entry(identities.get(stat.parent), ticks, stat.children_ticks)
    return entries
