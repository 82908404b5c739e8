"""How much of what a job holds it uses, where its usage is known."""

from __future__ import annotations

from typing import NamedTuple

from jobmond.model import Job, Run
from jobmond.toolkit.numbers import percent


class Shares(NamedTuple):
    time_limit_used_percent: float | None
    cpu_efficiency_percent: float | None
    memory_efficiency_percent: float | None
    gpu_efficiency_percent: float | None


def shares(job: Job) -> Shares:
    core_seconds = (job.measured_seconds or job.run_seconds or 0) * (job.cores or 0)
    return Shares(
        percent(job.run_seconds, job.time_limit_seconds),
        percent(job.cpu_seconds, core_seconds),
        percent(peak_memory(job), job.memory_bytes),
        percent(job.gpu_seconds, job.gpu_measured_seconds),
    )


def peak_memory(job: Job | Run) -> int | None:
    """Without the page cache, where that is known."""
    return job.peak_own_memory_bytes or job.peak_memory_bytes


def time_left(job: Job) -> int | None:
    """The seconds until a running job reaches its limit; 0 once it is past that."""
    is_at_work = job.state == "running" and not job.is_ending
    if not (is_at_work and job.time_limit_seconds) or job.run_seconds is None:
        return None
    return max(job.time_limit_seconds - job.run_seconds, 0)


def with_run_time(job: Job, now: float) -> Job:
    """Backends may leave a running job's time out, since it changes at every poll."""
    if job.state == "running" and job.run_seconds is None and job.start_time:
        return job._replace(run_seconds=max(int(now - job.start_time), 0))
    return job
