"""Turns a listing's records into jobs or nodes, so that one bad record costs only itself.

>>> snapshot = Snapshot()
>>> add_jobs(snapshot, ["4", "many"], lambda line: Job(line, "queued", cores=int(line)))
>>> len(snapshot.jobs), snapshot.skipped
(1, 1)
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Callable, TypeVar

from jobmond.errors import ReadError, excerpt
from jobmond.model import Job, Node, Snapshot

__all__ = ["MAX_HOSTS_PER_JOB", "add_jobs", "add_nodes", "cut_off", "is_truncated", "nonsense"]

Raw = TypeVar("Raw")
Record = TypeVar("Record", Job, Node)

MAX_RECORDS = 1_000_000
MAX_HOSTS_PER_JOB = 100_000
MAX_HOSTS_PER_LISTING = 2_000_000


def add_jobs(snapshot: Snapshot, raws: Iterable[Raw], parse: Callable[[Raw], Job]) -> None:
    """Adds `parse(raw)` for each record, unless it raises ValueError. The last of an id wins."""
    jobs = {job.id: job for job in snapshot.jobs or ()}
    hosts = 0
    for job in _readable(snapshot, "job", raws, parse):
        if (other := jobs.setdefault(job.id, job)) is not job:
            jobs[job.id] = job
            if (other.owner, other.submit_time) != (job.owner, job.submit_time):
                twins = f"two jobs have the id {job.id}"
                snapshot.problems.append(f"{twins}; only the later one counts")
        hosts += len(job.hosts)
        if hosts > MAX_HOSTS_PER_LISTING:
            raise ReadError(f"the jobs name more than {MAX_HOSTS_PER_LISTING:,} hosts in all")
    snapshot.jobs = list(jobs.values())


def add_nodes(
    snapshot: Snapshot,
    raws: Iterable[Raw],
    parse: Callable[[Raw], Node],
    merge: Callable[[Node, Node], Node] | None = None,
) -> None:
    """As `add_jobs`, for nodes. If given, `merge(earlier, later)` joins two of the same name."""
    nodes = {node.name: node for node in snapshot.nodes or ()}
    for node in _readable(snapshot, "node", raws, parse):
        earlier = nodes.get(node.name)
        nodes[node.name] = merge(earlier, node) if merge and earlier else node
    snapshot.nodes = list(nodes.values())


def _readable(
    snapshot: Snapshot, noun: str, raws: Iterable[Raw], parse: Callable[[Raw], Record]
) -> Iterable[Record]:
    number = bad = 0
    for number, raw in enumerate(raws, 1):
        if number > MAX_RECORDS:
            raise ReadError(f"there are more than {MAX_RECORDS:,} {noun} records")
        try:
            yield parse(raw)
        except ValueError as error:
            bad += 1
            snapshot.skip(f"{noun} record {number}", error)
    if number and bad == number:  # that is nonsense, not an idle cluster
        raise ReadError(f"no {noun} record could be read; {snapshot.problems[-1]}")


def is_truncated(records: Sequence[Collection[str]], usual: Iterable[str]) -> bool:
    """Whether the last record lacks one of the usual keys, which all before it have."""
    *earlier, last = records
    return bool(earlier) and any(
        key not in last and all(key in record for record in earlier) for key in usual
    )


def cut_off(what: str) -> ReadError:
    """The error for a listing that ends early."""
    return ReadError(f"{what} is cut off, or a part of a record is missing")


def nonsense(what: str, text: str) -> ReadError:
    """The error for text that is no such listing at all."""
    start = re.sub(r"\s+", " ", text[:400].strip())
    return ReadError(f"{what} is not in the expected form: it begins {excerpt(start)}")
