"""Jobs and nodes as the objects of `--format json`."""

from __future__ import annotations

from typing import Any

from jobmond.analysis import efficiency
from jobmond.feed import Poll
from jobmond.model import Job, Node


def job_object(poll: Poll, job: Job) -> dict[str, Any]:
    job = efficiency.with_run_time(job, poll.as_of)
    return {
        "backend": poll.backend,
        **job._asdict(),
        "reason_class": job.reason_class if job.state == "queued" else None,
        "placements": [placement._asdict() for placement in job.placements],
        "categories": [category._asdict() for category in job.categories],
        "details": dict(job.details),
        **efficiency.shares(job),
    }


def node_object(poll: Poll, node: Node) -> dict[str, Any]:
    return {"backend": poll.backend, **node._asdict()}
