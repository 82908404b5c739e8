"""How large and long a new job could start now, in each queue.

The new job is taken to have the lowest priority, so it has to end before any waiting job needs its
nodes. Where the scheduler has not said when that is, nothing is promised.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from jobmond.analysis import cluster
from jobmond.analysis.bookings import HORIZON_SECONDS, free_until
from jobmond.analysis.shortage import wants_only_a_licence
from jobmond.model import Job, Node, QueueRules

GIB = 1 << 30
# Backfill plans by the minute, and it takes a moment to read this and to submit.
MARGIN_SECONDS = 300


class Opening(NamedTuple):
    """A request that would start. Its cores, memory and GPUs are those on each of its nodes."""

    queue: str
    nodes: int
    cores: int
    memory_bytes: int
    gpus: int
    seconds: int

    def holds(self, other: Opening) -> bool:
        return all(ours >= theirs for ours, theirs in zip(self[1:], other[1:]))


class _Room(NamedTuple):
    """What is free on one node."""

    cores: int
    memory_bytes: int
    gpus: int
    seconds: int


def of(nodes: Sequence[Node], queued: Sequence[Job], now: float) -> list[Opening]:
    with_rules = (node for node in nodes if node.queue_rules)
    free = [node for node in with_rules if node.cores_free and node.state != "powered_down"]
    wanted_from = _first_claims(queued, now) if free else {}
    rooms: dict[QueueRules, list[_Room]] = {}
    for node in free:
        claims = [wanted_from[name] for name in node.queues if name in wanted_from]
        until = min([free_until(node, now), *claims])
        for rules in node.queue_rules:
            if room := _room(node, rules, until - now):
                rooms.setdefault(rules, []).append(room)
    return [
        opening
        for rules in sorted(rooms, key=lambda rules: rules.queue)
        for opening in _best(rules, rooms[rules])
    ]


def _first_claims(queued: Sequence[Job], now: float) -> dict[str, float]:
    """By queue, when a waiting job may first take nodes of it that are not known to be planned."""

    def is_planned_whole(job: Job) -> bool:
        # The scheduler plans each task, and in each queue, but tells of only one of those plans.
        has_one_plan = job.count == 1 and len(job.queues) == 1
        return job.planned_hosts == "" or bool(
            has_one_plan and job.planned_hosts and job.estimated_start
        )

    unplanned = [
        job
        for job in cluster.competing(queued)
        if not (is_planned_whole(job) or wants_only_a_licence(job))
    ]
    return {
        queue: min([job.estimated_start or now for job in jobs])
        for queue, jobs in cluster.by_queue(unplanned).items()
    }


def _room(node: Node, rules: QueueRules, free_seconds: float) -> _Room | None:
    if not rules.is_open or (node.cores_used and rules.takes_whole_nodes):
        return None
    seconds = int(min(free_seconds - MARGIN_SECONDS, HORIZON_SECONDS)) // 300 * 300
    cores = node.cores_free or 0
    if rules.most_cores is not None:
        # The queue's share of the node is not known, so all that is in use counts against it.
        cores = min(cores, rules.most_cores - (node.cores_used or 0))
    memory = (node.memory_free_bytes or 0) // GIB * GIB
    seconds = min(seconds, rules.most_seconds or seconds)
    return (
        _Room(cores, memory, node.gpus_free or 0, seconds)
        if min(cores, memory, seconds) > 0
        else None
    )


def _best(rules: QueueRules, rooms: Sequence[_Room]) -> Iterator[Opening]:
    """The most cores, the most GPUs, the longest time, and the fullest node, each only once."""
    longest, widest = max(room.seconds for room in rooms), max(room.cores for room in rooms)
    candidates = [
        _largest(rules, rooms, lambda room: room.cores),
        _largest(rules, [room for room in rooms if room.gpus], lambda room: room.gpus),
        _largest(
            rules, [room for room in rooms if room.seconds == longest], lambda room: room.cores
        ),
        _largest(rules, [room for room in rooms if room.cores == widest], lambda room: room.cores),
    ]
    found = list(dict.fromkeys(filter(None, candidates)))
    for opening in found:
        if not any(other != opening and other.holds(opening) for other in found):
            yield opening


def _largest(
    rules: QueueRules, rooms: Sequence[_Room], size_of: Callable[[_Room], int]
) -> Opening | None:
    """With as much of that size as can be had, if it is the same on each node."""
    ranked = sorted(rooms, key=lambda room: (size_of(room), room.seconds, room), reverse=True)
    counts = range(max(rules.least_nodes, 1), min(len(ranked), rules.most_nodes or len(ranked)) + 1)
    count = max(counts, key=lambda count: count * size_of(ranked[count - 1]), default=0)
    return Opening(rules.queue, count, *map(min, zip(*ranked[:count]))) if count else None
