"""Which job has which GPU, and what each job has done with its GPUs over time.

Work on a GPU is credited by the processes on it. A job's environment only adds the GPUs that it
was given and has not opened, so no user's environment can add to or take from another job's work.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jobmond.toolkit.numbers import known_sum
from jobmond_node.detectors.detector import SHARED_GPU
from jobmond_node.membership import Claims, JobKey, Member
from jobmond_node.nvidia import MIB, Card
from jobmond_node.procfs import Proc, number_after

AT_WORK = 0.02  # of a GPU
EMPTY_BYTES = 128 * MIB  # a card without any process uses less


class Share(NamedTuple):
    """One job's part in one GPU, now."""

    uuid: str
    busy: float | None
    watts: float | None
    memory_bytes: int | None


class _Holder(NamedTuple):
    """What one job's processes show of its GPUs."""

    pids: set[int]
    opened: set[str]  # the UUIDs of the cards on which it has a process
    given: set[str]  # the numbers or UUIDs in its environment, or SHARED_GPU
    gpu_count: int  # how many it was given, where the scheduler tells that

    def given_uuids(self, numbering: Mapping[str, str]) -> set[str]:
        return {numbering.get(name, name) for name in self.given if name != SHARED_GPU}


def busy(card: Card) -> float | None:
    """An empty card counts as idle: it may read 100% while its driver starts."""
    is_empty = card.memory_bytes is not None and card.memory_bytes < EMPTY_BYTES
    return 0 if is_empty and not card.processes and card.busy is not None else card.busy


def shares(
    cards: Sequence[Card], jobs: Mapping[JobKey, Sequence[Member]], proc: Proc
) -> dict[JobKey, list[Share]]:
    holders = {key: _holder(members, cards) for key, members in jobs.items()}
    numbering = _numbering(cards, holders.values(), proc)
    by_uuid = {card.uuid: card for card in cards}
    opened = {uuid for holder in holders.values() for uuid in holder.opened}
    # If nothing runs on any unopened card, a job's unnamed GPUs are idle, whichever they are.
    are_idle = [busy(card) == 0 and not card.processes for card in cards if card.uuid not in opened]
    unnamed_busy = 0 if are_idle and all(are_idle) else None
    by_job = {}
    for key, holder in holders.items():
        given = holder.given_uuids(numbering)
        # If its processes and its environment disagree, a job holds only the larger of the counts.
        unopened = sorted(given - holder.opened)[: max(len(given) - len(holder.opened), 0)]
        by_job[key] = held = [
            _share(by_uuid[uuid], holder) if uuid in by_uuid else Share(uuid, None, None, 0)
            for uuid in (*sorted(holder.opened), *unopened[: len(cards)])
        ]
        for serial in range(len(held), holder.gpu_count):
            held.append(Share(f"unnamed {key} {serial}", unnamed_busy, None, 0))
    return by_job


def _holder(members: Sequence[Member], cards: Sequence[Card]) -> _Holder:
    pids = {member.stat.pid for member in members}
    opened = {card.uuid for card in cards if any(pid in pids for pid, _ in card.processes)}
    told = _told_to_tasks(members)
    given = {name for claims in told for name in claims.gpus}
    return _Holder(pids, opened, given, max((claims.gpu_count for claims in told), default=0))


def _told_to_tasks(members: Sequence[Member]) -> list[Claims]:
    """Of each step's first process, and of all that the scheduler's helpers have started.

    Each task may have GPUs of its own. What a task tells its children is not the scheduler's word.
    """
    helpers = {member.stat.pid for member in members if member.is_helper}
    with_gpus = [member for member in members if member.claims.gpus or member.claims.gpu_count]
    first_of_step = {member.ancestor: member for member in reversed(with_gpus)}
    tasks = [member for member in with_gpus if member.stat.parent in helpers]
    return [member.claims for member in (*first_of_step.values(), *tasks)]


def _numbering(cards: Sequence[Card], holders: Collection[_Holder], proc: Proc) -> dict[str, str]:
    """UUIDs by number. Schedulers count by bus or by device file: take what fits the processes."""

    def misfits(numbering: Mapping[str, str]) -> int:
        return sum(len(job.opened - job.given_uuids(numbering)) for job in holders if job.given)

    by_bus = {str(number): card.uuid for number, card in enumerate(cards)}
    # A card that was already missing when the scheduler looked may have no number.
    present = [card for card in cards if not card.is_missing]
    without_missing = {str(number): card.uuid for number, card in enumerate(present)}
    return min(by_bus, _by_device_file(cards, proc) or by_bus, without_missing, key=misfits)


def _by_device_file(cards: Sequence[Card], proc: Proc) -> dict[str, str]:
    """Empty unless the driver gives the minor number of every card."""
    minors = {}
    for card in cards:
        information = proc.watchdog.read(f"{proc.root}/driver/nvidia/gpus/{card.bus}/information")
        minors[number_after("Device Minor:", information)] = card.uuid
    return {} if None in minors else {str(minor): uuid for minor, uuid in minors.items()}


def _share(card: Card, holder: _Holder) -> Share:
    own = [memory for pid, memory in card.processes if pid in holder.pids]
    may_be_hidden = not own and any(pid is None for pid, _ in card.processes)
    memory = None if may_be_hidden or None in own else known_sum(own)
    # Work without a listed process is somebody's graphics, or hidden from us.
    is_only_user = len(own) == len(card.processes) and (own or not busy(card))
    if card.busy is None or SHARED_GPU in holder.given or not is_only_user:
        return Share(card.uuid, None, None, memory)
    return Share(card.uuid, busy(card), card.watts, memory)


@dataclass
class GpuMeter:
    """A job's totals, saved under these names. A poll stands for the time since the last one."""

    busy_seconds: float = 0
    measured_seconds: float = 0
    joules: float | None = 0
    samples: int = 0
    doubts: int = 0  # polls at which the job's part in the work on one of its GPUs was unknown
    held: int = 0
    peak_memory: int | None = None
    at_work: list[str] = field(default_factory=list)  # the GPUs that have been seen at work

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
        """`held` is empty if the job has no GPU, or if that is unknown at this poll."""
        now_busy = _all_or_none([share.busy for share in held])
        watts = _all_or_none([share.watts for share in held])
        memory = _all_or_none([share.memory_bytes for share in held])
        self.held = len(held) or self.held
        if memory is not None:
            self.peak_memory = max(self.peak_memory or 0, int(memory))
        if now_busy is not None:
            self._add(held, now_busy, watts, seconds)
        elif held:
            self.doubts += 1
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

    def _add(self, held: Sequence[Share], busy: float, watts: float | None, seconds: float) -> None:
        self.samples += 1
        self.busy_seconds += busy * seconds
        self.measured_seconds += len(held) * seconds
        if self.joules is not None:
            self.joules = None if watts is None else self.joules + watts * seconds
        at_work = {share.uuid for share in held if (share.busy or 0) >= AT_WORK}
        self.at_work = sorted(at_work.union(self.at_work))


def _all_or_none(values: Sequence[Any]) -> float | None:
    return None if not values or None in values else round(sum(values), 2)
