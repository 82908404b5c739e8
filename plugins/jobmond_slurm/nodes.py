"""From a node's fields, under sinfo's names, to the model."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond.errors import excerpt
from jobmond.model import GpuType, Maintenance, Node, NodeState, QueueRules, Withheld, state_by_use
from jobmond.toolkit.cache import cached
from jobmond.toolkit.fields import Problems
from jobmond.toolkit.numbers import parse_int
from jobmond_slurm import clock, resources

_CPUS = re.compile(r"(\d+)/\d+/\d+/(\d+)", re.A)  # allocated, idle, other, total
_RULES = ("PartitionName", "Available", "Root", "Time", "Size", "MaxCPUsPerNode", "OverSubscribe")
_MAINTENANCE = {"MAINT", "MAINTENANCE"}
_CLOSED = {"DRAIN", "DRAINING", "DRAINED", "FAIL", "INVALID_REG", *_MAINTENANCE}
_ASLEEP = {"POWERED_DOWN", "POWERING_DOWN", "POWER"}
_WAKING = {"POWERING_UP", "POWER_UP", "REBOOT_ISSUED"}
_IN_SERVICE = {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "RESERVED", "PLANNED"}
_WITHHOLDING: dict[str, Withheld] = {
    "RESERVED": "reserved",
    "REBOOT_REQUESTED": "rebooting",
    "REBOOT_ISSUED": "rebooting",
    "REBOOT": "rebooting",
    "BLOCKED": "exclusive",  # by a job that has the node's switch or block to itself
    "POWERING_DOWN": "closed",
    "PERFCTRS": "closed",
}
_SUFFIXES = {
    "*": "NOT_RESPONDING",
    "~": "POWERED_DOWN",
    "%": "POWERING_DOWN",
    "#": "POWERING_UP",
    "$": "MAINTENANCE",
    "@": "REBOOT_REQUESTED",
    "^": "REBOOT_ISSUED",
    "-": "PLANNED",
}


def to_node(fields: Mapping[str, str]) -> Node:
    name, cpus = fields["NodeList"], _CPUS.fullmatch(fields["CPUsState"])
    if not name or not cpus:
        raise ValueError(f"{excerpt(name)} with CPUs {excerpt(fields['CPUsState'])} is not a node")
    used, cores = parse_int(cpus[1]), parse_int(cpus[2])
    text = fields["StateComplete"].upper()
    words = set(re.findall(r"[A-Z_]+", text))
    words.update(word for suffix, word in _SUFFIXES.items() if suffix in text)
    problems = Problems()
    gpus = gpus_used = problems.attempt(_count_gpus, fields["Gres"])
    if gpus:
        gres_used = fields.get("GresUsed")
        gpus_used = None if gres_used is None else problems.attempt(_count_gpus, gres_used)
    reason = fields.get("Reason", "none")
    reason = "" if reason in ("none", *resources.EMPTY) else reason
    state = _state(words, cores, used)
    is_saving_power = state == "offline" and _drains_to_power_down(words, reason)
    queues = fields.get("PartitionName") or fields.get("Partition", "").removesuffix("*")
    features = fields.get("Features", "")
    rules = "\0".join(fields.get(name, "") for name in _RULES) if "Available" in fields else ""
    node = Node(
        name=name,
        state=state,
        cores=cores,
        cores_used=used,
        gpus=gpus,
        gpus_used=gpus_used,
        memory_bytes=resources.parse_size(fields["Memory"]),
        memory_used_bytes=resources.parse_size(fields["AllocMem"]),
        drained=bool(words & _CLOSED),
        reason=reason or _unstated_reason(words, state),
        problem=problems.text(),
        scheduler_state=fields["StateComplete"] or None,
        withheld_for=next((cause for word, cause in _WITHHOLDING.items() if word in words), None),
        queues=() if queues in resources.EMPTY else tuple(queues.split(",")),
        gpu_types=_gpu_types(fields, gpus_used) if gpus else (),
        since=clock.instant(fields.get("Timestamp", "")) if state in ("down", "offline") else None,
        booked_for="planned" if "PLANNED" in words else None,
        features=() if features in resources.EMPTY else tuple(features.split(",")),
        queue_rules=_rules(rules) if rules and not words & _WAKING else (),
        is_out_by_plan=state in ("down", "offline") and _is_planned(words, reason),
        is_saving_power=is_saving_power,
    )
    # A node is ALLOCATED once all but the cores that it keeps for the system are taken.
    usable = used if node.state == "allocated" else parse_int(fields.get("CPUEfctv"))
    return with_usable_cores(node, usable)


def with_usable_cores(node: Node, usable: int | None) -> Node:
    """`usable` leaves out the specialised cores, which sinfo counts as idle."""
    if node.withheld_for or usable is None or usable >= (node.cores or 0):
        return node
    cores_open = max(usable - (node.cores_used or 0), 0)
    return node._replace(withheld_for="specialised", cores_open=cores_open)


def merged(earlier: Node, later: Node) -> Node:
    """sinfo has a row for each partition of a node."""
    return later._replace(
        queues=tuple(sorted({*earlier.queues, *later.queues})),
        queue_rules=tuple(dict.fromkeys(earlier.queue_rules + later.queue_rules)),
    )


@cached
def _rules(text: str) -> tuple[QueueRules, ...]:
    """From a partition's fields, joined. A job's size in nodes is as `1-infinite`, `2-8` or `4`."""
    names, available, root_only, time_limit, size, most_cores, sharing = text.split("\0")
    least, _, most = size.partition("-")
    rules = QueueRules(
        "",
        is_open=available == "up" and root_only == "no",
        most_seconds=clock.seconds(time_limit),
        least_nodes=resources.parse_count(least) or 1,
        most_nodes=resources.parse_count(most or least),
        most_cores=parse_int(most_cores),
        takes_whole_nodes=sharing == "EXCLUSIVE",
    )
    return tuple(rules._replace(queue=name) for name in names.split(","))


def _gpu_types(fields: Mapping[str, str], all_used: int | None) -> tuple[GpuType, ...]:
    totals = resources.gpus(fields["Gres"]).by_type
    used = dict(resources.gpus(fields["GresUsed"]).by_type) if all_used else {}
    if len(totals) == 1 and totals[0][1] == _count_gpus(fields["Gres"]):
        return (GpuType(*totals[0], all_used),)
    if_unlisted = 0 if used or all_used == 0 else None
    return tuple(GpuType(name, total, used.get(name, if_unlisted)) for name, total in totals)


def _is_planned(words: set[str], reason: str) -> bool:
    """`scontrol reboot ASAP` and `State=POWER_DOWN_ASAP` drain a node too, until it is empty."""
    if "REBOOT_ISSUED" in words or "POWER_DOWN" in words or reason.startswith("Reboot ASAP"):
        return True
    is_only_reserved = bool(words & _MAINTENANCE) and words & _CLOSED <= _MAINTENANCE
    return is_only_reserved or _drains_to_power_down(words, reason)


def _drains_to_power_down(words: set[str], reason: str) -> bool:
    """A node that was drained for something else keeps that reason."""
    is_due = bool(words & {"POWER_DOWN", "POWERING_DOWN"})
    return is_due and reason in ("", "POWER_DOWN_ASAP") and not words & _MAINTENANCE


def _unstated_reason(words: set[str], state: NodeState) -> str | None:
    """Slurm itself says "Not responding" only once SlurmdTimeout has passed."""
    if words & _MAINTENANCE:
        return Maintenance.REASON
    return "Not responding" if state == "down" and "NOT_RESPONDING" in words else None


def _count_gpus(text: str) -> int:
    return resources.gpus(text).number


def _state(words: set[str], cores: int | None, used: int | None) -> NodeState:
    is_off_or_starting = words & (_ASLEEP | _WAKING)  # so it is not expected to answer
    if "DOWN" in words or ("NOT_RESPONDING" in words and not is_off_or_starting):
        return "down"
    if words & _CLOSED:
        return "offline"
    if words & _ASLEEP and not used:
        return "powered_down"
    if "ALLOCATED" in words and used:
        return "allocated"
    return state_by_use(cores, used) if words & _IN_SERVICE else "unknown"
