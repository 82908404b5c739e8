"""Completes jobs from earlier polls: Grid Engine tells some facts for only a part of a job's life.

A job shows its time of submission only while it waits. Once it has ended, the accounting names
only its first host, and no limit or request that came from its queue.
"""

from __future__ import annotations

import signal
from collections.abc import Sequence

from jobmond.model import HOLDING, Job, Run
from jobmond.toolkit import runs
from jobmond_sge.qstat import TimeLimits

KEPT_SECONDS = 900  # after a job was last seen at work
AT_A_TIME_LIMIT = (signal.SIGKILL, signal.SIGUSR1)  # for h_rt and s_rt


class EarlierPolls:
    def __init__(self) -> None:
        self._submitted: dict[str, int] = {}  # by job number, which an array's tasks share
        self._at_work: dict[str, tuple[float, Job]] = {}  # by id, with when it was last seen

    def complete_listed(self, jobs: Sequence[Job], now: float) -> list[Job]:
        """Remembers this poll's jobs, and returns them with their times of submission."""
        numbers = [job.id.partition(".")[0] for job in jobs]
        known = {number: self._submitted[number] for number in numbers if number in self._submitted}
        known |= {number: job.submit_time for number, job in zip(numbers, jobs) if job.submit_time}
        self._submitted = known
        oldest = now - KEPT_SECONDS
        self._at_work = {key: seen for key, seen in self._at_work.items() if seen[0] > oldest}
        self._at_work.update({job.id: (now, job) for job in jobs if job.state in HOLDING})
        return [
            job if job.submit_time else job._replace(submit_time=known.get(number))
            for number, job in zip(numbers, jobs)
        ]

    def with_times(self, lost: Run) -> Run:
        """A run that its host has lost, from its start until it was last seen; if a poll saw it."""
        seen_at, seen = self._at_work.get(lost.id, (0, None))
        if not seen or seen.owner != lost.owner or not seen.start_time:
            return lost
        if "R" in (seen.scheduler_state or ""):  # the record may be of the run before
            return lost
        return lost._replace(
            state="failed",
            outcome="node_failure",
            start_time=seen.start_time,
            end_time=int(seen_at),
        )

    def complete_ended(self, run: Run, time_limits: TimeLimits) -> Job:
        """The run as a job, with the hosts and requests that it had when last seen at work."""
        limits = run.time_limit_seconds, time_limits.get(f"{run.queue}@{run.hosts}")
        job = runs.to_job(run._replace(time_limit_seconds=min(filter(None, limits), default=None)))
        _, seen = self._at_work.get(job.id, (0, None))
        # Start times cannot be matched: qstat's is the master's clock, and the record's the host's.
        if seen and seen.owner == job.owner and (seen.start_time or 0) <= (job.end_time or 0):
            job = job._replace(
                hosts=seen.hosts,
                nodes=seen.nodes,
                gpus=seen.gpus,
                memory_bytes=seen.memory_bytes,
                time_limit_seconds=seen.time_limit_seconds,
            )
        limit = job.time_limit_seconds
        if job.signal in AT_A_TIME_LIMIT and limit and (job.run_seconds or 0) >= limit:
            job = job._replace(outcome="timeout")
        # Without its hosts, nobody could tell whether the CPU time is that of all of them.
        return job if job.hosts else job._replace(cpu_seconds=None)
