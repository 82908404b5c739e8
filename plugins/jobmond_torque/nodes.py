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
    name, state_text = get("name"), get("state")
    if not name or not state_text:
        raise ValueError(f"{excerpt(name or '')} is not a node with a name and a state")
    words = {word.strip() for word in state_text.lower().split(",")}
    if get("power_state", "").lower() in _ASLEEP:
        words.add("sleep")
    # The server's figures count. Those in `status` are the node's own, and disagree with them.
    cores = parse_int(get("np") or get("resources_available.ncpus"))
    problems = Problems()
    assigned = parse_int(get("resources_assigned.ncpus"))
    if assigned is None:
        assigned = problems.attempt(slots_in_use, get("jobs", ""))
    used, memory_used = assigned, parse_size(get("resources_assigned.mem"))
    if "resv" in attributes:  # what a running reservation holds counts as assigned too
        used = _used_by_jobs(get("jobs", ""), assigned, problems)
    gpus = parse_int(get("gpus") or get("resources_available.ngpus") or "0")
    physical = re.search(r"\bphysmem=(\w+)", get("status", ""))
    gpus_used = 0 if gpus == 0 else _gpus_used(attributes, gpus)
    is_reserved = used != assigned
    if is_reserved:  # if these are unknown, they are added up from the jobs
        gpus_used, memory_used = (None, None) if used else (0, 0)
    withheld_for, cores_open = _withheld(words, is_reserved, (cores or 0) - (assigned or 0))
    if "<various>" in words:
        problems.add("its vnodes differ, so none of its cores count as free; use pbsnodes -av")
    state = _state(words, cores, used)
    return Node(
        name=name,
        state=state,
        cores=cores,
        cores_used=used,
        gpus=gpus,
        gpus_used=gpus_used,
        memory_bytes=parse_size(physical[1] if physical else get("resources_available.mem")),
        memory_used_bytes=memory_used,
        drained=bool(words & _CLOSED),
        reason=get("note") or get("comment"),
        problem=problems.text(),
        scheduler_state=state_text,
        withheld_for=withheld_for,
        cores_open=cores_open,
        queues=(attributes["queue"],) if get("queue") else (),
        since=_since(attributes, state, in_utc),
        is_out_by_plan="maintenance" in words and "offline" not in words,
    )


def _withheld(words: set[str], is_reserved: bool, unassigned: int) -> tuple[Withheld | None, int]:
    """Why a new job cannot have the node's unused cores, and how many of them it can have."""
    if "sleep" in words and words & (_DOWN | _CLOSED):
        return "closed", 0
    cause = next((cause for word, cause in _WITHHOLDING.items() if word in words), None)
    return ("reserved", max(unassigned, 0)) if is_reserved and not cause else (cause, 0)


def _since(attributes: Mapping[str, str], state: NodeState, in_utc: bool) -> int | None:
    """When it left service. Torque does not say, but shows a down node's last report."""
    if state not in ("down", "offline"):
        return None
    last_report = state == "down" and re.search(r"\brectime=(\d+)", attributes.get("status", ""))
    changed = attributes.get("last_state_change_time")
    return instant(changed or (last_report[1] if last_report else None), in_utc)


def _used_by_jobs(jobs: str, assigned: int | None, problems: Problems) -> int | None:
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
