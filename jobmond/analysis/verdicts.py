"""Joins what a job holds with what it uses, and names the waste."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobmond.analysis.efficiency import with_run_time
from jobmond.analysis.usage import Sample, Samples
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.model import Figures, Job, Usage, Verdict
from jobmond.toolkit import measures
from jobmond.toolkit.numbers import percent
from jobmond.toolkit.terminal import counted, size

ONE_CORE = 1.01  # the accounting of a fully busy core can come out a little above 1
LONGEST_LAG_SECONDS = 300


class Use(NamedTuple):
    """What is known of a job's use over the `seconds` that it has run."""

    seconds: int
    busy: Sequence[float]  # for each node, the mean number of busy cores
    usages: Sequence[Usage] = ()  # for each node, what it does now


class Judge:
    def __init__(self, config: Config) -> None:
        self.min_seconds = config[settings.VERDICT_MIN_SECONDS]
        self.idle = config[settings.VERDICT_IDLE_PERCENT] / 100
        self.serial = config[settings.VERDICT_SERIAL_PERCENT] / 100
        self.load = config[settings.VERDICT_LOAD_PERCENT] / 100
        self.memory = config[settings.VERDICT_MEMORY_PERCENT] / 100
        self.memory_bytes = config[settings.VERDICT_MEMORY_MB] << 20

    def judge(self, jobs: Sequence[Job], samples: Samples, now: float) -> tuple[list[Job], Figures]:
        """The jobs, with use and verdicts added to those that run; and the sums of those."""
        judged = list(jobs)
        measured, busy, wasteful = 0, 0.0, 0
        for index, job in enumerate(jobs):
            if job.state != "running" or job.is_ending or not job.cores:
                continue
            if measurement := _measure(job, samples.of(job), now):
                judged[index], use = measurement
                if verdicts := tuple(self._verdicts(*measurement)):
                    idle_hours = max(job.cores - sum(use.busy), 0) * use.seconds / 3600
                    judged[index] = judged[index]._replace(
                        verdicts=verdicts, wasted_core_hours=round(idle_hours, 2)
                    )
                measured += job.cores
                busy += min(_busy_now(use), job.cores)
                wasteful += bool(verdicts)
        figures: Figures = {
            measures.CORES_MEASURED: measured,
            measures.CORES_BUSY: busy,
            measures.CORES_IDLE: measured - busy,
            measures.CPU_EFFICIENCY: percent(busy, measured),
            measures.JOBS_WASTEFUL: wasteful,
        }
        return judged, figures if measured else {}

    def judge_ended(self, job: Job) -> Job:
        """By its final figures, unless it got its verdicts while it ran."""
        seconds = job.measured_seconds
        if not seconds or not job.cores or job.cpu_seconds is None:
            return job
        busy = job.cpu_seconds / seconds
        nodes = max(len(job.hosts), 1)  # of which only the mean is known
        use = Use(seconds, [busy / nodes] * nodes)
        verdicts = job.verdicts or tuple(
            one for one in self._verdicts(job, use) if one.name != "unused_node"
        )
        idle_hours = round(max(job.cores - busy, 0) * seconds / 3600, 2)
        return job._replace(verdicts=verdicts, wasted_core_hours=idle_hours) if verdicts else job

    def _verdicts(self, job: Job, use: Use) -> Iterator[Verdict]:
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
            yield Verdict("idle", f"idle job: {busy:.2f} of {counted(cores, 'core')} busy")
            return
        if pinned:
            ranks = max(usage.busy_processes or 0 for usage in pinned)
            yield Verdict(
                "pinned", f"ranks pinned to one core: {ranks:.0f} busy processes share it"
            )
        elif len(use.busy) == 1 and cores > 1 and not job.gpus and self.serial <= busy <= ONE_CORE:
            yield Verdict(
                "serial",
                f"serial code on many cores: {busy:.1f} of {counted(cores, 'core')} busy",
            )
        if unused:
            yield Verdict("unused_node", f"unused node: {unused} of {len(use.busy)} nodes idle")
        if load > self.load * cores and use.seconds >= 2 * self.min_seconds:
            yield Verdict(
                "oversubscribed", f"oversubscribed: load {load:.0f} on {counted(cores, 'core')}"
            )
        peak, asked = job.peak_memory_bytes, job.memory_bytes
        if peak and asked and peak < self.memory * asked and asked - peak >= self.memory_bytes:
            yield Verdict(
                "memory", f"memory far below the request: peak {size(peak)} of {size(asked)}"
            )


def _measure(job: Job, samples: Sequence[Sample], now: float) -> tuple[Job, Use] | None:
    """The job with its use filled in. The nodes' figures come before the scheduler's."""
    if samples and job.start_time and all(one.cpu_seconds is not None for one in samples):
        began = job.start_time + _seconds_suspended(job, now)
        ages = [one.time - began for one in samples]
        if min(ages) < 1:
            return None
        busy = [(one.cpu_seconds or 0) / age for one, age in zip(samples, ages)]
        peaks = [one.peak_memory_bytes for one in samples]
        peak = job.peak_memory_bytes if None in peaks else int(sum(one or 0 for one in peaks))
        seconds = int(min(ages))
        job = job._replace(
            run_seconds=seconds,
            measured_seconds=seconds,
            cpu_seconds=sum(busy) * seconds,
            peak_memory_bytes=peak,
        )
        return job, Use(seconds, busy, [one.usage for one in samples])
    # A scheduler does not count what a job starts on its other nodes through ssh.
    if job.cpu_seconds is not None and len(job.hosts) == 1:
        job = with_run_time(job, now)
        if job.run_seconds:
            return job, Use(job.run_seconds, [(job.cpu_seconds or 0) / job.run_seconds])
    return None


def _seconds_suspended(job: Job, now: float) -> float:
    if job.run_seconds is None or not job.start_time:
        return 0
    gap = max(now - job.start_time - job.run_seconds, 0)
    # A scheduler that has the job's CPU time has both from its nodes, and gets them late.
    return gap if job.cpu_seconds is None or gap > LONGEST_LAG_SECONDS else 0


def _busy_now(use: Use) -> float:
    """Over the nodes' last interval where they say, so that the graph follows the cluster."""
    if use.usages and all(usage.cores_busy is not None for usage in use.usages):
        return sum(usage.cores_busy or 0 for usage in use.usages)
    return sum(use.busy)
