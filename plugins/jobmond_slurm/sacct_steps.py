"""What a job used, from sacct's rows for its steps."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence

from jobmond_slurm import clock, resources

COLUMNS = ("tresusageintot", "maxrss", "ntasks", "start", "end")
# Patterns are used in place of the TRES grammar, whose cache is no help: no two steps are alike.
_CPU = re.compile(r"(?:^|,)cpu=([^,]+)")
_MEMORY = re.compile(r"(?:^|,)mem=([^,]+)")


class Steps:
    """Adds up the steps of one job at a time."""

    def __init__(self, places: Sequence[int]) -> None:
        """`places` says where each of COLUMNS is in a row."""
        self._pick = operator.itemgetter(*places)
        self.clear()

    def clear(self) -> None:
        self.cpu_seconds = 0.0  # sampled; unlike TotalCPU, it counts killed steps in full
        self.has_batch = self.has_srun = False
        self.peak_memory_bytes: int | None = 0  # None once a step has made it unknowable
        self._overlapping: list[tuple[str, int]] = []  # recent steps, as their end and memory

    def add(self, step: str, row: Sequence[str]) -> None:
        usage, largest_task, tasks, start, end = self._pick(row)
        is_srun = step not in ("batch", "extern", "interactive")
        self.has_batch |= step == "batch"
        self.has_srun |= is_srun
        if (cpu := _CPU.search(usage)) and cpu[1] != "00:00:00":
            self.cpu_seconds += clock.cpu_seconds(cpu[1]) or 0
        if total := _MEMORY.search(usage):
            memory = resources.parse_size(total[1], " ")
        elif largest_task and is_srun and tasks != "1":  # which says nothing of the other tasks
            memory = self.peak_memory_bytes = None
        else:
            memory = resources.parse_size(largest_task, " ") if largest_task else None
        if not memory or self.peak_memory_bytes is None:
            return
        if is_srun and start:  # steps that run side by side need their memory at once
            self._overlapping = [other for other in self._overlapping[-999:] if other[0] > start]
            self._overlapping.append((end, memory))
            memory = sum(size for _, size in self._overlapping)
        self.peak_memory_bytes = max(self.peak_memory_bytes, memory)
