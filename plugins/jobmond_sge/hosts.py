"""From `qhost -xml -q -F` to nodes. States and slots belong to a host's queues, which overlap."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond.backend import Answer
from jobmond.model import Node, QueueLimit, Snapshot, state_by_use
from jobmond.toolkit import xml_records
from jobmond.toolkit.listing import add_nodes, cut_off, nonsense
from jobmond.toolkit.numbers import column_sums
from jobmond_sge import values
from jobmond_sge.resources import Resources

KIND = "hosts"
UNREACHABLE = "u"
_OUT_OF_SERVICE = {
    "E": "in error",
    "d": "disabled",
    "D": "disabled by its calendar",
    "s": "suspended",
    "C": "suspended by its calendar",
    "c": "ambiguously configured",
    "o": "being removed",
}
_BY_CALENDAR = {"D", "C"}
_NAME = re.compile(rb"""<host name=["']([^"'<>]+)["']\s*>""")


class Queue(NamedTuple):
    """A queue on one host."""

    name: str
    slots: int
    used: int
    reserved: int
    letters: str

    @property
    def open_slots(self) -> int:
        return 0 if self.letters else max(self.slots - self.used - self.reserved, 0)

    @property
    def fault(self) -> str:
        words = (word for letter, word in _OUT_OF_SERVICE.items() if letter in self.letters)
        return next((f"{self.name} is {word}" for word in words), "")

    def limit(self, cores: int, room: int) -> QueueLimit:
        return QueueLimit(self.name, min(self.slots, cores), min(self.open_slots, room))


class Host(NamedTuple):
    name: str
    has: dict[str, int | None]  # processors, memory and the like
    left: dict[str, int | None]  # of each of its own consumables
    queues: list[Queue]


@dataclass
class Held:
    """What the jobs in qstat's listing hold on one host."""

    slots: int = 0
    suspended_slots: int = 0
    resources: Counter[str] = field(default_factory=Counter)
    is_known: bool = True  # every request is listed, and could be read


def recognise(text: str) -> Sequence[str]:
    return [KIND] if re.search(r"<qhost\b[^>]*>", text) else []


class NodeMaker:
    """A consumable shows what is left, so its total is that plus what the jobs hold."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, str], int] = {}  # by host and resource, as last known

    def add(
        self, snapshot: Snapshot, answer: Answer, resources: Resources, held: Mapping[str, Held]
    ) -> None:
        """`held` is what the jobs of the same poll hold, by host."""
        parts = list(_parts(answer))
        if any(b"<queue " in content for _, content in parts):  # a host in no queue takes no job
            parts = [(name, content) for name, content in parts if b"<queue " in content]
        add_nodes(snapshot, parts, lambda part: self._node(_host(*part), resources, held))

    def _node(self, host: Host, resources: Resources, by_host: Mapping[str, Held]) -> Node:
        held = by_host.get(host.name, Held())
        is_taken = any(held.resources[name] for name in resources.exclusive if name in host.left)
        memory_bytes, memory_used = host.has.get("mem_total"), None
        if own := [memory.name for memory in resources.memory if self._is_own(host, memory.name)]:
            memory_bytes, memory_used = self._total_and_used(host, own[0], held)
        counts = [self._total_and_used(host, gpu.name, held) for gpu in resources.gpus]
        shows_resources = host.left or "arch" in host.has  # or else qhost was run without -F
        gpus, gpus_used = column_sums(counts) if counts and shows_resources else (None, None)
        return _with_slots(host, held.suspended_slots, is_taken)._replace(
            gpus=gpus, gpus_used=gpus_used, memory_bytes=memory_bytes, memory_used_bytes=memory_used
        )

    def _is_own(self, host: Host, resource: str) -> bool:
        """Whether the host has this consumable. A lower load value or global one may hide it."""
        is_hidden = resource in host.has and (host.name, resource) in self._totals
        return resource in host.left or is_hidden

    def _total_and_used(self, host: Host, resource: str, held: Held) -> tuple[int | None, ...]:
        left, used, key = host.left.get(resource), held.resources[resource], (host.name, resource)
        if not self._is_own(host, resource):
            # qhost does not show a consumable that a queue has in place of its host.
            return None if used or resource in host.has else 0, used
        # A job may have started or ended between qstat and qhost.
        is_in_step = held.slots == sum(queue.used for queue in host.queues)
        if left is not None and is_in_step and held.is_known:
            self._totals[key] = left + used
        total = self._totals.get(key)
        if left is None:
            return total, used
        return total, None if total is None else max(total - left, 0)


def _parts(answer: Answer) -> Iterator[tuple[str, bytes]]:
    """Each host's name, and what lies inside its element."""
    *parts, rest = xml_records.split(answer.pieces(), b"</host>")
    start = parts[0] if parts else rest
    if b"<qhost" not in start:
        raise nonsense(answer.origin, start[:400].decode(errors="replace"))
    if b"</qhost>" not in rest or b"<host " in rest:
        raise cut_off(answer.origin)
    for part in parts:
        opening = _NAME.search(part)
        if opening and opening[1] != b"global":
            yield opening[1].decode(errors="replace"), part[opening.end() :]


def _host(name: str, content: bytes) -> Host:
    host = Host(name, {}, {}, [])
    for element in xml_records.parse(content):
        key, text = element.get("name", ""), (element.text or "").strip()
        if element.tag == "queue":
            fields = {child.get("name"): (child.text or "").strip() for child in element}
            slots, used = values.count(fields.get("slots")), values.count(fields.get("slots_used"))
            if slots is None or used is None:
                raise ValueError(f"the queue {key} has no slots on {name}")
            reserved = values.count(fields.get("slots_resv")) or 0
            host.queues.append(Queue(key, slots, used, reserved, fields.get("state_string", "")))
        elif element.get("dominance") == "hc":  # an overbooked one is negative
            host.left[key] = 0 if re.match(r"-\d", text) else values.count(text)
        else:
            host.has[key] = values.count(text)
    return host


def _cores_and_used(host: Host, suspended: int) -> tuple[int, int]:
    slots = [queue.slots for queue in host.queues]
    used, left = sum(queue.used for queue in host.queues), host.left.get("slots")
    # Without a limit of the host's own, its queues are meant to share its processors.
    limit = max(host.has.get("num_proc") or 0, *slots) if left is None else left + used
    cores = min(limit, sum(slots))
    lent = min(suspended, max(used - cores, 0))  # by a subordinate queue, to another queue
    return cores, used - lent


def _with_slots(host: Host, suspended: int, is_taken: bool) -> Node:
    """`is_taken` says that one job has the host to itself."""
    queues = host.queues
    if not queues:
        return Node(host.name, "unknown", host.has.get("num_proc"))
    cores, used = _cores_and_used(host, suspended)
    reserved = sum(queue.reserved for queue in queues)
    room = 0 if is_taken else max(cores - used - reserved, 0)
    node = Node(
        host.name,
        state_by_use(cores, used),
        cores,
        used,
        drained=all("d" in queue.letters for queue in queues),
        scheduler_state="".join(dict.fromkeys("".join(queue.letters for queue in queues))) or None,
        queues=tuple(queue.name for queue in queues),
        queue_limits=tuple(queue.limit(cores, room) for queue in queues),
    )
    if all(UNREACHABLE in queue.letters for queue in queues):
        return node._replace(state="down", reason="unreachable")
    if all(faults := [queue.fault for queue in queues]):
        # The host is back once the calendar opens a queue that has no other fault.
        own = (_OUT_OF_SERVICE.keys() & queue.letters for queue in queues)
        is_planned = any(letters <= _BY_CALENDAR for letters in own)
        return node._replace(state="offline", reason="; ".join(faults), is_out_by_plan=is_planned)
    free = min(room, sum(queue.open_slots for queue in queues))
    if free >= cores - used:
        return node
    if is_taken:
        return node._replace(withheld_for="exclusive", cores_open=free)
    return node._replace(withheld_for="reserved" if reserved else "closed", cores_open=free)
