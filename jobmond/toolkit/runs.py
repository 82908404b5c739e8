"""From a job to the run that the history keeps, and back.

>>> run = from_job(Job("17", "completed", hosts=("n1", "n2"), start_time=100, end_time=160))
>>> run.hosts, to_job(run).run_seconds
('n[1-2]', 60)
"""

from __future__ import annotations

import operator
from typing import Any

from jobmond.model import ENDED, Job, Run
from jobmond.toolkit import hostlist
from jobmond.toolkit.terminal import shorten

__all__ = ["covers_every_node", "from_job", "may_hide_a_peak", "to_job"]

MAX_REASON = 200  # characters
_SHARED = [name for name in Run._fields if name in Job._fields]
_shared_values = operator.attrgetter(*_SHARED)


def covers_every_node(cpu_seconds: float, seconds: int, cores: int | None, nodes: int) -> bool:
    """Whether a scheduler's CPU time can be trusted to be the whole job's.

    A scheduler misses what a job starts on its other nodes through ssh. So a time that the first
    node alone could have used proves nothing about the others.
    """
    return nodes <= 1 or bool(cores and cpu_seconds > 1.05 * seconds * cores / nodes)


def may_hide_a_peak(unexplained_bytes: float, sampled_bytes: float) -> bool:
    """Whether so much memory is unaccounted for that a sampled peak cannot be trusted."""
    return unexplained_bytes > sampled_bytes / 4 + (16 << 20)


def own_peak(*accounts: Job | Run) -> int | None:
    """A run's peak without the cache. Unknown if an account that has none saw a far higher peak."""
    known = [account for account in accounts if account.peak_own_memory_bytes]
    if not known:
        return None
    own = max(account.peak_own_memory_bytes or 0 for account in known)
    explained = max(own, *(account.peak_memory_bytes or 0 for account in known))
    highest = max(account.peak_memory_bytes or 0 for account in accounts)
    return None if may_hide_a_peak(highest - explained, own) else own


def from_job(job: Job) -> Run:
    """The run that the job is in, or has ended with."""
    fields: dict[str, Any] = dict(zip(_SHARED, _shared_values(job)))
    fields["hosts"] = hostlist.fold(job.hosts) or None
    fields["verdicts"] = job.verdicts if job.verdicts or job.measured_seconds else None
    fields["measured_seconds"] = job.measured_seconds or _seconds_measured_by_scheduler(job)
    why_it_ended = job.reason if job.state in ENDED else None
    fields["reason"] = shorten(why_it_ended, MAX_REASON) if why_it_ended else None
    return Run(**fields)


def _seconds_measured_by_scheduler(job: Job) -> int | None:
    if job.cpu_seconds is None or not job.run_seconds:
        return None
    if not job.cpu_seconds and not job.peak_memory_bytes:  # it has not taken a sample
        return None
    nodes = len(job.hosts) or job.nodes or 1
    is_whole = covers_every_node(job.cpu_seconds, job.run_seconds, job.cores, nodes)
    return job.run_seconds if is_whole else None


def to_job(run: Run) -> Job:
    """The job as it was in that run."""
    fields: dict[str, Any] = dict(zip(_SHARED, _shared_values(run)))
    try:
        fields["hosts"] = hostlist.expand(run.hosts) if run.hosts else ()
    except ValueError as error:
        fields.update(hosts=(), problem=str(error))
    fields["verdicts"] = run.verdicts or ()
    fields["run_seconds"] = seconds_run(run)
    return Job(**fields)


def seconds_run(run: Run) -> int | None:
    if run.run_seconds is None and run.start_time and run.end_time:
        return run.end_time - run.start_time
    return run.run_seconds
