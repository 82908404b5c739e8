"""What the node backend says of each job, as read back from gmond."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from jobmond.model import Job
from jobmond.outputs.ganglia.readback import Hosts
from jobmond.outputs.ganglia.records import syntax

PREFIX = "jobmond_node_"
_RECORD = re.compile(PREFIX + r"job_0_(.+)")
_DEPARTED = re.compile(r"(?:^|;)(\w+),([^,;]+),([0-9]{1,18})(?=;|$)")


class Usage(NamedTuple):
    """One job on one node. The fields are keys of the node backend's record."""

    reported: float | None = None
    cpu_seconds: float | None = None
    cores_busy: float | None = None
    load: float | None = None
    peak_memory_bytes: float | None = None
    busy_processes: float | None = None
    busy_cpus_allowed: float | None = None


class NodeReports:
    """Anyone who can reach gmond can send a record, so a figure that makes no sense is unknown."""

    def __init__(self, hosts: Hosts) -> None:
        self._heartbeats: dict[str, float] = {}
        self._jobs: dict[tuple[str, str], dict[str, Usage]] = {}
        self._departed: dict[tuple[str, str, str], float] = {}
        for host, metrics in hosts.items():
            held = metrics.get(PREFIX + "heartbeat")
            heartbeat = _number(held.value if held else None)
            if heartbeat is None:
                continue
            self._heartbeats[_short(host)] = heartbeat
            departed = metrics.get(PREFIX + "departed")
            for scheduler, job_id, seconds in _DEPARTED.findall(departed.value if departed else ""):
                self._departed[scheduler, job_id, _short(host)] = float(seconds)
            for name, held in metrics.items():
                if record := _RECORD.fullmatch(name):
                    pairs = syntax.parse(held.value)
                    usage = Usage(*(_number(pairs.get(key)) for key in Usage._fields))
                    if usage.reported is not None and usage.reported >= heartbeat:
                        job = pairs.get("scheduler", ""), pairs.get("id", record[1])
                        self._jobs.setdefault(job, {})[_short(host)] = usage

    def of(self, backend: str, job: Job) -> list[Usage]:
        """A usage for each of the job's nodes, or none at all if one of them has not reported."""
        key = backend, job.node_side_id or job.id
        found = self._jobs.get(key, {})
        if not found:  # its nodes may be unable to see it, which is no proof that it is idle
            return []
        if len(found) >= len(job.hosts):  # enough, even if Ganglia has other names for them
            return list(found.values())
        hosts = [_short(host) for host in job.hosts]
        if not all(host in self._heartbeats for host in hosts):
            return []
        return [found.get(host) or self._without_process(*key, host) for host in hosts]

    def _without_process(self, backend: str, job_id: str, host: str) -> Usage:
        """The job has none on this node now, but an earlier step may have worked there."""
        seconds = self._departed.get((backend, job_id, host), 0)
        peak = None if seconds else 0
        return Usage(self._heartbeats[host], seconds, cores_busy=0, load=0, peak_memory_bytes=peak)


def _short(host: str) -> str:
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0].lower()


def _number(word: str | None) -> float | None:
    try:
        number = float(word or "")
    except ValueError:
        return None
    return number if math.isfinite(number) and 0 <= number < 1e20 else None
