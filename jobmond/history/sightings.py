"""What a poll saw of each node, and how that differs from the poll before."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Optional

from jobmond.analysis.cluster import OUT_OF_SERVICE
from jobmond.history.store import LATEST_TIME
from jobmond.model import HOLDING, Job, Maintenance, Node

MAX_REASON = 500  # characters
MAX_JOBS = 200  # that are noted for one outage


class Sighting(NamedTuple):
    state: str  # "down", "offline" or "up"
    reason: str | None = None
    stamp: int | None = None  # the scheduler's time for it
    is_drained: bool = False
    jobs: tuple[str, ...] = ()  # those that hold it though it is down


UP = Sighting("up")  # which a node that saves power is too
Sightings = Mapping[str, Sighting]  # by name; a node whose state is unknown is not among them
Changes = Mapping[str, Optional[Sighting]]  # None for a node that is no longer seen


def of(nodes: Sequence[Node], jobs: Sequence[Job]) -> Sightings:
    found = {node.name: UP for node in nodes if node.state != "unknown"}
    out = [node for node in nodes if node.state in OUT_OF_SERVICE and not node.is_saving_power]
    held = _jobs_on({node.name for node in out if node.state == "down"}, jobs)
    for node in map(_without_reservation, out):
        reason = storable(node.reason[:MAX_REASON]) if node.reason else None
        stamp = node.since if 0 < (node.since or 0) < LATEST_TIME else None
        ids = tuple(map(storable, held.get(node.name, ())[:MAX_JOBS]))
        found[node.name] = Sighting(node.state, reason, stamp, node.drained, ids)
    if not "".join(found).isprintable():
        return {storable(name): sighting for name, sighting in found.items()}
    return found


def changes(before: Sightings, after: Sightings) -> Changes:
    gone = dict.fromkeys(before.keys() - after.keys())
    return {**gone, **{name: seen for name, seen in after.items() if before.get(name) != seen}}


def applied(before: Sightings, news: Changes | None) -> Sightings:
    if not news:
        return before
    return {name: seen for name, seen in {**before, **news}.items() if seen}


def restored(saved: Mapping[str, Any]) -> Changes:
    """From their JSON."""
    return {
        name: values and Sighting(*values[:-1])._replace(jobs=tuple(values[-1]))
        for name, values in saved.items()
    }


def _without_reservation(node: Node) -> Node:
    """Its name and start come from a collector, so their late arrival would split the outage."""
    is_reserved = node.state == "offline" and node.is_out_by_plan and node.maintenance_until
    if is_reserved and (node.reason or "").startswith(Maintenance.REASON):
        return node._replace(reason=Maintenance.REASON, since=None)
    return node


def _jobs_on(hosts: set[str], jobs: Sequence[Job]) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for job in jobs if hosts else ():
        if job.state in HOLDING and not job.is_ending and not hosts.isdisjoint(job.hosts):
            for host in hosts.intersection(job.hosts):
                held.setdefault(host, []).append(job.id)
    return held


def storable(text: str) -> str:
    return text.replace("\0", "?").encode(errors="replace").decode()
