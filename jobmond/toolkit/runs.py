"""From a job to the run that the history keeps, and back.

>>> run = from_job(Job("17", "completed", hosts=("n1", "n2"), start_time=100, end_time=160))
>>> run.hosts, to_job(run).run_seconds
('n[1-2]', 60)
"""

from __future__ import annotations

import json
import operator
from typing import Any

from jobmond.model import Job, Run, Verdict
from jobmond.toolkit import hostlist

__all__ = ["covers_every_node", "from_job", "to_job"]

_SHARED = Run._fields[: Run._fields.index("is_watched")]
_from_job = operator.attrgetter(*_SHARED)
_HOSTS, _VERDICTS, _MEASURED = map(_SHARED.index, ("hosts", "verdicts", "measured_seconds"))


def covers_every_node(cpu_seconds: float, seconds: int, cores: int | None, nodes: int) -> bool:
    """Whether a scheduler's CPU time can be trusted to be the whole job's.

    A scheduler misses what a job starts on its other nodes through ssh. So a time that the first
    node alone could have used proves nothing about the others.
    """
    return nodes <= 1 or bool(cores and cpu_seconds > 1.05 * seconds * cores / nodes)


def from_job(job: Job) -> Run:
    """The run that the job is in, or has ended with."""
    values = list(_from_job(job))
    values[_HOSTS] = hostlist.fold(job.hosts) or None
    is_judged = job.verdicts or job.measured_seconds  # an empty list then says that it has none
    values[_VERDICTS] = json.dumps(job.verdicts) if is_judged else None
    values[_MEASURED] = job.measured_seconds or _seconds_measured_by_scheduler(job)
    return Run(*values)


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
    fields: dict[str, Any] = dict(zip(_SHARED, run))
    try:
        fields["hosts"] = hostlist.expand(run.hosts) if run.hosts else ()
    except ValueError as error:
        fields.update(hosts=(), problem=str(error))
    fields["verdicts"] = tuple(Verdict(*pair) for pair in json.loads(run.verdicts or "[]"))
    if run.run_seconds is None and run.start_time and run.end_time:
        fields["run_seconds"] = run.end_time - run.start_time
    return Job(**fields)
