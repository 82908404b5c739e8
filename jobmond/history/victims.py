"""Finds the runs that nodes' failures ended, and the outage that is to blame for each."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jobmond.history.outages import Outage
from jobmond.history.rows import columns, to_run
from jobmond.model import FAILED_NODE
from jobmond.toolkit import runs

LEEWAY = 60  # seconds between a run's end and an outage, which two sources have timed
TOGETHER = 2  # seconds within which two nodes have failed at once


class Victim(NamedTuple):
    backend: str
    id: str
    start_time: int | None
    end_time: int
    hosts: Sequence[str]  # only the one that failed, if the scheduler names it
    is_watched: bool  # so its end may be only the last poll that saw it run


def in_period(history: sqlite3.Connection, since: int, until: int) -> Iterator[Victim]:
    """By their ends. Accounting may tell of them long after the poll, so none is noted then."""
    query = (
        f"SELECT backend, {columns(history)} FROM runs"
        " WHERE outcome = 'node_failure' AND end_time BETWEEN ? AND ? ORDER BY end_time"
    )
    for backend, *values in history.execute(query, [since, until]):
        run = to_run(values)
        hosts = runs.to_job(run).hosts
        if (named := (run.reason or "").removeprefix(FAILED_NODE)) in hosts:
            hosts = (named,)
        yield Victim(backend, run.id, run.start_time, run.end_time or 0, hosts, run.is_watched)


def short_name(host: str) -> str:
    """Accounting may give a host's domain where the list of nodes does not."""
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0]


def is_same_host(first: str, second: str) -> bool:
    """`n1` may be `n1.east`, but that is not `n1.west`."""
    return first == second or first.startswith(f"{second}.") or second.startswith(f"{first}.")


def to_blame(victim: Victim, by_host: Mapping[str, Iterable[Outage]]) -> list[Outage]:
    """Of the outages of its hosts, the nearest to its end; several if hosts failed together.

    `by_host` has them by short name, each with an end.
    """
    suspects = [
        outage
        for host in victim.hosts
        for outage in by_host.get(short_name(host), ())
        if is_same_host(host, outage.node) and _may_have_killed(outage, victim)
    ]
    # A drain kills nothing, though what killed the job may also have drained its node.
    suspects = [outage for outage in suspects if outage.state == "down"] or suspects
    suspects.sort(key=lambda outage: (_distance(victim, outage), -outage.since))
    by_node: dict[str, Outage] = {}
    for outage in suspects:
        if _distance(victim, outage) <= _distance(victim, suspects[0]) + TOGETHER:
            by_node.setdefault(outage.node, outage)
    return list(by_node.values())


def _beginning(outage: Outage) -> int:
    """A stamp that cannot say since when it was down still says since when it was out."""
    if outage.is_since_known or not outage.stamp:
        return outage.since
    return min(outage.since, outage.stamp)


def _may_have_killed(outage: Outage, victim: Victim) -> bool:
    end, until = victim.end_time, outage.until or outage.since
    earliest = max(_beginning(outage), outage.began_after or 0) - LEEWAY
    if outage.is_since_known and outage.began_after is not None:
        is_last_sight = victim.is_watched and abs(end - outage.began_after) <= TOGETHER
        is_timed_by_poll = abs(outage.since - (outage.stamp or 0)) > LEEWAY
        if is_last_sight or is_timed_by_poll:
            earliest = min(earliest, outage.began_after - TOGETHER)
    is_drain = outage.state == "offline" and not outage.is_folded
    latest = (outage.since if is_drain else outage.ended_before or until) + LEEWAY
    return earliest <= end <= latest and (victim.start_time or 0) <= until


def _distance(victim: Victim, outage: Outage) -> int:
    """An outage that gave way to another in the run's last second comes after that one."""
    end = victim.end_time
    return max(_beginning(outage) - end, end - (outage.until or outage.since) + 1, 0)
