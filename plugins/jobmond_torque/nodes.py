"""From a node's attributes, as pbsnodes names them, to the model."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond.errors import excerpt
from jobmond.model import Node, NodeState, Withheld, state_by_use
from jobmond.toolkit.fields import Problems
from jobmond.toolkit.numbers import parse_int
from jobmond_torque.slots import slots_in_use
from jobmond_torque.values import instant, parse_size

_DOWN = {"down", "unresolvable", "stale"}
_CLOSED = {"offline", "maintenance"}
_TAKEN = {"job-exclusive", "job-busy", "busy"}
_OPEN = {"free", "job-sharing", "time-shared"}
_WITHHOLDING: dict[str, Withheld] = {
    "resv-exclusive": "reserved",
    "reserve": "reserved",
    "job-exclusive": "exclusive",
    "provisioning": "rebooting",
    "wait-provisioning": "rebooting",
    "initializing": "rebooting",
    "busy": "closed",  # by its load
    "<various>": "closed",
}
_ASLEEP = ("standby", "suspend", "sleep", "hibernate", "shutdown")


def to_node(attributes: Mapping[str, str], in_utc: bool = True) -> Node:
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
    assigned, memory_used = used, parse_size(get("resources_assigned.mem"))
    if "resv" in attributes:  # what a running reservation holds counts as assigned too
        used = _used_by_jobs(attributes, assigned, problems)
    gpus = parse_int(get("gpus") or get("resources_available.ngpus") or "0")
    physical = re.search(r"\bphysmem=(\w+)", get("status", ""))
    gpus_used = 0 if gpus == 0 else _gpus_used(attributes, gpus)
    withheld_for = next((cause for word, cause in _WITHHOLDING.items() if word in words), None)
    cores_open = 0
    if used != assigned:
        gpus_used, memory_used = (None, None) if used else (0, 0)  # the jobs' own sums then serve
        if not withheld_for:
            withheld_for, cores_open = "reserved", max((cores or 0) - (assigned or 0), 0)
    if "sleep" in words and words & (_DOWN | _CLOSED):
        withheld_for, cores_open = "closed", 0
    if "<various>" in words:
        problems.add("its vnodes differ, so none of its cores count as free; use pbsnodes -av")
    ours = _state(words, cores, used)
    return Node(
        name=name,
        state=ours,
        cores=cores,
        cores_used=used,
        gpus=gpus,
        gpus_used=gpus_used,
        memory_bytes=parse_size(physical[1] if physical else get("resources_available.mem")),
        memory_used_bytes=memory_used,
        drained=bool(words & _CLOSED),
        reason=get("note") or get("comment"),
        problem=problems.text(),
        scheduler_state=state,
        withheld_for=withheld_for,
        cores_open=cores_open,
        queues=(attributes["queue"],) if get("queue") else (),
        since=_since(attributes, ours, in_utc),
    )


def _since(attributes: Mapping[str, str], state: NodeState, in_utc: bool) -> int | None:
    """Torque keeps no such time. But a node that is down still shows that of its last report."""
    if state not in ("down", "offline"):
        return None
    last_report = state == "down" and re.search(r"\brectime=(\d+)", attributes.get("status", ""))
    changed = attributes.get("last_state_change_time")
    return instant(changed or (last_report[1] if last_report else None), in_utc)


def _used_by_jobs(
    attributes: Mapping[str, str], assigned: int | None, problems: Problems
) -> int | None:
    jobs = attributes.get("jobs", "")
    if jobs and "/" not in jobs:  # JSON names the jobs, but not their slots
        return assigned
    slots = problems.attempt(slots_in_use, jobs)
    return assigned if slots is None or assigned is None else min(slots, assigned)


def _gpus_used(attributes: Mapping[str, str], gpus: int | None) -> int | None:
    """Torque tells only through the state of each GPU, which a node's mom may not report."""
    states = re.findall(r"\bgpu_state=(\w+)", attributes.get("gpu_status", ""))
    if len(states) == gpus and set(states) <= {"Unallocated", "Shared", "Exclusive"}:
        return len(states) - states.count("Unallocated")
    return parse_int(attributes.get("resources_assigned.ngpus"))


def _state(words: set[str], cores: int | None, used: int | None) -> NodeState:
    if "sleep" in words:
        return "powered_down"
    if words & _DOWN:
        return "down"
    if words & _CLOSED:
        return "offline"
    if words & _TAKEN:
        return "allocated"
    is_known = words & _OPEN or words & _WITHHOLDING.keys()
    return state_by_use(cores, used) if is_known else "unknown"
