"""What takes many polls to see: whether a job is serial, and since when it has been quiet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from jobmond_node.gpus import AT_WORK

CPU_AT_WORK = 0.02  # of one core
DISK_AT_WORK = 100_000  # bytes a second
ONE_CORE = 1.1  # ticks are coarse, so one thread may seem to use a little more


@dataclass
class Habits:
    last_active: float  # seconds since boot; at first, when it was first seen
    polls: float = 0
    parallel_polls: float = 0
    load_sum: float = 0
    disk_bytes: float = 0

    def save(self) -> Any:
        return asdict(self)

    @classmethod
    def restored(cls, saved: Any) -> Habits:
        return cls(**{name: float(value) for name, value in saved.items()})

    def update(
        self, figures: Mapping[str, float | None], now: float, seconds: float, is_stopped: bool
    ) -> dict[str, float | None]:
        """`figures` are this poll's, and `seconds` have passed since the last."""
        load, cores = figures["load"] or 0, figures.get("cores_busy")
        disk = (figures["disk_read_bytes"] or 0) + (figures["disk_written_bytes"] or 0)
        on_gpus = figures["gpus_busy"]
        is_active = (
            is_stopped  # as when it is suspended, which is not its own doing
            or cores is None
            or cores >= CPU_AT_WORK
            or disk - self.disk_bytes > DISK_AT_WORK * seconds
            or (on_gpus >= AT_WORK if on_gpus is not None else figures["peak_gpu_memory_bytes"])
        )
        self.last_active, self.disk_bytes = now if is_active else self.last_active, disk
        self.polls += 1
        self.parallel_polls += load > 1 or (cores or 0) > ONE_CORE
        self.load_sum += load
        return {
            "load_mean": round(self.load_sum / self.polls, 2),
            "parallel_percent": round(100 * self.parallel_polls / self.polls),
            "quiet_seconds": int(now - self.last_active),
        }
