"""Figures for a whole cluster."""

from __future__ import annotations

import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeVar, get_args

from jobmond.analysis.tally import Bundle
from jobmond.model import Figures, Job, JobState, Node
from jobmond.toolkit import measures
from jobmond.toolkit.numbers import known_sum

ByState = dict[str, list[Job]]
Bundles = dict[str, list[Bundle]]  # by state too
Jobs = TypeVar("Jobs", Job, Bundle)  # one record, or several that are alike

OUT_OF_SERVICE = ("down", "offline")
# Such a job could not start on an empty cluster, so its wait says nothing about the load.
NOT_YET_ELIGIBLE = ("dependency", "begin_time")
# Such a job waits for something other than its turn, and so is ahead of nobody.
NOT_IN_LINE = (*NOT_YET_ELIGIBLE, "limit", "unavailable")
WANTS_ONLY_ROOM = ("resources", "priority", "unstated")
_count_of = operator.attrgetter("count")


class Capacity(NamedTuple):
    """What one poll saw of the nodes."""

    cores: int = 0
    cores_used: int = 0
    cores_down: int = 0
    gpus: int = 0
    gpus_used: int = 0
    is_compared: bool = False  # with the waiting jobs, so that the next three are known
    is_short_of_cores: bool = False
    is_short_of_memory: bool = False
    is_short_of_gpus: bool = False


def by_state(jobs: Iterable[Jobs]) -> dict[str, list[Jobs]]:
    groups: dict[str, list[Jobs]] = {state: [] for state in get_args(JobState)}
    for job in jobs:
        groups.get(job.state, groups["unknown"]).append(job)
    return groups


def count(jobs: Iterable[Job | Bundle]) -> int:
    return sum(map(_count_of, jobs))


def counts(groups: ByState | Bundles) -> Mapping[str, int]:
    return MappingProxyType({state: count(group) for state, group in groups.items()})


def job_figures(groups: Bundles, counts: Mapping[str, int], now: float) -> Figures:
    running, queued = groups["running"], groups["queued"]
    figures: Figures = {measures.JOBS_BY_STATE[state]: jobs for state, jobs in counts.items()}
    for outcome, measure in measures.JOBS_BY_OUTCOME.items():
        figures[measure] = count(job for job in groups["failed"] if job.outcome == outcome)
    figures[measures.JOBS_UNSIZED] = count([job for job in running + queued if job.cores is None])
    figures[measures.JOBS_UNSTARTABLE] = count([job for job in queued if job.can_never_start])
    can_start = startable(queued)
    for field, used, waiting in (
        ("cores", measures.CORES_USED, measures.CORES_WAITING),
        ("gpus", measures.GPUS_USED, measures.GPUS_WAITING),
        ("memory_bytes", measures.MEMORY_USED, measures.MEMORY_WAITING),
    ):
        figures[used], figures[waiting] = total_of(running, field), total_of(can_start, field)
    kept_waiting = eligible(queued)
    figures[measures.WAIT_MEDIAN] = _median_wait(kept_waiting, now)
    figures[measures.WAIT_LONGEST] = longest_wait(kept_waiting, now)
    reasons = dict.fromkeys(measures.WAITING_BY_REASON, 0)
    for job in queued:
        reasons[job.reason_class] += job.count
    figures.update({measures.WAITING_BY_REASON[reason]: jobs for reason, jobs in reasons.items()})
    return figures


def node_figures(nodes: Sequence[Node]) -> Figures:
    """What is in use is given only if every node says; the jobs' own sum stands otherwise."""
    states = Counter(node.state for node in nodes)
    figures: Figures = {
        measure: states[state] for state, measure in measures.NODES_BY_STATE.items()
    }
    figures[measures.NODES_TOTAL] = len(nodes)
    for total, used, size_field, used_field in (
        (measures.CORES_TOTAL, measures.CORES_USED, "cores", "cores_used"),
        (measures.GPUS_TOTAL, measures.GPUS_USED, "gpus", "gpus_used"),
        (measures.MEMORY_TOTAL, measures.MEMORY_USED, "memory_bytes", "memory_used_bytes"),
    ):
        figures[total] = known_sum(map(operator.attrgetter(size_field), nodes))
        in_use = list(map(operator.attrgetter(used_field), nodes))
        if nodes and None not in in_use:
            figures[used] = sum(in_use)
    in_service = [node for node in nodes if node.state not in OUT_OF_SERVICE]
    figures[measures.CORES_FREE] = known_sum([node.cores_free for node in in_service])
    figures[measures.CORES_WITHHELD] = known_sum([node.cores_withheld for node in in_service])
    return figures


def capacity(nodes: Sequence[Node]) -> Capacity:
    cores = used = down = gpus = gpus_used = 0
    for node in nodes:
        is_down = node.state == "down"  # the jobs that it still lists do no work
        if node.cores is not None and (is_down or node.cores_used is not None):
            held = 0 if is_down else min(node.cores_used or 0, node.cores)
            cores += node.cores
            used += held
            down += node.cores - held if is_down or node.state == "offline" else 0
        if node.gpus and (is_down or node.gpus_used is not None):
            gpus += node.gpus
            gpus_used += 0 if is_down else node.gpus_used or 0
    return Capacity(cores, used, down, gpus, gpus_used)


def startable(queued: Iterable[Jobs]) -> list[Jobs]:
    return [job for job in queued if not job.can_never_start]


def eligible(queued: Iterable[Jobs]) -> list[Jobs]:
    """Those that the cluster keeps waiting."""
    return [
        job for job in queued if not (job.can_never_start or job.reason_class in NOT_YET_ELIGIBLE)
    ]


def competing(queued: Iterable[Job]) -> list[Job]:
    """Those that would take nodes now, if there were room."""
    return [job for job in queued if not (job.can_never_start or job.reason_class in NOT_IN_LINE)]


def grouped(jobs: Sequence[Jobs], field: str) -> dict[str | None, list[Jobs]]:
    groups: dict[str | None, list[Jobs]] = defaultdict(list)
    for key, job in zip(map(operator.attrgetter(field), jobs), jobs):
        groups[key].append(job)
    return dict(groups)


def by_queue(jobs: Iterable[Jobs]) -> dict[str, list[Jobs]]:
    """A job that waits in several queues is in each of them."""
    as_written = grouped([job for job in jobs if job.queue != job.reservation], "queue")
    queues: dict[str, list[Jobs]] = {}
    for alike in as_written.values():
        for name in dict.fromkeys(alike[0].queues):
            queues.setdefault(name, []).extend(alike)
    return queues


def nodes_by_queue(nodes: Iterable[Node]) -> dict[str, list[Node]]:
    queues: dict[str, list[Node]] = {}
    for node in nodes:
        for name in node.queues:
            queues.setdefault(name, []).append(node.for_queue(name))
    return queues


def total_of(bundles: Sequence[Bundle], field: str) -> int | None:
    """The sum over the jobs that give that size; None if none of them does."""
    total: int | None = known_sum(map(operator.attrgetter(field), bundles))
    return total


def longest_wait(waiting: Sequence[Bundle], now: float) -> int | None:
    if not waiting:
        return 0
    first = min([min(bundle.submitted) for bundle in waiting if bundle.submitted], default=None)
    return None if first is None else max(int(now - first), 0)


def _median_wait(waiting: Sequence[Bundle], now: float) -> int | None:
    """Each task of an array counts."""
    if not waiting:
        return 0
    submitted = sorted(itertools.chain(*[bundle.submitted.items() for bundle in waiting]))
    if not submitted:
        return None
    half = sum([tasks for _, tasks in submitted]) / 2
    middle: list[int] = []  # two times if the middle falls between them
    passed = 0
    for submit_time, tasks in submitted:
        passed += tasks
        if passed >= half:
            middle.append(submit_time)
            if passed > half:
                break
    return max(int(now - sum(middle) / len(middle)), 0)
