"""Compares each poll with the one before, and gives the runs that began, changed or ended."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence

from jobmond.analysis.efficiency import with_run_time
from jobmond.history.profiling import Recorder, has_use
from jobmond.model import ENDED, GPU_USE, HOLDING, WAITING, Job, Run
from jobmond.toolkit import runs
from jobmond.toolkit.ranges import is_several_tasks

REFRESH_SECONDS = 300  # how old the stored use of a running job may be, should jobmond be killed
FRESH_PROFILES = 100  # beside that, so many are written at each poll, in turns
RETURN_SECONDS = 3600  # within which a waiting job that vanished may be listed again
_worth_a_write = operator.attrgetter(
    "state", "start_time", "end_time", "outcome", "cores", "gpus", "queue", "time_limit_seconds"
)


class Watcher:
    def __init__(self, longest_gap: int = 0) -> None:
        self._longest_gap = longest_gap  # between two polls, for that time to count as watched
        self._recorders: dict[str, Recorder] = {}
        self._polls = 0
        self._jobs: dict[str, Job] = {}  # as they were last seen
        self._measured: dict[str, Job] = {}  # as they were when their use was last known
        self._with_gpus: dict[str, Job] = {}  # and when that of their GPUs was
        self._missed: dict[str, int] = {}  # when waiting jobs that vanished were last seen
        self.still_waiting: list[Job] = []  # though they may have been stored as ended
        self._seen_at = 0
        self._was_empty = False
        self._refreshed_at = 0

    def changes(self, jobs: Sequence[Job], now: int, wants_all: bool = False) -> list[Run]:
        """With `wants_all`, also the runs that have not changed."""
        before, self._jobs = self._jobs, {}
        is_due = not 0 <= now - self._refreshed_at < REFRESH_SECONDS
        found: list[Run] = []
        turns = len(self._recorders) // FRESH_PROFILES + 1
        self._polls += 1
        in_line = self._polls
        for job in jobs:
            old = before.pop(job.id, None)
            if old is job and job.cpu_seconds is None and not (wants_all or job.measured_seconds):
                self._jobs[job.id] = job  # as for most: nothing is new, and nothing is measured
                continue
            if old is not job:
                job = _completed_from(old, job, now)
                if old and old.state in HOLDING and not _is_same_run(old, job):
                    found.append(self._last_seen(old, job))
            self._jobs[job.id] = job
            if job.measured_seconds and job.state in HOLDING:
                self._measured[job.id] = job
                if job.gpu_seconds is not None or job.peak_gpu_memory_bytes:
                    self._with_gpus[job.id] = job
            is_news = old is not job and not (old and _worth_a_write(old) == _worth_a_write(job))
            if job.state == "running" and has_use(job):
                in_line += 1
                is_news |= self._recorder(job).note(job, now) and in_line % turns == 0
            if is_news or wants_all or (is_due and job.cpu_seconds is not None):
                found += self._as_it_is(job, now)
        found += [self._last_seen(job, None) for job in before.values() if job.state in HOLDING]
        found += self._no_longer_waiting(before.values(), now)
        self._with_gpus = {
            key: job for key, job in self._with_gpus.items() if key in self._measured
        }
        self._seen_at = now
        self._refreshed_at = now if is_due else self._refreshed_at
        return found

    def _recorder(self, job: Job) -> Recorder:
        recorder = self._recorders.get(job.id)
        if not recorder or recorder.start_time != job.start_time:
            recorder = self._recorders[job.id] = Recorder(job.start_time or 0, self._longest_gap)
        return recorder

    def _no_longer_waiting(self, vanished: Iterable[Job], now: int) -> list[Run]:
        # A record that stands for an array's waiting tasks changes its id as they start.
        gone = [job for job in vanished if job.state in WAITING and not is_several_tasks(job.id)]
        suspects = self._missed if self._seen_at else self._jobs
        listed = filter(None, map(self._jobs.get, suspects))
        self.still_waiting = [job for job in listed if job.state in WAITING]
        self._missed = {
            job_id: seen
            for job_id, seen in self._missed.items()
            if job_id not in self._jobs and abs(now - seen) < RETURN_SECONDS
        }
        is_first_empty_listing = not self._jobs and not self._was_empty
        self._was_empty = not self._jobs
        if is_first_empty_listing:  # as a scheduler may give while it starts
            self._jobs = {job.id: job for job in gone}
            return []
        self._missed.update({job.id: now for job in gone})
        return [self._last_seen(job, None) for job in gone]

    def _as_it_is(self, job: Job, now: int) -> Iterator[Run]:
        if job.id.endswith("[]"):  # an array's parent holds nothing itself
            return
        if job.state in HOLDING:
            yield self._run(with_run_time(job, now), now)
        elif job.state in ENDED:
            ran_until = job.start_time and job.run_seconds and job.start_time + job.run_seconds
            yield self._run(job, job.end_time or ran_until or now)
            self._forget(job)

    def _last_seen(self, job: Job, successor: Job | None) -> Run:
        """The run is over, and nobody has told how. It counts up to when it was last seen."""
        run = self._run(with_run_time(job, self._seen_at), self._seen_at)
        self._forget(job)
        waits_again = successor and successor.state in WAITING and successor.restarts != 0
        if successor and waits_again and (successor.owner, successor.name) == (job.owner, job.name):
            return run._replace(state="failed", outcome="requeued", scheduler_state=None)
        return run._replace(state="unknown", scheduler_state=None)

    def _forget(self, job: Job) -> None:
        self._measured.pop(job.id, None)
        self._recorders.pop(job.id, None)

    def _run(self, job: Job, end: int) -> Run:
        measured = self._measured.get(job.id)
        if measured and measured.start_time == job.start_time and not job.measured_seconds:
            job = job._replace(
                cpu_seconds=measured.cpu_seconds,
                measured_seconds=measured.measured_seconds,
                peak_memory_bytes=max(measured.peak_memory_bytes or 0, job.peak_memory_bytes or 0)
                or None,
                peak_own_memory_bytes=runs.own_peak(measured, job),
                verdicts=measured.verdicts,
            )
        with_gpus = self._with_gpus.get(job.id)
        if with_gpus and with_gpus.start_time == job.start_time:
            job = job._replace(**{name: getattr(with_gpus, name) for name in GPU_USE})
        end = max(end, job.start_time or job.submit_time or 0)
        run = runs.from_job(job)._replace(end_time=end, is_watched=True)
        recorder = self._recorders.get(job.id)
        is_its_own = recorder and recorder.start_time == job.start_time
        return recorder.added_to(run) if recorder and is_its_own else run


def _completed_from(old: Job | None, job: Job, now: int) -> Job:
    """The job, with what its record lacks or has lost taken from the poll before."""
    if old and old.state not in HOLDING:
        old = None  # it was not at work, so it has nothing to add
    if old and job.state == "unknown":
        return old
    if job.state in HOLDING and not job.start_time:
        job = job._replace(start_time=old.start_time if old else now - (job.run_seconds or 0))
    if old and job.is_ending and job.start_time == old.start_time:
        # Its record shrinks as it gives its nodes back.
        return job._replace(hosts=old.hosts, nodes=old.nodes, cores=old.cores, gpus=old.gpus)
    return job


def _is_same_run(old: Job, job: Job) -> bool:
    return job.state not in WAITING and job.start_time == old.start_time
