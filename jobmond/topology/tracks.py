"""Follows one process and its threads from sample to sample, with psutil.

Times are seconds since boot: the kernel dates processes so, and no change of the clock moves them.
"""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import psutil

from jobmond.topology.ranks import rank_and_size
from jobmond.topology.report import Process, Thread, largest

# psutil lets some errors through as they are when a process ends while it is being read.
UNREADABLE = (psutil.Error, OSError)
TICK_SECONDS = 0.01  # the resolution of the kernel's start times and CPU times


def clock() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class _Track:
    """A task that began before the watch counts from the first sample, a newer one from birth."""

    def __init__(self, task_id: int, watch_start: float) -> None:
        boot_time = psutil.boot_time()
        self.task = psutil.Process(task_id)  # on Linux, this takes a thread's id too
        self.born = self.task.create_time() - boot_time
        self.is_new = self.born > watch_start - TICK_SECONDS
        self.start = self.end = max(self.born, watch_start)
        self.name: str | None = None
        self.cpus_allowed: list[int] = []


class ThreadTrack(_Track):
    def __init__(self, tid: int, watch_start: float, cpu_seconds: float) -> None:
        super().__init__(tid, watch_start)
        self.cpu_before = 0.0 if self.is_new else cpu_seconds
        self.cpu_seconds = cpu_seconds
        self._cpu: int | None = None
        self._on_cpu_since = self.start
        self._longest_stay = 0.0

    def sample(self, cpu_seconds: float, now: float, thorough: bool) -> None:
        if thorough or self._cpu is None or cpu_seconds != self.cpu_seconds:
            with contextlib.suppress(*UNREADABLE), self.task.oneshot():
                cpu = self.task.cpu_num()
                if self._cpu not in (None, cpu):
                    self._on_cpu_since = now
                self._cpu = cpu
                self.name = self.task.name()
                self.cpus_allowed = self.task.cpu_affinity()
        self.cpu_seconds, self.end = cpu_seconds, max(now, self.start)
        self._longest_stay = max(self._longest_stay, now - self._on_cpu_since)

    def report(self, process: ProcessTrack) -> Thread:
        used, elapsed = self.cpu_seconds - self.cpu_before, self.end - self.start
        return Thread(
            tid=self.task.pid,
            name=self.name,
            time_seconds=round(used, 2),
            elapsed_seconds=round(elapsed, 2),
            active_percent=_percent(used, elapsed, cores=1),
            start_after_seconds=round(max(self.start - process.start, 0), 2),
            end_before_seconds=round(max(process.end - self.end, 0), 2),
            same_cpu_seconds=None if self._cpu is None else round(self._longest_stay, 2),
            affinity=cpu_ranges(self.cpus_allowed),
        )


class ProcessTrack(_Track):
    def __init__(self, pid: int, watch_start: float) -> None:
        super().__init__(pid, watch_start)
        self.watch_start = watch_start
        times = self.task.cpu_times()
        self.own_seconds = times.user + times.system
        self.children_seconds = times.children_user + times.children_system
        self._own_before = 0.0 if self.is_new else self.own_seconds
        # The part of children_seconds that is not ours to report: too early, or in other rows.
        self.children_accounted = 0.0 if self.is_new else self.children_seconds
        self.parent_pid = self._first_parent_pid = self.task.ppid()
        self.parent: ProcessTrack | None = None  # if it is watched too; the family sets it
        self.is_zombie = False
        self.memory_bytes = 0
        self.peak_memory_bytes: int | None = None
        self.threads: dict[int, ThreadTrack] = {}
        self.just_ended: list[ThreadTrack] = []  # the family decides whether to keep them
        self.ended_threads: list[ThreadTrack] = []
        self._rank: int | None = None
        self._world_size: int | None = None
        self._samples = 0
        self._has_row: bool | None = None  # None until it is retired

    def ancestors(self) -> Iterator[ProcessTrack]:
        track = self
        while track.parent:
            track = track.parent
            yield track

    def retire(self, has_row: bool) -> None:
        """Marks its time as reported, in its parent and on upward through ended ancestors."""
        self._has_row = has_row
        seconds = self._seconds_in_rows()
        for ancestor in self.ancestors():
            before = ancestor._seconds_in_rows()
            ancestor.children_accounted += seconds
            if ancestor._has_row is None:
                break
            seconds = ancestor._seconds_in_rows() - before

    def _seconds_in_rows(self) -> float:
        """The part of the time that its parent receives that is already shown in rows."""
        if not self._has_row:
            return self.children_accounted
        return self.own_seconds + max(self.children_seconds, self.children_accounted)

    def sample(self) -> bool:
        """Takes a reading. False if the process is gone, or its pid is now another's."""
        if not self.task.is_running():
            return False
        try:
            with self.task.oneshot():
                # While it is being reaped, its parent already has its time, and it has no parent.
                is_dead = self.task.status() == psutil.STATUS_DEAD
                if is_dead or (self.task.ppid() == 0 and self.parent_pid != 0):
                    return False
                if not self.is_zombie:
                    self._read()
        except psutil.AccessDenied:
            pass
        except UNREADABLE:
            return self.task.is_running()
        return True

    def _read(self) -> None:
        threads = self.task.threads()
        readings = {thread.id: thread.user_time + thread.system_time for thread in threads}
        times, status = self.task.cpu_times(), self.task.status()
        self.own_seconds = times.user + times.system
        self.children_seconds = times.children_user + times.children_system
        self.parent_pid = self.task.ppid()
        self.end = now = max(clock(), self.start)
        name = self.task.name()
        # Between fork and exec a process still has its parent's name and environment.
        is_changing = self._samples < 2 or name != self.name
        self._samples += 1
        leader_left = status == psutil.STATUS_ZOMBIE
        self.is_zombie = leader_left and len(readings) <= 1
        has_last_reading = self.is_zombie and (self._samples == 1 or self.task.pid in self.threads)
        if leader_left and not has_last_reading:  # the kernel lists it until the others end too
            readings.pop(self.task.pid, None)
        self._sample_threads(readings, now, is_changing)
        self.name = name
        self._read_memory()
        if is_changing and not leader_left:
            self._rank, self._world_size = rank_and_size(self.task.environ())

    def _sample_threads(self, readings: dict[int, float], now: float, thorough: bool) -> None:
        for tid, thread in list(self.threads.items()):
            if readings.get(tid, -1) < thread.cpu_seconds:  # gone, or its id was reused
                self.just_ended.append(self.threads.pop(tid))
        for tid, cpu_seconds in readings.items():
            with contextlib.suppress(*UNREADABLE):
                if tid not in self.threads:
                    self.threads[tid] = ThreadTrack(tid, self.watch_start, cpu_seconds)
                self.threads[tid].sample(cpu_seconds, now, thorough)

    def _read_memory(self) -> None:
        # psutil does not give the kernel's high-water mark, which sees between our samples.
        status = Path(f"/proc/{self.task.pid}/status").read_bytes()
        kib = dict(re.findall(rb"^Vm(HWM|RSS):\s*([0-9]+)", status, re.MULTILINE))
        self.memory_bytes = int(kib.get(b"RSS", 0)) * 1024
        if b"HWM" in kib:
            self.peak_memory_bytes = int(kib[b"HWM"]) * 1024

    def report(self) -> Process:
        tracks = [*self.ended_threads, *self.threads.values()]
        tracks.sort(key=lambda track: (track.task.pid != self.task.pid, track.born, track.task.pid))
        threads = [track.report(self) for track in tracks]
        children = max(self.children_seconds - self.children_accounted, 0)
        used, elapsed = self.own_seconds - self._own_before + children, self.end - self.start
        cpus = {cpu for track in tracks for cpu in track.cpus_allowed}
        return Process(
            pid=self.task.pid,
            name=self.name,
            parent_pid=self._first_parent_pid,
            rank=self._rank,
            world_size=self._world_size,
            observed_threads=len(threads),
            time_seconds=largest(*(thread.time_seconds for thread in threads)),
            cpu_seconds=round(used, 2),
            ended_children_seconds=round(children, 2),
            start_seconds=round(self.start - self.watch_start, 2),
            elapsed_seconds=round(elapsed, 2),
            active_percent=_percent(used, elapsed, None if children else len(threads)),
            peak_memory_bytes=self.peak_memory_bytes,
            affinity=cpu_ranges(cpus),
            threads=threads,
        )


def _percent(used: float, elapsed: float, cores: int | None) -> float | None:
    if elapsed < 2 * TICK_SECONDS:
        return None
    share = used / elapsed
    return round(100 * (min(share, cores) if cores else share), 2)  # whole ticks may overshoot


def cpu_ranges(cpus: Iterable[int]) -> str | None:
    """Such as "0-3,8"."""
    stretches = groupby(enumerate(sorted(cpus)), key=lambda pair: pair[1] - pair[0])
    runs = [[cpu for _, cpu in stretch] for _, stretch in stretches]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs) or None
