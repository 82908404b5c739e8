"""Recognises the cgroups that schedulers make for jobs, and reads their counters."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from jobmond.toolkit.cache import cached
from jobmond_node.detectors import DETECTORS
from jobmond_node.procfs import cpu_set, number_after, number_in, read_text

UNIFIED = ""  # version 2 names no controller
_LAYOUTS = [
    (detector, re.compile(layout + "(?=/|$)"))
    for detector in DETECTORS.values()
    for layout in detector.cgroup_layouts
]
_ABANDONED_LAYOUTS = [
    re.compile(layout + "(?=/|$)")
    for detector in DETECTORS.values()
    for layout in detector.abandoned_layouts
]


class JobCgroup(NamedTuple):
    scheduler: str
    id: str | None  # None where the folder has an opaque name
    name: str
    uid: int | None
    paths: Mapping[str, str]  # of the whole job, by controller


class Counters(NamedTuple):
    cores: int | None = None
    cpu_seconds: float | None = None
    memory_used_bytes: int | None = None
    cache_bytes: int = 0  # the rest of what it is charged now: files, and the kernel's own caches
    peak_memory_bytes: int | None = None  # with the cache
    disk_read_bytes: int | None = None
    disk_written_bytes: int | None = None
    inode: int | None = None  # a cgroup that was removed and made again has another


@cached
def job_cgroup(listing: str) -> JobCgroup | None:
    """The job that the text of /proc/PID/cgroup names, if any."""
    cgroup = None
    paths: dict[str, str] = {}
    for controllers, path in _hierarchies(listing):
        matches = [(match, kind) for kind, layout in _LAYOUTS if (match := layout.search(path))]
        if matches:
            # Take the outermost: a job may be allowed to make cgroups of any name inside its own.
            match, detector = min(matches, key=lambda pair: pair[0].start())
            paths.update(dict.fromkeys(controllers.split(","), path[: match.end()]))
            parts = match.groupdict()
            job = parts.get("id") and detector.id_in_cgroup(parts["id"])
            name = job or parts["opaque"]
            cgroup = JobCgroup(detector.scheduler, job, name, number_in(parts.get("uid")), paths)
    return cgroup


@cached
def is_abandoned(listing: str) -> bool:
    """Whether the text of /proc/PID/cgroup shows that the process has outlived its job."""
    paths = [path for _, path in _hierarchies(listing)]
    return any(layout.match(path) for layout in _ABANDONED_LAYOUTS for path in paths)


def _hierarchies(listing: str) -> Iterator[tuple[str, str]]:
    """The controllers and the path of each."""
    for line in listing.split("\n"):  # not splitlines: a cgroup's name may hold a form feed
        controllers, _, path = line.partition(":")[2].partition(":")
        if not path.startswith("/user.slice/"):  # users can make cgroups of any name there
            yield controllers, path


def counters(root: str, paths: Mapping[str, str], stacked: Container[int]) -> Counters:
    """Each counter from whichever version of cgroups has it: a machine may mount both.

    `stacked` has the major numbers of the devices that pass their work on to others, as LVM's do.
    """

    def folder(controller: str) -> str:
        is_hybrid = controller == UNIFIED and os.path.isdir(f"{root}/unified")
        return f"{root}/{'unified' if is_hybrid else controller}{paths[controller]}"

    def read(controller: str, file: str) -> str | None:
        return read_text(f"{folder(controller)}/{file}") if controller in paths else None

    inode = None
    with contextlib.suppress(KeyError, OSError):
        inode = os.stat(folder("cpuacct" if "cpuacct" in paths else UNIFIED)).st_ino
    cpu_seconds = None
    if (nanoseconds := number_in(read("cpuacct", "cpuacct.usage"))) is not None:
        cpu_seconds = nanoseconds / 1e9
    elif (microseconds := number_after("usage_usec", read(UNIFIED, "cpu.stat"))) is not None:
        cpu_seconds = microseconds / 1e6
    # Not cpuset.cpus.effective, which gives an unconfined job every CPU.
    cpus = read("cpuset", "cpuset.cpus") or read(UNIFIED, "cpuset.cpus")
    peak = read("memory", "memory.max_usage_in_bytes") or read(UNIFIED, "memory.peak")
    memory = read("memory", "memory.stat") or read(UNIFIED, "memory.stat")
    charged = read("memory", "memory.usage_in_bytes") or read(UNIFIED, "memory.current")
    used = _memory_used(memory)
    devices = read(UNIFIED, "io.stat")
    return Counters(
        inode=inode,
        cores=len(cpu_set(cpus or "")) or None,
        cpu_seconds=cpu_seconds,
        memory_used_bytes=used,
        cache_bytes=max((number_in(charged) or 0) - (used or 0), _files_cached(memory)),
        peak_memory_bytes=number_in(peak),
        disk_read_bytes=_sum_over_devices("rbytes", devices, stacked),
        disk_written_bytes=_sum_over_devices("wbytes", devices, stacked),
    )


def _memory_used(stat: str | None) -> int | None:
    """Leaves out the page cache, which fills whatever room a job leaves."""
    for private, shared in (("total_rss", "total_shmem"), ("anon", "shmem")):
        if (used := number_after(private, stat)) is not None:
            return used + (number_after(shared, stat) or 0)
    return None


def _files_cached(stat: str | None) -> int:
    """The kernel lists shared memory and tmpfs among the files, but cannot drop them."""
    for files, shared in (("total_cache", "total_shmem"), ("file", "shmem")):
        if (cached := number_after(files, stat)) is not None:
            return max(cached - (number_after(shared, stat) or 0), 0)
    return 0


def _sum_over_devices(key: str, stat: str | None, stacked: Container[int]) -> int | None:
    """Counts only disks, if any is listed: a volume's bytes also count for the disk below it."""
    rows = re.findall(rf"^([0-9]+):[0-9]+ .*?\b{key}=([0-9]+)", stat or "", re.M)
    disks = [int(size) for major, size in rows if int(major) not in stacked]
    return sum(disks or [int(size) for _, size in rows]) if rows else None
