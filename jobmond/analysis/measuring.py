"""What a job has used, from its nodes' samples or else from its scheduler."""

from __future__ import annotations

from collections.abc import Sequence
from math import isnan, nan
from typing import Any, NamedTuple

from jobmond.analysis.efficiency import with_run_time
from jobmond.analysis.usage import NO_PROCESS, Sample
from jobmond.model import GPU_USE, Job, Usage, UseNow
from jobmond.toolkit.numbers import column_sums

LONGEST_LAG_SECONDS = 300


class Use(NamedTuple):
    """What is known of a job's use over the `seconds` that it has run."""

    seconds: int
    busy: Sequence[float]  # for each node, the mean number of busy cores
    usages: Sequence[Usage] = ()  # for each node, what it does now
    has_opened_gpus: bool = False
    gpus_busy: float | None = None  # the mean number, whether the scheduler gave them or not

    def total(self, field: str) -> Any:
        """One of Usage's figures, summed over the nodes; None unless each gives it."""
        values = [getattr(usage, field) for usage in self.usages]
        return sum(values) if values and None not in values else None

    @property
    def busy_now(self) -> float:
        """Over the nodes' last interval where they say, so that the graph follows the cluster."""
        now: float | None = self.total("cores_busy")
        return sum(self.busy) if now is None else now


def measure(job: Job, samples: Sequence[Sample], now: float) -> tuple[Job, Use] | None:
    """The job with its use filled in. The nodes' figures come before the scheduler's."""
    if samples and job.start_time and all(sample.cpu_seconds is not None for sample in samples):
        began = job.start_time + _seconds_suspended(job, now)
        ages = [sample.time - began for sample in samples]
        if min(ages) < 1:
            return None
        busy = [(sample.cpu_seconds or 0) / age for sample, age in zip(samples, ages)]
        peaks = [sample.peak_memory_bytes for sample in samples]
        peak = job.peak_memory_bytes if None in peaks else int(sum(size or 0 for size in peaks))
        own = [sample.peak_own_memory_bytes for sample in samples]
        seconds = int(min(ages))
        job = job._replace(
            run_seconds=seconds,
            measured_seconds=seconds,
            cpu_seconds=sum(busy) * seconds,
            peak_memory_bytes=peak,
            peak_own_memory_bytes=None if None in own else int(sum(filter(None, own))) or None,
            use_now=_use_now(job, samples),
        )
        return _with_gpus(job, Use(seconds, busy, [sample.usage for sample in samples]), samples)
    # A scheduler does not count what a job starts on its other nodes through ssh.
    if job.cpu_seconds is not None and len(job.hosts) == 1:
        job = with_run_time(job, now)
        if job.run_seconds:
            return job, Use(job.run_seconds, [(job.cpu_seconds or 0) / job.run_seconds])
    return None


def _use_now(job: Job, samples: Sequence[Sample]) -> UseNow | None:
    """A figure is known only if each node that has a process of the job gives it."""
    time, interval = samples[0].time, 1.0
    cores = memory = gpus = held = 0.0  # one loop, and NaN for unknown, since this has to be quick
    has_unused_node = False
    for sample in samples:
        usage = sample.usage
        time = sample.time if sample.time < time else time
        interval = sample.interval or interval
        if usage is NO_PROCESS:
            has_unused_node = True
            continue
        cores += nan if usage.cores_busy is None else usage.cores_busy
        memory += nan if usage.memory_used_bytes is None else usage.memory_used_bytes
        if usage.gpus_held:
            held += usage.gpus_held
            gpus += nan if usage.gpus_busy is None else usage.gpus_busy
    if isnan(cores) and isnan(memory):
        return None
    has_all_gpus = held and (held == job.gpus or has_unused_node) and not isnan(gpus)
    return UseNow(
        time,
        interval,
        None if isnan(cores) else cores,
        None if isnan(memory) else int(memory),
        gpus if has_all_gpus else None,
    )


def _seconds_suspended(job: Job, now: float) -> float:
    if job.run_seconds is None or not job.start_time:
        return 0
    gap = max(now - job.start_time - job.run_seconds, 0)
    # A scheduler that has the job's CPU time has both from its nodes, and gets them late.
    return gap if job.cpu_seconds is None or gap > LONGEST_LAG_SECONDS else 0


def _with_gpus(job: Job, use: Use, samples: Sequence[Sample]) -> tuple[Job, Use]:
    """They are the job's figures only if the nodes have found as many as the scheduler gave it."""
    with_any = [sample for sample in samples if sample.usage.gpus_held or any(sample.gpu_use)]
    if not with_any:
        return job, use
    totals: dict[str, Any] = dict(zip(GPU_USE, column_sums(sample.gpu_use for sample in with_any)))
    held = sum(sample.usage.gpus_held or 0 for sample in with_any)
    watched = totals["gpu_measured_seconds"]
    use = use._replace(
        has_opened_gpus=bool(totals["peak_gpu_memory_bytes"]),
        gpus_busy=(held or 1) * (totals["gpu_seconds"] or 0) / watched if watched else None,
    )
    untouched = sum(not sample.cpu_seconds and sample.usage == NO_PROCESS for sample in samples)
    # A node on which the job has never had a process holds as many as the others, and idle.
    is_even = held * len(samples) == (job.gpus or 0) * (len(samples) - untouched)
    has_unseen_gpus = untouched and is_even
    if watched and held and has_unseen_gpus:
        totals.update(gpu_measured_seconds=watched * (job.gpus or 0) / held, gpu_energy_joules=None)
        held = job.gpus or 0
    return (job._replace(**totals) if held == job.gpus else job), use
