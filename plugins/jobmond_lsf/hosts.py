"""Nodes: their states and slots from bhosts, and their processors and memory from lshosts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from jobmond.model import Node, NodeState, Withheld, state_by_use
from jobmond.toolkit.numbers import parse_int
from jobmond_lsf import values
from jobmond_lsf.listing import Raw, checked

_OUT: dict[str, NodeState] = {
    "unavail": "down",
    "unreach": "down",
    "closed_lim": "down",
    "closed_adm": "offline",
    "closed_lock": "offline",
    "closed_rc": "powered_down",  # given back to a cloud
}
# A host that is closed in these ways is in service. It is merely full, or busy, or after hours.
_WITHHELD: dict[str, Withheld | None] = {
    "ok": None,
    "closed_full": None,
    "closed_excl": "exclusive",
    "closed_cu_excl": "exclusive",
}


def of_lshosts(raw: Raw, unit: str | None) -> Node:
    record = checked(raw, "HOST_NAME")
    memory = values.size(record.get("MAXMEM"), unit)
    return Node(record["HOST_NAME"], "unknown", parse_int(record.get("NCPUS")), memory_bytes=memory)


def by_name(machines: Iterable[Node]) -> dict[str, Node]:
    """Also without the domain, which only one of the two commands may print."""
    named = {one.name: one for one in machines}
    return {**{name.partition(".")[0]: one for name, one in named.items()}, **named}


def of_bhosts(raw: Raw, machines: Mapping[str, Node]) -> Node:
    record = checked(raw, "HOST_NAME")
    get, name = record.get, record["HOST_NAME"]
    machine = machines.get(name) or machines.get(name.partition(".")[0]) or Node(name, "unknown")
    cores = parse_int(get("MAX")) if "MAX" in record else machine.cores  # `-` is no limit
    taken, reserved = parse_int(get("NJOBS")), parse_int(get("RSV")) or 0
    used = None if taken is None else max(taken - reserved, 0)
    if used and cores and used > cores:  # jobs that were preempted have lent their slots
        suspended = sum(parse_int(get(key)) or 0 for key in ("SSUSP", "USUSP"))
        used = max(used - suspended, cores)
    status = get("STATUS", "").lower()
    is_known = status == "ok" or status.startswith("closed")
    node = Node(
        name,
        _OUT.get(status) or (state_by_use(cores, used) if is_known else "unknown"),
        cores,
        used,
        gpus=parse_int(get("NGPUS")),
        gpus_used=parse_int(get("NGPUS_ALLOC")),
        memory_bytes=machine.memory_bytes,
        drained=_OUT.get(status) == "offline",
        scheduler_state=get("STATUS"),
    )
    if status in _OUT:
        return node._replace(reason=get("COMMENTS") or get("STATUS"))
    if status in ("ok", "closed_full") and reserved:  # for a job that waits
        free = max((cores or 0) - (taken or 0), 0)
        return node._replace(withheld_for="planned", cores_open=free)
    return node._replace(withheld_for=_WITHHELD.get(status, "closed") if is_known else None)
