"""From `qhost -xml -q -F` to nodes. States and slots belong to a host's queues, which overlap."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond.backend import Answer
from jobmond.model import Node, QueueLimit, Snapshot, Withheld, state_by_use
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
_NAME = re.compile(rb"""<host name=["']([^"'<>]+)["']\s*>""")


class Queue(NamedTuple):
    """One of a host's."""

    name: str
    slots: int
    used: int
    reserved: int
    letters: str

    @property
    def open_slots(self) -> int:
        return 0 if self.letters else max(self.slots - self.used - self.reserved, 0)

    @property
    def fault(self) -> str | None:
        words = (word for letter, word in _OUT_OF_SERVICE.items() if letter in self.letters)
        return next((f"{self.name} is {word}" for word in words), None)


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
        self,
        snapshot: Snapshot,
        answer: Answer,
        resources: Resources,
        held: Mapping[str, Held],
    ) -> None:
        """`held` is what the jobs of the same poll hold, by host."""
        parts = list(_parts(answer))
        if any(b"<queue " in content for _, content in parts):  # a host in no queue takes no job
            parts = [(name, content) for name, content in parts if b"<queue " in content]
        add_nodes(
            snapshot,
            parts,
            lambda part: self._node(_host(*part), resources, held.get(part[0], Held())),
        )

    def _node(self, host: Host, resources: Resources, held: Held) -> Node:
        is_taken = any(held.resources[name] for name in resources.exclusive if name in host.left)
        memory = [one.name for one in resources.memory if self._is_own(host, one.name)]
        memory_bytes, memory_used = (
            self._total_and_used(host, memory[0], held)
            if memory
            else (host.has.get("mem_total"), None)
        )
        counts = [self._total_and_used(host, one.name, held) for one in resources.gpus]
        shows_resources = host.left or "arch" in host.has  # or else qhost was run without -F
        gpus, gpus_used = column_sums(counts) if counts and shows_resources else (None, None)
        return _with_slots(host, held.suspended_slots, is_taken)._replace(
            gpus=gpus, gpus_used=gpus_used, memory_bytes=memory_bytes, memory_used_bytes=memory_used
        )

    def _is_own(self, host: Host, resource: str) -> bool:
        """A load value or a cluster-wide consumable hides the host's own while it is lower."""
        is_hidden = resource in host.has and (host.name, resource) in self._totals
        return resource in host.left or is_hidden

    def _total_and_used(
        self, host: Host, resource: str, held: Held
    ) -> tuple[int | None, int | None]:
        left, used, key = host.left.get(resource), held.resources[resource], (host.name, resource)
        if not self._is_own(host, resource):
            # qhost does not show a consumable that a queue has in place of its host.
            return None if used or resource in host.has else 0, used
        # A job may have started or ended between qstat and qhost.
        is_in_step = held.slots == sum(one.used for one in host.queues)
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
            told = {one.get("name"): (one.text or "").strip() for one in element}
            slots, used = values.count(told.get("slots")), values.count(told.get("slots_used"))
            if slots is None or used is None:
                raise ValueError(f"the queue {key} has no slots on {name}")
            reserved = values.count(told.get("slots_resv")) or 0
            host.queues.append(Queue(key, slots, used, reserved, told.get("state_string", "")))
        elif element.get("dominance") == "hc":  # an overbooked one is negative
            host.left[key] = 0 if re.match(r"-\d", text) else values.count(text)
        else:
            host.has[key] = values.count(text)
    return host


def _with_slots(host: Host, suspended: int, is_taken: bool) -> Node:
    """`is_taken` says that one job has the host to itself."""
    queues, processors = host.queues, host.has.get("num_proc")
    if not queues:
        return Node(host.name, "unknown", processors)
    used, left = sum(one.used for one in queues), host.left.get("slots")
    # Without a limit of the host's own, its queues are meant to share its processors.
    most = max(processors or 0, *(one.slots for one in queues)) if left is None else left + used
    cores = min(most, sum(one.slots for one in queues))
    used -= min(suspended, max(used - cores, 0))  # a subordinate queue has lent those to another
    reserved = sum(one.reserved for one in queues)
    room = 0 if is_taken else max(cores - used - reserved, 0)
    node = Node(
        host.name,
        state_by_use(cores, used),
        cores,
        used,
        drained=all("d" in one.letters for one in queues),
        scheduler_state="".join(dict.fromkeys("".join(one.letters for one in queues))) or None,
        queues=tuple(one.name for one in queues),
        queue_limits=tuple(
            QueueLimit(one.name, min(one.slots, cores), min(one.open_slots, room)) for one in queues
        ),
    )
    if all(UNREACHABLE in one.letters for one in queues):
        return node._replace(state="down", reason="unreachable")
    if all(one.fault for one in queues):
        return node._replace(state="offline", reason="; ".join(str(one.fault) for one in queues))
    free = min(room, sum(one.open_slots for one in queues))
    if free >= cores - used:
        return node
    cause: Withheld = "exclusive" if is_taken else "reserved" if reserved else "closed"
    return node._replace(withheld_for=cause, cores_open=free)
