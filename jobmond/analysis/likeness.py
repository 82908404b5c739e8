"""Which runs are alike, so that they tell what the next one will need."""

from __future__ import annotations

from collections.abc import Hashable

from jobmond.model import Job


def kind_of(job: Job) -> Hashable:
    """Equal for like runs of one backend."""
    return job.owner, job.nodes, job.cores, job.gpus, job.memory_bytes, job.time_limit_seconds
