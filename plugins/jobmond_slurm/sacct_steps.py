"""What a job used, from sacct's rows for its steps."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence

from jobmond_slurm import clock, resources

COLUMNS = ("tresusageintot", "maxrss", "ntasks", "start", "end", "state")
# Patterns are used in place of the TRES grammar, whose cache is no help: no two steps are alike.
_CPU = re.compile(r",cpu=([^,]+)")
_MEMORY = re.compile(r",mem=([^,]+)")


class Steps:
    """Adds up the steps of one job at a time."""

    def __init__(self, places: Sequence[int]) -> None:
        """`places` says where each of COLUMNS is in a row."""
        self._pick = operator.itemgetter(*places)
        self.clear()

    def clear(self) -> None:
        self.cpu_seconds = 0.0  # sampled; unlike TotalCPU, it counts killed steps in full
        self.has_batch = self.has_srun = False
        self.ran_out_of_memory = self.was_killed = False  # any of its steps
        self._knows_memory = True
        self._lasting_bytes = 0  # of the steps that last as long as the job, such as its script
        self._srun_bytes = 0  # the most that srun's steps had at once
        self._overlapping: list[tuple[str, int]] = []  # recent steps, as their end and memory

    @property
    def peak_memory_bytes(self) -> int | None:
        """At most: steps that ran side by side may have had their peaks at once."""
        return self._lasting_bytes + self._srun_bytes if self._knows_memory else None

    def add(self, step: str, row: Sequence[str]) -> None:
        usage, largest_task, tasks, start, end, state = self._pick(row)
        usage = f",{usage}"  # a pattern that begins with fixed text is found far sooner
        is_srun = step not in ("batch", "extern", "interactive")
        self.has_batch |= step == "batch"
        self.has_srun |= is_srun
        self.ran_out_of_memory |= state == "OUT_OF_MEMORY"
        self.was_killed |= state.startswith("CANCELLED by")
        if (cpu := _CPU.search(usage)) and cpu[1] != "00:00:00":
            self.cpu_seconds += clock.cpu_seconds(cpu[1]) or 0
        if total := _MEMORY.search(usage):
            memory = resources.parse_size(total[1], " ")
        elif largest_task and is_srun and tasks != "1":  # which says nothing of the other tasks
            memory, self._knows_memory = None, False
        else:
            memory = resources.parse_size(largest_task, " ") if largest_task else None
        if not memory:
            return
        if not is_srun:
            self._lasting_bytes += memory
            return
        if len(start) > clock.ZONELESS:  # texts with different offsets do not sort by time
            start, end = (str(clock.instant(text) or text) for text in (start, end))
        if start:
            self._overlapping = [other for other in self._overlapping[-999:] if other[0] > start]
            self._overlapping.append((end, memory))
            memory = sum(size for _, size in self._overlapping)
        self._srun_bytes = max(self._srun_bytes, memory)
