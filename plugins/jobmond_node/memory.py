"""A job's memory on this node: now, at its peak, and at its peak without the page cache."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from jobmond.toolkit.runs import may_hide_a_peak
from jobmond_node.cgroups import Counters
from jobmond_node.procfs import Stat, Status


@dataclass
class Peaks:
    """The fields are saved under these names.

    The kernel keeps no peak without the cache, so that one is only the most that a poll has seen.
    """

    with_cache: int = 0
    own: int = 0
    cache: int = 0
    unexplained: int = 0  # the highest of the kernel's peaks, less the cache that was seen in it

    def update(
        self, cgroup: Counters, processes: Sequence[tuple[Stat, Status]]
    ) -> dict[str, float | None]:
        used = own = cgroup.memory_used_bytes
        # Each is a peak that the kernel has kept, and the cache that may be in it.
        marks = [(status.peak_memory_bytes or 0, status.mapped_bytes) for _, status in processes]
        if used is None:
            used = sum(stat.memory_bytes for stat, _ in processes)
            sizes = [status.own_memory_bytes for _, status in processes]
            is_told = not sizes or any(size is not None for size in sizes)  # or one has just ended
            own = sum(filter(None, sizes)) if is_told else None
        self.own = max(self.own, own or 0)
        self.cache = max(self.cache, cgroup.cache_bytes)
        peaks = [cgroup.peak_memory_bytes or max((peak for peak, _ in marks), default=0), used]
        self.with_cache = max(self.with_cache, *peaks)
        if cgroup.peak_memory_bytes:
            marks.append((cgroup.peak_memory_bytes, self.cache))
        self.unexplained = max([self.unexplained, *(peak - cache for peak, cache in marks)])
        is_known = self.own and not may_hide_a_peak(self.unexplained - self.own, self.own)
        return {
            "memory_used_bytes": used if own is None else own,
            "peak_memory_bytes": self.with_cache,
            "peak_own_memory_bytes": self.own if is_known else None,
        }
