"""What takes many polls to see: whether a job is serial, and since when it has been quiet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jobmond_node.gpus import AT_WORK

CPU_AT_WORK = 0.02  # of one core
DISK_AT_WORK = 100_000  # bytes a second
ONE_CORE = 1.1  # ticks are coarse, so one thread may seem to use a little more


@dataclass
class Habits:
    """The fields are saved under these names."""

    last_active: float  # seconds since boot; at first, when it was first seen
    polls: float = 0
    parallel_polls: float = 0
    load_sum: float = 0
    disk_bytes: float = 0

    @classmethod
    def restored(cls, saved: Any) -> Habits:
        return cls(**{name: float(value) for name, value in saved.items()})

    def update(
        self, figures: Mapping[str, float | None], now: float, seconds: float, is_stopped: bool
    ) -> dict[str, float | None]:
        """`figures` are this poll's, and `seconds` have passed since the last."""
        load, cores = figures["load"] or 0, figures.get("cores_busy")
        disk = (figures["disk_read_bytes"] or 0) + (figures["disk_written_bytes"] or 0)
        gpus_busy = figures["gpus_busy"]
        # Unknown use counts as work; for GPUs, only if the job has ever had memory on one.
        uses_cpus = cores is None or cores >= CPU_AT_WORK
        uses_gpus = figures["peak_gpu_memory_bytes"] if gpus_busy is None else gpus_busy >= AT_WORK
        uses_disks = disk - self.disk_bytes > DISK_AT_WORK * seconds
        is_at_work = uses_cpus or uses_gpus or uses_disks
        if is_at_work or is_stopped:  # being suspended is not its fault
            self.last_active = now
        self.disk_bytes = disk
        self.polls += 1
        self.parallel_polls += load > 1 or (cores or 0) > ONE_CORE
        self.load_sum += load
        return {
            "load_mean": round(self.load_sum / self.polls, 2),
            "parallel_percent": round(100 * self.parallel_polls / self.polls),
            "quiet_seconds": int(now - self.last_active),
        }
