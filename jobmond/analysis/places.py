"""Each waiting job's place in its queues: by priority, and then by submission."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jobmond.analysis import cluster
from jobmond.model import Job
from jobmond.toolkit.hostlist import natural_order
from jobmond.toolkit.ranges import array_of

_THROTTLE = re.compile(r"%([0-9]{1,9})\]")  # as in 17_[1-1000%2]


class Place(NamedTuple):
    queue: str
    place: int  # of an array's first waiting task
    out_of: int


Places = Mapping[str, Sequence[Place]]  # by job id, in the order of the job's queues


def of(queued: Iterable[Job], holding: Iterable[Job] = ()) -> Places:
    """Only the jobs that compete now have any, and only if their priority in each is known."""
    competing = cluster.competing(queued)
    allowances = _allowances(competing, holding)
    places: dict[str, Sequence[Place]] = {}
    for queue, line in _lines(competing):
        tasks = list(_competing_tasks(line, dict(allowances)))
        *firsts, after_last = itertools.accumulate(tasks, initial=1)
        for job, number, first in zip(line, tasks, firsts):
            if not number or None in job.queue_priorities:
                continue
            place = Place(queue, first, after_last - 1)
            if job.id in places:
                every = [*places[job.id], place]
                places[job.id] = sorted(every, key=lambda place: job.queues.index(place.queue))
            else:
                places[job.id] = (place,)
    return places


def _lines(competing: Sequence[Job]) -> Iterator[tuple[str, list[Job]]]:
    """Each queue's jobs in their order. A reservation has nodes of its own, and so a line too."""
    for queue, jobs in cluster.by_queue(competing).items():
        for line in cluster.grouped(jobs, "reservation").values():
            yield queue, sorted(line, key=lambda job: _rank(job, queue))


def _rank(job: Job, queue: str) -> tuple[int, int, str]:
    in_queue = job.queue_priorities and job.queue_priorities[job.queues.index(queue)]
    return -(in_queue or job.priority or 0), job.submit_time or 0, _in_order(job.id)


def _in_order(job_id: str) -> str:
    if job_id.isdecimal():
        return job_id.zfill(20)
    array, _, task = job_id.partition("_")
    if array.isdecimal() and task.isdecimal():  # as below, at a fifth of the cost
        return f"{array.zfill(20)}_{task.zfill(20)}"
    return "".join(natural_order(job_id))


def _allowances(competing: Sequence[Job], holding: Iterable[Job]) -> dict[str, int]:
    """For each array with a throttle, how many more of its tasks may run now."""
    throttles = {
        array_of(job.id): int(throttle[1])
        for job in competing
        if "%" in job.id and (throttle := _THROTTLE.search(job.id))
    }
    running = Counter(array_of(job.id) for job in holding) if throttles else Counter()
    return {array: max(most - running[array], 0) for array, most in throttles.items() if most}


def _competing_tasks(line: Sequence[Job], allowances: dict[str, int]) -> Iterator[int]:
    for job in line:
        if allowances and (array := array_of(job.id)) in allowances:
            tasks = min(job.count, allowances[array])
            allowances[array] -= tasks
            yield tasks
        else:
            yield job.count
