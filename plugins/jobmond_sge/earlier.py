"""Completes jobs from earlier polls: Grid Engine tells some facts for only a part of a job's life.

A job shows its time of submission only while it waits. Once it has ended, the accounting names
only its first host, and no limit or request that came from its queue.
"""

from __future__ import annotations

import signal
from collections.abc import Mapping, Sequence

from jobmond.model import HOLDING, Job, Run
from jobmond.toolkit import runs

KEPT_SECONDS = 900  # after a job was last seen at work
AT_A_TIME_LIMIT = (signal.SIGKILL, signal.SIGUSR1)  # for h_rt and s_rt


class Earlier:
    def __init__(self) -> None:
        self._submitted: dict[str, int] = {}  # by job number, which an array's tasks share
        self._at_work: dict[str, tuple[float, Job]] = {}  # by id, with when it was last seen

    def listed(self, jobs: Sequence[Job], now: float) -> list[Job]:
        numbers = [job.id.partition(".")[0] for job in jobs]
        submitted = {one: self._submitted[one] for one in numbers if one in self._submitted}
        submitted.update(
            {one: job.submit_time for one, job in zip(numbers, jobs) if job.submit_time}
        )
        self._submitted = submitted
        self._at_work = {
            key: seen for key, seen in self._at_work.items() if seen[0] > now - KEPT_SECONDS
        }
        self._at_work.update({job.id: (now, job) for job in jobs if job.state in HOLDING})
        return [
            job if job.submit_time else job._replace(submit_time=submitted.get(number))
            for number, job in zip(numbers, jobs)
        ]

    def ended(self, run: Run, time_limits: Mapping[str, int | None]) -> Job:
        """`time_limits` are those of the queue instances."""
        limits = run.time_limit_seconds, time_limits.get(f"{run.queue}@{run.hosts}")
        job = runs.to_job(run._replace(time_limit_seconds=min(filter(None, limits), default=None)))
        _, seen = self._at_work.get(job.id, (0, None))
        # The two start times may differ: one is the master's clock, and the other the host's.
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
