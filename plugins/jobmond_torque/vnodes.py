"""PBS Pro may divide a host into vnodes. A node is a host, so they are put together again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from jobmond.model import Node, Snapshot, state_by_use
from jobmond.toolkit.listing import add_nodes
from jobmond.toolkit.numbers import column_sums
from jobmond_torque.nodes import to_node

_OUT_OF_SERVICE = ("down", "offline", "unknown")
_SIZES = ("cores", "cores_used", "gpus", "gpus_used", "memory_bytes", "memory_used_bytes")


def add_hosts(snapshot: Snapshot, records: Sequence[Mapping[str, str]], in_utc: bool) -> None:
    earlier, snapshot.nodes = snapshot.nodes or [], []
    coreless = {job.id for job in snapshot.jobs or () if job.cores == 0}
    add_nodes(snapshot, records, lambda record: to_node(_without(coreless, record), in_utc))
    host_of = {record.get("name"): record.get("resources_available.host") for record in records}
    hosts: dict[str, list[Node]] = {}
    for vnode in snapshot.nodes:
        hosts.setdefault(host_of[vnode.name] or vnode.name, []).append(vnode)
    nodes = [_host(name, vnodes) for name, vnodes in hosts.items()]
    snapshot.nodes = list({node.name: node for node in (*earlier, *nodes)}.values())


def _without(job_ids: set[str], record: Mapping[str, str]) -> Mapping[str, str]:
    """Drops these jobs from a vnode's `jobs`, where even a job without a core has a slot."""
    if not job_ids or "jobs" not in record:
        return record
    slots = record["jobs"].split(", ")
    kept = [slot for slot in slots if re.split("[./]", slot)[0] not in job_ids]
    return {**record, "jobs": ", ".join(kept)}


def _host(name: str, vnodes: list[Node]) -> Node:
    if len(vnodes) == 1:
        return vnodes[0]
    # The vnode that has the host's own name is usually empty, and its state says nothing.
    parts = [vnode for vnode in vnodes if vnode.cores] or vnodes
    sizes = column_sums([[getattr(part, size) for size in _SIZES] for part in parts])
    host = Node(
        name,
        parts[0].state,
        drained=all(part.drained for part in parts),
        is_out_by_plan=all(part.is_out_by_plan for part in parts),
        reason=_joined(vnode.reason for vnode in vnodes),
        problem=_joined(vnode.problem for vnode in vnodes),
        scheduler_state=_joined(part.scheduler_state for part in parts),
        # A host that is split between queues cannot be counted for either.
        queues=parts[0].queues if len({part.queues for part in parts}) == 1 else (),
    )._replace(**dict(zip(_SIZES, sizes)))  # type: ignore[arg-type]
    working = [part for part in parts if part.state not in _OUT_OF_SERVICE]
    if not working:
        return host._replace(since=max(part.since or 0 for part in parts) or None)
    if len({part.state for part in working}) > 1 or len(working) < len(parts):
        host = host._replace(state=state_by_use(host.cores, host.cores_used))
    free = sum(part.cores_free or 0 for part in working)
    if free == (host.cores or 0) - (host.cores_used or 0):
        return host
    cause = next((part.withheld_for for part in working if part.withheld_for), None)
    return host._replace(withheld_for=cause or "closed", cores_open=free)


def _joined(texts: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None
