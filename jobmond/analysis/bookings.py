"""Nodes that a reservation has now, and free cores that one or a waiting job will take later."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from jobmond.model import Fact, Job, Maintenance, Node, Reservation
from jobmond.toolkit import hostlist

HORIZON_SECONDS = 7 * 86400  # what lies further ahead is not looked at


def marked(
    nodes: Sequence[Node], queued: Sequence[Job], facts: Sequence[Fact], now: float
) -> list[Node]:
    """The nodes, with the first booking of each that has a free core."""
    plans = _first_starts((job.estimated_start, job.planned_hosts) for job in queued)
    reservations = _first_starts(
        (fact.start_time, fact.hosts)
        for fact in facts
        if isinstance(fact, Reservation) and now < (fact.start_time or 0) < now + HORIZON_SECONDS
    )

    def with_booking(node: Node) -> Node:
        planned, reserved = plans.get(node.name), reservations.get(node.name)
        if not (planned or reserved) or not node.cores_free:
            return node
        if node.booked_for and not planned:  # by a job whose start is unknown, and may be sooner
            return node
        if reserved and not (planned and planned < reserved):
            return node._replace(booked_for="reserved", free_until=reserved)
        if (planned or 0) <= now:  # it is overdue, and may start at any moment
            return node._replace(booked_for="planned")
        is_near = (planned or 0) < now + HORIZON_SECONDS
        return node._replace(booked_for="planned", free_until=planned) if is_near else node

    return list(map(with_booking, nodes)) if plans or reservations else list(nodes)


def with_maintenance(
    nodes: Sequence[Node], facts: Sequence[Fact], now: float, shows_names: bool
) -> list[Node]:
    """Those that a maintenance reservation has closed get its name and its times."""
    begun = [
        fact
        for fact in facts
        if isinstance(fact, Maintenance) and (fact.start_time or 0) <= now < (fact.end_time or 0)
    ]
    last_to_end: dict[str, Maintenance] = {}
    for fact in sorted(begun, key=lambda fact: fact.end_time or 0):
        last_to_end.update(dict.fromkeys(hostlist.readable(fact.hosts), fact))

    def within(node: Node, reservation: Maintenance) -> Node:
        if not node.drained:  # the reservation has been deleted since it was last asked for
            return node
        if node.reason == Maintenance.REASON and reservation.name and shows_names:
            node = node._replace(reason=f"{node.reason}: {reservation.name}")
        since = node.since or reservation.start_time
        return node._replace(since=since, maintenance_until=reservation.end_time)

    return [
        within(node, last_to_end[node.name]) if node.name in last_to_end else node for node in nodes
    ]


def free_until(node: Node, now: float) -> float:
    """Until when a new job could keep its free cores. A booking without a time may start now."""
    return node.free_until or (now if node.booked_for else math.inf)


def _first_starts(bookings: Iterable[tuple[int | None, str | None]]) -> dict[str, int]:
    """By host. A booking is its start, and a host list."""
    first: dict[str, int] = {}
    latest_first = sorted(((start, hosts) for start, hosts in bookings if start and hosts))[::-1]
    for start, hosts in latest_first:
        first.update(dict.fromkeys(hostlist.readable(hosts), start))
    return first
