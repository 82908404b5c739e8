"""Sums over like jobs, carried from poll to poll: only what came, changed or went is added up.

The figures and the overview are made from these few bundles, and not from the many jobs.

>>> tally, small = Tally(), Job("1", "running", owner="ann", cores=2)
>>> [bundle.cores for bundle in tally.of([small, small._replace(id="2", cores=8)])]
[10]
>>> [bundle.cores for bundle in tally.of([small])]
[2]
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence

from jobmond.model import Job

_SHARED = (
    "state", "outcome", "queue", "reservation", "owner", "account", "can_never_start",
    "reason_class", "gpu_type",
)  # fmt: skip
_shared_of = operator.attrgetter(*_SHARED)
_tallied_of = operator.attrgetter(*_SHARED, "count", "cores", "gpus", "memory_bytes", "submit_time")
_id_of = operator.attrgetter("id")


class Bundle:
    """Jobs that are alike in all that they are grouped by, and in which sizes they tell.

    Its sizes are their sums, in which each task of an array counts.
    """

    def __init__(self, job: Job) -> None:
        self.state, self.outcome = job.state, job.outcome
        self.queue, self.queues, self.reservation = job.queue, job.queues, job.reservation
        self.owner, self.account, self.gpu_type = job.owner, job.account, job.gpu_type
        self.can_never_start, self.reason_class = job.can_never_start, job.reason_class
        self.records = self.count = 0
        self.cores = None if job.cores is None else 0
        self.gpus = None if job.gpus is None else 0
        self.memory_bytes = None if job.memory_bytes is None else 0
        self.submitted: dict[int, int] = {}  # how many at each time, if they are queued

    def add(self, job: Job, times: int) -> None:
        """With -1 `times`, it takes the job out."""
        tasks = times * job.count
        self.records += times
        self.count += tasks
        self.cores = _plus(self.cores, job.cores, tasks)
        self.gpus = _plus(self.gpus, job.gpus, tasks)
        self.memory_bytes = _plus(self.memory_bytes, job.memory_bytes, tasks)
        time = job.submit_time if self.state == "queued" else None
        if time and (waiting := self.submitted.pop(time, 0) + tasks):
            self.submitted[time] = waiting


def _plus(total: int | None, size: int | None, tasks: int) -> int | None:
    return (total or 0) + size * tasks if size else total


def _kind_of(job: Job) -> Hashable:
    wants_gpus = None if job.gpus is None else job.gpus != 0
    return _shared_of(job), job.cores is None, job.memory_bytes is None, wants_gpus


class Tally:
    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}  # those that are in the sums
        self._bundle_of: dict[Hashable, Bundle] = {}  # with the same keys
        self._bundles: dict[Hashable, Bundle] = {}  # by kind

    def of(self, jobs: Sequence[Job]) -> list[Bundle]:
        """In the order of their first jobs, which breaks ties. They last until the next call."""
        listed: dict[Hashable, Job] = dict(zip(map(_id_of, jobs), jobs))
        if len(listed) < len(jobs):  # some share an id, and each of them counts
            listed = dict(enumerate(jobs))
        try:
            self._follow(listed)
        except Exception:  # a backend's bad value must not spoil the sums of later polls
            self._jobs, self._bundle_of, self._bundles = {}, {}, {}
            raise
        return list(dict.fromkeys(map(self._bundle_of.__getitem__, listed)))

    def _follow(self, listed: dict[Hashable, Job]) -> None:
        before, self._jobs = self._jobs, listed
        for key, job in listed.items():
            old = before.pop(key, None)
            if old is job or (old and _tallied_of(old) == _tallied_of(job)):
                continue
            if old:
                self._take_out(key, old)
            kind = _kind_of(job)
            bundle = self._bundles.get(kind) or self._bundles.setdefault(kind, Bundle(job))
            bundle.add(job, 1)
            self._bundle_of[key] = bundle
        for key, gone in before.items():
            self._take_out(key, gone)

    def _take_out(self, key: Hashable, job: Job) -> None:
        bundle = self._bundle_of.pop(key)
        bundle.add(job, -1)
        if not bundle.records:
            del self._bundles[_kind_of(job)]
