"""Queued jobs that ask for more than the whole cluster has."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jobmond.model import Job, Node

UNKNOWN_NODE = 16  # a node that does not say its size is taken for so many of the largest


def marked(jobs: list[Job], nodes: Sequence[Node]) -> list[Job]:
    """The jobs, with `can_never_start` set on those. Nodes that are down count: they may return.

    A job's count of nodes is not compared, since some schedulers put several of those on one host.
    """
    cores = _capacity([node.cores for node in nodes])
    gpus = _capacity([node.gpus for node in nodes])
    memory = _capacity([node.memory_bytes for node in nodes])
    too_large = {
        job.id
        for job in jobs
        if job.state == "queued"
        and ((job.cores or 0) > cores or (job.gpus or 0) > gpus or (job.memory_bytes or 0) > memory)
    }
    if not too_large or not are_all_listed(jobs, nodes):
        return jobs
    return [job._replace(can_never_start=True) if job.id in too_large else job for job in jobs]


def _capacity(sizes: Sequence[int | None]) -> float:
    """No limit if no node has any, since the scheduler may then not count them."""
    known = list(filter(None, sizes))
    return sum(known) + sizes.count(None) * UNKNOWN_NODE * max(known) if known else math.inf


def are_all_listed(jobs: Sequence[Job], nodes: Sequence[Node]) -> bool:
    """Saved output may have only some of the nodes."""
    names = {node.name for node in nodes}
    return all(names.issuperset(job.hosts) for job in jobs if job.state == "running")
