"""What a job used, from sacct's rows for its steps."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence

from jobmond_slurm import clock, resources

COLUMNS = ("tresusageintot", "maxrss", "ntasks", "start", "end")
# Patterns, and not the grammar of TRES: no two of these are alike, so no cache would help it.
_CPU = re.compile(r"(?:^|,)cpu=([^,]+)")
_MEMORY = re.compile(r"(?:^|,)mem=([^,]+)")


class Steps:
    """Adds up the steps of one job at a time."""

    def __init__(self, places: Sequence[int]) -> None:
        """`places` says where each of COLUMNS is in a row."""
        self._pick = operator.itemgetter(*places)
        self.clear()

    def clear(self) -> None:
        self.cpu_seconds = 0.0  # as sampled, which has what TotalCPU misses of a killed step
        self.has_batch = self.has_tasks = False  # the latter are started by srun
        self._peak: int | None = 0
        self._at_work: list[tuple[str, int]] = []  # steps that may overlap the next: end, memory

    @property
    def peak_memory_bytes(self) -> int | None:
        return self._peak or None

    def add(self, step: str, row: Sequence[str]) -> None:
        usage, largest_task, tasks, start, end = self._pick(row)
        is_srun = step not in ("batch", "extern", "interactive")
        self.has_batch |= step == "batch"
        self.has_tasks |= is_srun
        if (cpu := _CPU.search(usage)) and cpu[1] != "00:00:00":
            self.cpu_seconds += clock.cpu_seconds(cpu[1]) or 0
        if total := _MEMORY.search(usage):
            memory = resources.parse_size(total[1], " ")
        elif largest_task and is_srun and tasks != "1":  # which says nothing of the other tasks
            memory = self._peak = None
        else:
            memory = resources.parse_size(largest_task, " ") if largest_task else None
        if not memory or self._peak is None:
            return
        if is_srun and start:  # steps that run side by side need their memory at once
            self._at_work = [
                *(one for one in self._at_work[-999:] if one[0] > start),
                (end, memory),
            ]
            memory = sum(size for _, size in self._at_work)
        self._peak = max(self._peak, memory)
