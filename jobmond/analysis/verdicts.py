"""Joins what a job holds with what it uses, and names the waste."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobmond.analysis.efficiency import with_run_time
from jobmond.analysis.usage import NodeReports, Usage
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.model import Detail, Job, Snapshot
from jobmond.toolkit import measures
from jobmond.toolkit.numbers import percent
from jobmond.toolkit.terminal import counted, size

ONE_CORE = 1.01  # the accounting of a fully busy core can come out a little above 1


class Use(NamedTuple):
    """What is known of a job's use. `busy` has the mean number of busy cores on each node."""

    seconds: int
    busy: Sequence[float]
    usages: Sequence[Usage] = ()


class Judge:
    def __init__(self, config: Config) -> None:
        self.min_seconds = config[settings.VERDICT_MIN_SECONDS]
        self.idle = config[settings.VERDICT_IDLE_PERCENT] / 100
        self.serial = config[settings.VERDICT_SERIAL_PERCENT] / 100
        self.load = config[settings.VERDICT_LOAD_PERCENT] / 100
        self.memory = config[settings.VERDICT_MEMORY_PERCENT] / 100
        self.memory_bytes = config[settings.VERDICT_MEMORY_MB] << 20

    def annotate(self, backend: str, snapshot: Snapshot, reports: NodeReports, now: float) -> None:
        """Adds usage and verdicts to the running jobs, and their sums to the figures."""
        jobs = snapshot.jobs or []
        measured, busy, wasteful = 0, 0.0, 0
        for index, job in enumerate(jobs):
            if job.state != "running" or not job.cores:
                continue
            measurement = _measure(job, reports.of(backend, job), now)
            if measurement:
                job, use = measurement
                verdicts = dict(self._verdicts(job, use))
                jobs[index] = job._replace(details=job.details + _details(job, use, verdicts))
                measured += job.cores or 0
                busy += min(_busy_now(use), job.cores or 0)
                wasteful += bool(verdicts)
        if measured:
            figures = measured, busy, measured - busy, percent(busy, measured), wasteful
            snapshot.figures.update(zip(measures.EFFICIENCY, figures))

    def _verdicts(self, job: Job, use: Use) -> Iterator[tuple[str, str]]:
        if use.seconds < self.min_seconds:
            return
        cores, busy = job.cores or 0, sum(use.busy)
        pinned = [
            usage
            for usage in use.usages
            if (usage.busy_processes or 0) > 1 and usage.busy_cpus_allowed == 1
        ]
        unused = sum(node < self.idle for node in use.busy)
        load = sum(usage.load or 0 for usage in use.usages)
        if busy < self.idle:
            yield "idle", f"idle job: {busy:.2f} of {counted(cores, 'core')} busy"
            return
        if pinned:
            ranks = max(usage.busy_processes or 0 for usage in pinned)
            yield "pinned", f"ranks pinned to one core: {ranks:.0f} busy processes share it"
        elif len(use.busy) == 1 and cores > 1 and not job.gpus and self.serial <= busy <= ONE_CORE:
            yield (
                "serial",
                f"serial code on many cores: {busy:.1f} of {counted(cores, 'core')} busy",
            )
        if unused:
            yield "unused_node", f"unused node: {unused} of {len(use.busy)} nodes idle"
        if load > self.load * cores and use.seconds >= 2 * self.min_seconds:
            yield "oversubscribed", f"oversubscribed: load {load:.0f} on {counted(cores, 'core')}"
        peak, asked = job.peak_memory_bytes, job.memory_bytes
        if peak and asked and peak < self.memory * asked and asked - peak >= self.memory_bytes:
            yield "memory", f"memory far below the request: peak {size(peak)} of {size(asked)}"


def _measure(job: Job, usages: Sequence[Usage], now: float) -> tuple[Job, Use] | None:
    """The job with its usage filled in. The nodes' figures come before the scheduler's."""
    if usages and job.start_time and all(usage.cpu_seconds is not None for usage in usages):
        ages = [(usage.reported or 0) - job.start_time for usage in usages]
        if min(ages) < 1:
            return None
        busy = [(usage.cpu_seconds or 0) / age for usage, age in zip(usages, ages)]
        peaks = [usage.peak_memory_bytes for usage in usages]
        peak = job.peak_memory_bytes if None in peaks else int(sum(one or 0 for one in peaks))
        seconds = int(min(ages))
        job = job._replace(
            run_seconds=seconds, cpu_seconds=sum(busy) * seconds, peak_memory_bytes=peak
        )
        return job, Use(seconds, busy, usages)
    # A scheduler does not count what a job starts on its other nodes through ssh.
    if job.cpu_seconds is not None and len(job.hosts) == 1:
        job = with_run_time(job, now)
        if job.run_seconds:
            return job, Use(job.run_seconds, [(job.cpu_seconds or 0) / job.run_seconds])
    return None


def _busy_now(use: Use) -> float:
    """Over the nodes' last interval where they say, so that the graph follows the cluster."""
    if use.usages and all(usage.cores_busy is not None for usage in use.usages):
        return sum(usage.cores_busy or 0 for usage in use.usages)
    return sum(use.busy)


def _details(job: Job, use: Use, verdicts: dict[str, str]) -> tuple[tuple[str, Detail], ...]:
    if not verdicts:
        return ()
    idle_cores = max((job.cores or 0) - sum(use.busy), 0)
    return (
        ("verdict", ",".join(verdicts)),
        ("verdict_text", tuple(verdicts.values())),
        ("wasted_core_hours", round(idle_cores * use.seconds / 3600, 2)),
    )
