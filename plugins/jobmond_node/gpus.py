"""Whose each GPU is, and what a job has done with its own over time.

Processes decide whose work a GPU's is. What a job says that it was given only adds the GPUs that
it has not opened, so that no user's environment can give another job work or take it away.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from jobmond.toolkit.numbers import known_sum
from jobmond_node.detectors.detector import SHARED_GPU, UNNAMED_GPU
from jobmond_node.membership import JobKey, Member
from jobmond_node.nvidia import MIB, Card
from jobmond_node.procfs import Proc, number_after, read_text

AT_WORK = 0.02  # of a GPU
EMPTY_BYTES = 128 * MIB  # a card without any process uses less


class Share(NamedTuple):
    """One job's part in one GPU, now."""

    uuid: str
    busy: float | None
    watts: float | None
    memory_bytes: int | None


def busy(card: Card) -> float | None:
    """A card may read 100% with nothing on it, while its driver starts."""
    is_empty = (
        not card.processes and card.memory_bytes is not None and card.memory_bytes < EMPTY_BYTES
    )
    return 0 if is_empty and card.busy is not None else card.busy


def shares(
    cards: Sequence[Card], jobs: Mapping[JobKey, Sequence[Member]], proc: Proc
) -> dict[JobKey, list[Share]]:
    pids = {key: {member.stat.pid for member in members} for key, members in jobs.items()}
    told = {key: _given(members) for key, members in jobs.items()}
    given = {key: {one for one in told[key] if not one.startswith(UNNAMED_GPU)} for key in jobs}
    opened = {
        key: {card.uuid for card in cards if any(pid in own for pid, _ in card.processes)}
        for key, own in pids.items()
    }

    def as_uuids(names: Collection[str], numbering: Mapping[str, str]) -> set[str]:
        return {numbering.get(name, name) for name in names if name != SHARED_GPU}

    def misfits(numbering: Mapping[str, str]) -> int:
        return sum(len(opened[key] - as_uuids(given[key], numbering)) for key in jobs if given[key])

    # A scheduler numbers GPUs by their buses or by their device files. Processes show which.
    by_bus = {str(number): card.uuid for number, card in enumerate(cards)}
    numbering = min((by_bus, _by_device_file(cards, proc) or by_bus), key=misfits)
    by_uuid = {card.uuid: card for card in cards}
    # Which of the unopened cards is whose does not matter, if nothing runs on any of them.
    unopened_cards = [
        card for card in cards if not any(card.uuid in one for one in opened.values())
    ]
    are_all_idle = bool(unopened_cards) and all(
        busy(card) == 0 and not card.processes for card in unopened_cards
    )
    found = {}
    for key in jobs:
        held = as_uuids(given[key], numbering)
        # Where its processes and its numbers disagree, it has no more than the larger of the two.
        unopened = sorted(held - opened[key])[: max(len(held) - len(opened[key]), 0)]
        is_slice = SHARED_GPU in given[key]
        found[key] = [
            _share(by_uuid[uuid], pids[key], is_slice)
            if uuid in by_uuid
            else Share(uuid, None, None, 0)
            for uuid in (*sorted(opened[key]), *unopened[: len(cards)])
        ]
        for serial in range(len(found[key]), len(told[key] - given[key])):
            name = f"{UNNAMED_GPU} {key} {serial}"
            found[key].append(
                Share(name, 0, None, 0) if are_all_idle else Share(name, None, None, 0)
            )
    return found


def _given(members: Sequence[Member]) -> set[str]:
    """As the scheduler told each step's first process."""
    first = {one.ancestor: one.claims.gpus for one in reversed(members) if one.claims.gpus}
    return set().union(*first.values())


def _by_device_file(cards: Sequence[Card], proc: Proc) -> dict[str, str]:
    """Empty unless the driver tells for every card."""
    minors = {
        number_after(
            "Device Minor:", read_text(f"{proc.root}/driver/nvidia/gpus/{card.bus}/information")
        ): card.uuid
        for card in cards
    }
    return {} if None in minors else {str(minor): uuid for minor, uuid in minors.items()}


def _share(card: Card, pids: Collection[int], is_slice: bool) -> Share:
    own = [memory for pid, memory in card.processes if pid in pids]
    memory = None if None in own else known_sum(own)
    # Work without a listed process is somebody's graphics, or hidden from us.
    is_its_own = len(own) == len(card.processes) and (own or not busy(card))
    if card.busy is None or is_slice or not is_its_own:
        return Share(card.uuid, None, None, memory)
    return Share(card.uuid, busy(card), card.watts, memory)


@dataclass
class GpuMeter:
    """A job's totals. Each poll stands for the time since the one before."""

    busy_seconds: float = 0
    measured_seconds: float = 0
    joules: float | None = 0
    samples: int = 0
    doubts: int = 0  # polls at which the work on one of its GPUs could not be told to be its own
    held: int = 0
    peak_memory: int | None = None
    at_work: list[str] = field(default_factory=list)  # the GPUs that have been seen so

    def save(self) -> Any:
        return asdict(self)

    @classmethod
    def restored(cls, saved: Any) -> GpuMeter:
        joules, peak = saved["joules"], saved["peak_memory"]
        return cls(
            float(saved["busy_seconds"]),
            float(saved["measured_seconds"]),
            joules and float(joules),
            int(saved["samples"]),
            int(saved["doubts"]),
            int(saved["held"]),
            peak and int(peak),
            list(map(str, saved["at_work"])),
        )

    def measure(self, held: Sequence[Share], seconds: float) -> dict[str, float | None]:
        """`held` is empty if the job has no GPU, or if that cannot be told now."""
        now_busy, watts, memory = (
            _all_or_none([getattr(share, name) for share in held]) for name in Share._fields[1:]
        )
        self.held = len(held) or self.held
        self.doubts += bool(held) and now_busy is None
        if memory is not None:
            self.peak_memory = max(self.peak_memory or 0, int(memory))
        if now_busy is not None:
            self.samples += 1
            self.busy_seconds += now_busy * seconds
            self.measured_seconds += len(held) * seconds
            self.joules = (
                None if watts is None or self.joules is None else self.joules + watts * seconds
            )
            self.at_work = sorted(
                {*self.at_work, *(one.uuid for one in held if (one.busy or 0) >= AT_WORK)}
            )
        totals = {
            "gpu_seconds": round(self.busy_seconds, 1),
            "gpu_measured_seconds": round(self.measured_seconds, 1),
            "gpu_energy_joules": self.joules and round(self.joules),
            "gpu_samples": max(self.samples - self.doubts, 0),
            "gpus_used": len(self.at_work),
        }
        return {
            "gpus_held": self.held or None,
            "gpus_busy": now_busy,
            "gpu_watts": watts,
            "gpu_memory_bytes": memory,
            "peak_gpu_memory_bytes": self.peak_memory,
            **(totals if self.samples else {}),
        }


def _all_or_none(values: Sequence[Any]) -> float | None:
    return None if not values or None in values else round(sum(values), 2)
