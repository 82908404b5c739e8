"""Tells a job that waits for nodes that are out from one that waits for room.

Slurm gives both one reason: "Nodes required for job are DOWN, DRAINED or reserved for jobs in
higher priority partitions".
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from jobmond.model import Job, Node


def marked(jobs: list[Job], nodes: Sequence[Node]) -> list[Job]:
    """Those that Slurm has not planned, and that may need a node that is out, are `unavailable`."""

    @functools.cache
    def left_in_service(queue: str) -> tuple[int, int, int] | None:
        """Nodes, cores and GPUs. None if no node is out."""
        own = [node for node in nodes if not set(queue.split(",")).isdisjoint(node.queues)]
        up = [node for node in own if node.state not in ("down", "offline")]
        if len(up) == len(own):
            return None
        return len(up), sum(node.cores or 0 for node in up), sum(node.gpus or 0 for node in up)

    def is_kept_out(job: Job) -> bool:
        if job.planned_hosts is not None or not (job.reason or "").startswith("Nodes"):
            return False
        left = left_in_service(job.queue or "")
        if left is None:
            return False
        wanted = job.nodes, job.cores, job.gpus
        return job.is_choosy or any((size or 0) > has for size, has in zip(wanted, left))

    return [
        job._replace(reason_class="unavailable")
        if job.reason_class == "resources" and is_kept_out(job)
        else job
        for job in jobs
    ]
