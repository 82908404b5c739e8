"""Nodes: their states and slots from bhosts, and their processors and memory from lshosts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Callable

from jobmond.backend import Answer
from jobmond.errors import excerpt
from jobmond.model import Node, NodeState, Snapshot, Withheld, state_by_use
from jobmond.toolkit.listing import add_nodes
from jobmond.toolkit.numbers import parse_int
from jobmond_lsf import values
from jobmond_lsf.listing import HOSTS, LOST, SIZES, Raw, checked, records

_OUT_OF_SERVICE: dict[str, NodeState] = {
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


def add(snapshot: Snapshot, answers: Sequence[Answer], unit: str | None) -> None:
    """Adds the hosts of bhosts, or without that those of lshosts."""
    machines = Snapshot()
    for answer in answers:
        if answer.kind == SIZES:
            _add_listed(machines, answer, lambda raw: _of_lshosts(raw, unit))
    by_name = {node.name: node for node in machines.nodes or ()}
    # Only one of the two commands may print the domain.
    by_name = {name.partition(".")[0]: node for name, node in by_name.items()} | by_name
    for answer in answers:
        if answer.kind == HOSTS:
            _add_listed(snapshot, answer, lambda raw: _of_bhosts(raw, by_name))
    if snapshot.nodes is None:
        snapshot.nodes = machines.nodes
    else:  # a management host is given no slots
        snapshot.nodes = [node for node in snapshot.nodes if node.cores != 0 or node.cores_used]
    snapshot.skipped += machines.skipped
    snapshot.problems += machines.problems


def _add_listed(snapshot: Snapshot, answer: Answer, parse: Callable[[Raw], Node]) -> None:
    """Without -w, names are cut to the column's width, so several hosts may seem to be one."""
    listed = list(records(answer))
    names = Counter(raw.get("HOST_NAME", "") for raw in listed if isinstance(raw, dict))
    shared = {name for name, count in names.items() if name and count > 1}
    add_nodes(snapshot, listed, parse)
    snapshot.nodes = [
        Node(node.name, "unknown") if node.name in shared else node
        for node in snapshot.nodes or ()
        if node.name != LOST
    ]
    if shared:
        hosts = sum(names[name] for name in shared)
        snapshot.problems.append(
            f"{hosts:,} hosts of {answer.kind} share a name, such as {excerpt(min(shared))}, so "
            f"their figures are unknown; if names are cut short, save '{answer.kind} -w'"
        )


def _of_lshosts(raw: Raw, unit: str | None) -> Node:
    record = checked(raw, "HOST_NAME")
    memory = values.size(record.get("MAXMEM"), unit)
    return Node(record["HOST_NAME"], "unknown", parse_int(record.get("NCPUS")), memory_bytes=memory)


def _of_bhosts(raw: Raw, machines: Mapping[str, Node]) -> Node:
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
        _OUT_OF_SERVICE.get(status) or (state_by_use(cores, used) if is_known else "unknown"),
        cores,
        used,
        gpus=parse_int(get("NGPUS")),
        gpus_used=parse_int(get("NGPUS_ALLOC")),
        memory_bytes=machine.memory_bytes,
        drained=_OUT_OF_SERVICE.get(status) == "offline",
        scheduler_state=get("STATUS"),
    )
    if status in _OUT_OF_SERVICE:
        return node._replace(reason=get("COMMENTS") or get("STATUS"))
    if status in ("ok", "closed_full") and reserved:  # for a job that waits
        free = max((cores or 0) - (taken or 0), 0)
        return node._replace(withheld_for="planned", cores_open=free)
    return node._replace(withheld_for=_WITHHELD.get(status, "closed") if is_known else None)
