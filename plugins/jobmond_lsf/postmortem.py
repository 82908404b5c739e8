"""What only LSF can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job, Request
from jobmond.toolkit.dialect import Dialect, Resource


def why_it_ended(job: Job) -> str | None:
    """The history keeps the outcome, but not LSF's own words."""
    cause, _, words = (job.reason or "").partition(": ")
    return f"LSF says: {words} ({cause})." if cause.startswith("TERM_") and words else None


def dialect(memory_per: str | None) -> str | None:
    """What the job's memory counted for, if it asked for any."""
    return memory_per and str(Dialect(memory=Resource("mem", memory_per)))


def flags_for(job: Job, request: Request, is_per_task: bool) -> str | None:
    seconds, cores, memory, gpus = request
    flags = [f"-n {cores}"] if cores else []
    if seconds:
        flags.append("-W {}:{:02}".format(*divmod(-(-seconds // 60), 60)))
    nodes = len(job.hosts) or job.nodes or 1
    shares = {"host": nodes, "task": cores or job.cores, "job": 1}
    asked = Dialect.parse(job.dialect).memory
    if memory and asked and (share := shares.get(asked.per)):
        flags.append(f'-R "rusage[mem={-(-memory * nodes // share >> 20)}MB]"')
    flags += [f"-gpu num={gpus}{'/host' * is_per_task}"] if gpus else []
    return " ".join(flags) or None
