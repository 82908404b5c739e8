"""Joins a scheduler's job with what each of its nodes has measured of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from jobmond.model import Job, Usage

JobKey = tuple[str, str]  # the scheduler, and the id that the job has on its nodes


class Sample(NamedTuple):
    """One job on one node, at one time."""

    time: float
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    usage: Usage


class NodeReport(NamedTuple):
    """The node backend's last poll of one node."""

    time: float
    running: Mapping[JobKey, Sample]
    departed: Mapping[JobKey, float]  # the CPU seconds of jobs that have no process there now


class Samples:
    """The nodes' reports, which are given by host name, sorted by job."""

    def __init__(self, scheduler: str, reports: Mapping[str, NodeReport]) -> None:
        self._scheduler = scheduler
        self._reports = {_short(host): report for host, report in reports.items()}
        self._by_job: dict[JobKey, dict[str, Sample]] = {}
        for host, report in self._reports.items():
            for key, sample in report.running.items():
                self._by_job.setdefault(key, {})[host] = sample

    def of(self, job: Job) -> list[Sample]:
        """A sample for each of the job's nodes, or none at all if one of them has not reported."""
        key = self._scheduler, job.node_side_id or job.id
        found = self._by_job.get(key, {})
        if not found:  # its nodes may be unable to see it, which is no proof that it is idle
            return []
        if len(found) >= len(job.hosts):  # enough, even if Ganglia has other names for them
            return list(found.values())
        hosts = [_short(host) for host in job.hosts]
        if not all(host in self._reports for host in hosts):
            return []
        return [found.get(host) or _without_process(key, self._reports[host]) for host in hosts]


def _without_process(key: JobKey, report: NodeReport) -> Sample:
    """The job has no process on this node now, but an earlier step may have worked there."""
    seconds = report.departed.get(key, 0)
    return Sample(report.time, seconds, None if seconds else 0, Usage(cores_busy=0, load=0))


def _short(host: str) -> str:
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0].lower()
