"""From a node's attributes, as pbsnodes names them, to the model."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond.errors import excerpt
from jobmond.model import Node, NodeState, state_by_use
from jobmond.toolkit.fields import Problems
from jobmond.toolkit.numbers import parse_int
from jobmond_torque.slots import slots_in_use
from jobmond_torque.values import parse_size

_DOWN = {"down", "unresolvable", "stale"}
_CLOSED = {"offline", "maintenance"}
_TAKEN = {"job-exclusive", "job-busy", "resv-exclusive", "busy", "reserve"}
_OPEN = {"free", "job-sharing", "time-shared", "<various>"}  # the last: vnodes that differ
_ASLEEP = ("standby", "suspend", "sleep", "hibernate", "shutdown")


def to_node(attributes: Mapping[str, str]) -> Node:
    get = attributes.get
    name, state = get("name"), get("state")
    if not name or not state:
        raise ValueError(f"{excerpt(name or '')} is not a node with a name and a state")
    words = {word.strip() for word in state.lower().split(",")}
    if get("power_state", "").lower() in _ASLEEP:
        words.add("sleep")
    # The server's figures count. Those in `status` are the node's own, and disagree with them.
    cores = parse_int(get("np") or get("resources_available.ncpus"))
    used = parse_int(get("resources_assigned.ncpus"))
    problems = Problems()
    if used is None:
        used = problems.attempt(slots_in_use, get("jobs", ""))
    gpus = parse_int(get("gpus") or get("resources_available.ngpus") or "0")
    physical = re.search(r"\bphysmem=(\w+)", get("status", ""))
    return Node(
        name=name,
        state=_state(words, cores, used),
        cores=cores,
        cores_used=used,
        gpus=gpus,
        gpus_used=0 if gpus == 0 else parse_int(get("resources_assigned.ngpus")),
        memory_bytes=parse_size(physical[1] if physical else get("resources_available.mem")),
        memory_used_bytes=parse_size(get("resources_assigned.mem")),
        drained=bool(words & _CLOSED),
        reason=get("note") or get("comment"),
        problem=problems.text(),
    )


def _state(words: set[str], cores: int | None, used: int | None) -> NodeState:
    if "sleep" in words:
        return "powered_down"
    if words & _DOWN:
        return "down"
    if words & _CLOSED:
        return "offline"
    if words & _TAKEN:
        return "allocated"
    return state_by_use(cores, used) if words & _OPEN else "unknown"
