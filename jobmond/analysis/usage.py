"""Joins a scheduler's job with what each of its nodes has measured of it.

Only the job's own hosts and owner count. Where anything is missing, it has no usage at all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from jobmond.model import GPU_USE, Job, Usage

JobKey = tuple[str, str]  # the scheduler, and the id that the job has on its nodes
NO_PROCESS = Usage(cores_busy=0, load=0)  # on a node where the job has none


class Sample(NamedTuple):
    """One job on one node, at one time."""

    time: float
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    usage: Usage
    owner: str | None = None  # None if it is hidden, or if only the scheduler's helpers run
    gpu_use: tuple[float | None, ...] = (None,) * len(GPU_USE)  # the job's fields of those names
    peak_own_memory_bytes: int | None = None
    interval: float | None = None  # between the node's polls


class Stray(NamedTuple):
    """A group of similar processes of one user, which belong to no job."""

    node: str
    owner: str | None
    command: str | None
    age_seconds: int | None  # of the oldest
    processes: int | None
    is_login: bool  # a login session, with no real work in it
    job: str | None  # that left them


class MissingGpus(NamedTuple):
    """Those of one node's cards that do not answer."""

    missing: int
    cards: int  # all that the node should have
    buses: Sequence[str]
    cause: str


class NodeReport(NamedTuple):
    """The node backend's last poll of one node."""

    time: float
    running: Mapping[JobKey, Sequence[Sample]]  # several, if several users give the same id
    departed: Mapping[JobKey, float]  # the CPU seconds of jobs that have no process there now
    strays: Mapping[JobKey, Sequence[Sample]]  # only their environment names the job
    late: Collection[JobKey]  # whose record is an earlier poll's, or lacks a part
    is_whole: bool  # false if it is known that some record or list has not arrived
    stray_processes: int = 0  # without those of login sessions
    named_strays: Sequence[tuple[str | None, Stray]] = ()  # each with its job's scheduler
    missing_gpus: MissingGpus | None = None
    tells_of_gpus: bool = False  # without that, no card is missing and none is known to answer


class FromNodes(NamedTuple):
    """What the nodes had reported when a poll was made."""

    scheduler: str  # the node backend's word for it
    reports: Mapping[str, NodeReport]  # by host name
    failure: str | None = None  # why they could not be read


class Samples:
    """The nodes' reports are given by host name. `nodes` are the scheduler's names for its own."""

    def __init__(
        self, scheduler: str, reports: Mapping[str, NodeReport], nodes: Iterable[str]
    ) -> None:
        self._scheduler = scheduler
        self._reports = _by_node(reports, set(nodes))
        placed = set(map(id, self._reports.values()))
        self._unplaced: dict[JobKey, list[Sample]] = {}  # of hosts that the scheduler does not name
        for report in (report for report in reports.values() if id(report) not in placed):
            for key, samples in report.running.items():
                self._unplaced.setdefault(key, []).extend(samples)

    @property
    def has_reports(self) -> bool:
        """Of any node that the scheduler names."""
        return bool(self._reports)

    @property
    def reporting_nodes(self) -> dict[str, bool]:
        """Each with whether it tells of its GPUs."""
        return {node: report.tells_of_gpus for node, report in self._reports.items()}

    def of(self, job: Job) -> list[Sample]:
        """A sample for each of the job's nodes, or none at all."""
        if not (self._reports or self._unplaced):
            return []
        key = self._scheduler, job.node_side_id or job.id
        reports = [self._reports[host] for host in job.hosts if host in self._reports]
        # Ganglia may know some of its nodes by other names, or by their addresses.
        elsewhere = _own(job, self._unplaced.get(key, ())) if len(reports) < len(job.hosts) else []
        if len(reports) + len(elsewhere) != len(job.hosts):
            return []
        seen = any(
            _own(job, (*report.running.get(key, ()), *report.strays.get(key, ())))
            for report in reports
        )
        if not (seen or elsewhere):  # its nodes may be unable to see it, which proves no idleness
            return []
        samples = [_on_node(job, key, report) for report in reports]
        return [] if None in samples else [*filter(None, samples), *elsewhere]

    def missing_gpus(self) -> dict[str, MissingGpus]:
        """By node."""
        reports = self._reports.items()
        return {node: report.missing_gpus for node, report in reports if report.missing_gpus}

    def strays(self, holding: Sequence[Job]) -> dict[str, int]:
        """By node, its processes of no job. What a job starts through ssh is its own."""
        found = {
            node: report.stray_processes
            for node, report in self._reports.items()
            if report.stray_processes
        }
        if not found:
            return found
        for job in holding:
            key = self._scheduler, job.node_side_id or job.id
            for host in found.keys() & job.hosts:
                claimed = _own(job, self._reports[host].strays.get(key, ()))
                found[host] -= sum(sample.usage.processes or 0 for sample in claimed)
        return found

    def named_strays(self, holding: Sequence[Job]) -> list[Stray]:
        """Login sessions come last. Apart from that, the oldest come first."""
        listed = [
            (scheduler, stray._replace(node=node))
            for node, report in self._reports.items()
            for scheduler, stray in report.named_strays
        ]
        if not listed:
            return []
        owners = {
            (job.node_side_id or job.id, host): job.owner for job in holding for host in job.hosts
        }

        def is_at_work(scheduler: str | None, stray: Stray) -> bool:
            key = stray.job or "", stray.node
            is_of_a_job = scheduler == self._scheduler and key in owners
            return is_of_a_job and stray.owner in (None, owners[key])

        found = [stray for scheduler, stray in listed if not is_at_work(scheduler, stray)]
        return sorted(found, key=lambda stray: (stray.is_login, -(stray.age_seconds or 0)))


def _by_node(reports: Mapping[str, NodeReport], nodes: set[str]) -> dict[str, NodeReport]:
    """Ganglia and the scheduler may each have a node's name with or without its domain."""
    if not reports:
        return {}
    hosts: dict[str, list[str]] = {}
    for host in reports:
        hosts.setdefault(_short(host), []).append(host)
    namesakes = Counter(map(_short, nodes))
    found = {}
    for node in nodes:
        alike = hosts.get(_short(node), [])
        if len(alike) > 1 or namesakes[_short(node)] > 1:
            alike = [host for host in alike if f"{host}.".lower().startswith(f"{node}.".lower())]
        if alike:
            found[node] = reports[min(alike, key=len)]
    return found


def _on_node(job: Job, key: JobKey, report: NodeReport) -> Sample | None:
    strays = [sample for sample in report.strays.get(key, ()) if sample.owner in (None, job.owner)]
    own = _own(job, report.running.get(key, ()))
    if len(own) > 1:  # two users give this id, and their names are hidden
        return None
    if own and own[0].usage.processes:  # the node has already added its owner's strays to it
        return own[0]
    if any(sample.owner is None for sample in strays):  # nobody can tell whose work that is
        return None
    further = sum(sample.cpu_seconds or 0 for sample in strays)
    if own:
        sample = own[0]
        if not strays or sample.cpu_seconds is None:
            return sample
        return Sample(sample.time, sample.cpu_seconds + further, None, Usage())
    if key in report.running or key in report.late or not report.is_whole:
        return None
    # The job has no process here now, but an earlier step may have worked here.
    seconds = report.departed.get(key, 0) + further
    usage = Usage() if strays else NO_PROCESS
    peak = None if seconds or strays else 0
    return Sample(report.time, seconds, peak, usage, peak_own_memory_bytes=peak)


def _own(job: Job, samples: Iterable[Sample]) -> list[Sample]:
    return [sample for sample in samples if job.owner is None or sample.owner in (None, job.owner)]


def _short(host: str) -> str:
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0].lower()
