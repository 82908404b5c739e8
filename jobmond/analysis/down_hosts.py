"""Jobs that hold a host which is down.

A scheduler goes on listing such a job, with the last figures that the host sent. Its run time
grows and its CPU time does not, so it looks idle, whatever it does.
"""

from __future__ import annotations

from collections.abc import Sequence

from jobmond.model import HOLDING, Job, Node


def marked(jobs: Sequence[Job], nodes: Sequence[Node]) -> list[Job]:
    """The jobs. Those on such a host get `down_hosts`, and lose their use and their verdicts."""
    down = {node.name for node in nodes if node.state == "down"}
    if not down:
        return list(jobs)
    return [
        _unmeasured(job)._replace(down_hosts=tuple(host for host in job.hosts if host in down))
        if holds_its_hosts(job) and not down.isdisjoint(job.hosts)
        else job
        for job in jobs
    ]


def holds_its_hosts(job: Job) -> bool:
    # Some schedulers call a job's state unknown for this very reason.
    return job.state in HOLDING or (job.state == "unknown" and not job.end_time)


def _unmeasured(job: Job) -> Job:
    """Its peaks stay, since it did reach them."""
    return job._replace(
        cpu_seconds=None,
        measured_seconds=None,
        gpu_seconds=None,
        gpu_measured_seconds=None,
        use_now=None,
        verdicts=(),
        wasted_core_hours=None,
        wasted_gpu_hours=None,
        waste_score=None,
    )
