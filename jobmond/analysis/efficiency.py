"""How much of what a job holds it uses, where its usage is known."""

from __future__ import annotations

from jobmond.model import Job
from jobmond.toolkit.numbers import percent


def shares(job: Job) -> dict[str, float | None]:
    core_seconds = (job.run_seconds or 0) * (job.cores or 0)
    return {
        "time_limit_used_percent": percent(job.run_seconds, job.time_limit_seconds),
        "cpu_efficiency_percent": percent(job.cpu_seconds, core_seconds),
        "memory_efficiency_percent": percent(job.peak_memory_bytes, job.memory_bytes),
    }


def with_run_time(job: Job, now: float) -> Job:
    """Backends may leave a running job's time out, since it changes at every poll."""
    if job.state == "running" and job.run_seconds is None and job.start_time:
        return job._replace(run_seconds=max(int(now - job.start_time), 0))
    return job
