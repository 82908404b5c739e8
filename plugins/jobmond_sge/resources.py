"""From a job's requests to its size. `qconf -sc` says how each resource counts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jobmond.config.setting import Config
from jobmond_sge import settings, values

KIND = "resources"
# Open Cluster Scheduler lets a parallel job ask for other amounts for its first task and the rest.
MASTER, SLAVE = "master ", "slave "
TIME_LIMITS = ("h_rt", "s_rt")
_HEADING = re.compile(r"^[ \t]*#name\s+shortcut\s+type\s+relop\s+requestable\s+consumable", re.M)
_NO_AMOUNT = ("0", "NONE", "INFINITY")

Requests = Mapping[str, str]  # by the resource's name, after MASTER or SLAVE if it is for those


class Resource(NamedTuple):
    name: str
    per: str = "slot"  # or "host", or "job"
    is_consumable: bool = False
    default: str | None = None
    is_exclusive: bool = False  # a job that asks for it has its hosts to itself

    def on_each_host(self, asked: Requests, slots: Sequence[int]) -> list[int] | None:
        """None if the job has none of it. Raises ValueError."""
        for_all = asked.get(self.name, self.default or "0")
        texts = [asked.get(scope + self.name, for_all) for scope in (MASTER, SLAVE)]
        master, slave = (0 if text.upper() in _NO_AMOUNT else values.amount(text) for text in texts)
        if not (master or slave):
            return None
        if self.per == "slot":
            shares = [master + slave * (slots[0] - 1), *(slave * number for number in slots[1:])]
        else:
            shares = [master, *(slave if self.per == "host" else 0 for _ in slots[1:])]
        return list(map(round, shares))


class Size(NamedTuple):
    """What a whole job asks for."""

    memory_bytes: int | None = None
    gpus: int | None = None
    time_limit_seconds: int | None = None
    held: tuple[tuple[str, list[int]], ...] = ()  # by resource, the amount on each host
    memory_resource: Resource | None = None
    gpu_resource: Resource | None = None
    is_choosy: bool = False  # it also asks for something that jobmond does not count
    problem: str | None = None


def recognise(text: str) -> Sequence[str]:
    return [KIND] if _HEADING.search(text) else []


class Resources:
    """The site's resources for memory and GPUs. `listing` is that of `qconf -sc`, if known."""

    def __init__(self, config: Config, listing: str = "") -> None:
        self.listing = listing
        self.defined = _defined(listing)
        self.one_host_environments = config[settings.ONE_HOST]
        per_job = config[settings.PER_JOB]

        def named(name: str) -> Resource:
            return self.defined.get(name) or Resource(name, "job" if name in per_job else "slot")

        memory = map(named, config[settings.MEMORY])
        self.memory = sorted(memory, key=lambda resource: not resource.is_consumable)
        self.gpus = list(map(named, config[settings.GPUS]))
        self.exclusive = [name for name, resource in self.defined.items() if resource.is_exclusive]
        self._counted = {"qname", *TIME_LIMITS, *config[settings.MEMORY], *config[settings.GPUS]}

    def size(self, asked: Requests, slots: Sequence[int]) -> Size:
        """`slots` has those on each host, and begins with the master's."""
        names = {name.rpartition(" ")[2] for name in asked}
        held: dict[str, list[int]] = {}
        unreadable: dict[str, str] = {}
        for resource in (*self.memory, *self.gpus):
            try:
                is_asked = resource.name in names or resource.default
                if is_asked and (shares := resource.on_each_host(asked, slots)):
                    held[resource.name] = shares
            except ValueError as error:
                unreadable[resource.name] = f"{resource.name}: {error}"
        memories = (kind for kind in self.memory if kind.name in held or kind.name in unreadable)
        memory = next(memories, None)
        for name in self.exclusive:
            if asked.get(name, "").upper() in ("TRUE", "1"):
                held[name] = [1] * len(slots)
        gpus = [gpu for gpu in self.gpus if gpu.name in held]
        are_gpus_known = not any(gpu.name in unreadable for gpu in self.gpus)
        limits = (asked.get(scope + name) for name in TIME_LIMITS for scope in ("", MASTER))
        return Size(
            memory_bytes=sum(held[memory.name]) if memory and memory.name in held else None,
            gpus=sum(sum(held[gpu.name]) for gpu in gpus) if are_gpus_known else None,
            time_limit_seconds=next(filter(None, map(values.seconds, limits)), None),
            held=tuple(held.items()),
            memory_resource=memory,
            gpu_resource=gpus[0] if gpus else None,
            is_choosy=not names <= self._counted,
            problem="; ".join(unreadable.values()) or None,
        )

    def stays_on_one_host(self, environment: str | None, slots: int | None) -> bool:
        return slots == 1 or environment in self.one_host_environments


def _defined(listing: str) -> dict[str, Resource]:
    """The resources in the listing of `qconf -sc`. Univa's further columns are ignored."""
    defined = {}
    for words in map(str.split, listing.splitlines()):
        if len(words) >= 7 and (consumable := words[5].upper()) in ("YES", "NO", "JOB", "HOST"):
            per = consumable.lower() if consumable in ("JOB", "HOST") else "slot"
            is_consumable = consumable != "NO"
            # Only a consumable's default has any effect.
            default = words[6] if is_consumable and words[6] not in _NO_AMOUNT else None
            defined[words[0]] = Resource(words[0], per, is_consumable, default, words[3] == "EXCL")
    return defined
