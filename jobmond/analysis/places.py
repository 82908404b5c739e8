"""Each waiting job's place in its queues: by priority, and then by submission."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jobmond.analysis import cluster
from jobmond.model import Job
from jobmond.toolkit.hostlist import natural_order


class Place(NamedTuple):
    queue: str
    place: int  # of an array's first waiting task
    out_of: int


Places = Mapping[str, Sequence[Place]]  # by job id, in the order of the job's queues


def of(queued: Iterable[Job]) -> Places:
    """Only the jobs that compete now have any."""
    places: dict[str, Sequence[Place]] = {}
    for queue, line in cluster.by_queue(cluster.eligible(queued)).items():
        line.sort(key=_rank)
        *firsts, after_last = itertools.accumulate([job.count for job in line], initial=1)
        for job, first in zip(line, firsts):
            place = Place(queue, first, after_last - 1)
            if job.id in places:
                every = [*places[job.id], place]
                places[job.id] = sorted(every, key=lambda place: job.queues.index(place.queue))
            else:
                places[job.id] = (place,)
    return places


def _rank(job: Job) -> tuple[int, int, str]:
    by_id = job.id.zfill(20) if job.id.isdecimal() else "".join(natural_order(job.id))
    return -(job.priority or 0), job.submit_time or 0, by_id
