"""For maintenance: by when jobs will have ended, and so by when their nodes will be empty."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from jobmond.analysis.down_hosts import holds_its_hosts
from jobmond.model import Job, Node

# A scheduler looks at the limits now and then, and gives a job time to stop: 30 s each in Slurm.
GRACE_SECONDS = 60


def latest_end(job: Job, now: float) -> float:
    """Of a job that holds its hosts. Infinite if nothing bounds it."""
    if job.state != "running" or job.down_hosts:
        return math.inf
    if job.is_ending:
        return now + GRACE_SECONDS
    # Time in suspension does not count, so the run time is the better guide.
    began = job.start_time if job.run_seconds is None else now - job.run_seconds
    if not (began and job.time_limit_seconds):
        return math.inf
    end = began + job.time_limit_seconds + GRACE_SECONDS
    return end if end >= now else math.inf  # its limit is not enforced


def may_run_at(job: Job, time: float, now: float) -> bool:
    return holds_its_hosts(job) and latest_end(job, now) > time


def marked(nodes: Sequence[Node], jobs: Iterable[Job], now: float, are_all: bool) -> list[Node]:
    """The nodes, with `has_jobs`; and with `empty_by`, to the minute, if the jobs `are_all`."""
    ends: dict[str, float] = {}
    for job in jobs:
        if job.hosts and holds_its_hosts(job):
            end = latest_end(job, now) if are_all else math.inf
            for host in job.hosts:
                if end > ends.get(host, 0):
                    ends[host] = end

    def with_end(node: Node, end: float) -> Node:
        empty_by = None if end == math.inf else 60 * math.ceil(end / 60)
        return node._replace(has_jobs=True, empty_by=empty_by)

    return [with_end(node, ends[node.name]) if node.name in ends else node for node in nodes]
