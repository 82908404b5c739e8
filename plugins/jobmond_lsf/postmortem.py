"""What only LSF can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job, Request
from jobmond.toolkit.dialect import Dialect, Resource


def why_it_ended(job: Job) -> str | None:
    cause, _, words = (job.reason or "").partition(": ")
    return f"LSF says: {words} ({cause})." if cause.startswith("TERM_") and words else None


def dialect(memory_per: str | None) -> str | None:
    """What the job's memory counted for, if it asked for any."""
    return memory_per and str(Dialect(memory=Resource("mem", memory_per)))


def flags_for(job: Job, request: Request, is_per_task: bool) -> str | None:
    seconds, cores, memory, gpus = request
    flags = [f"-n {cores}"] if cores else []
    if seconds:
        hours, minutes = divmod((seconds + 59) // 60, 60)
        flags.append(f"-W {hours}:{minutes:02}")
    nodes = len(job.hosts) or job.nodes or 1
    shares = {"host": nodes, "task": cores or job.cores, "job": 1}
    asked = Dialect.parse(job.dialect).memory
    if memory and asked and (share := shares.get(asked.per)):
        step = share << 20
        mebibytes = (memory * nodes + step - 1) // step  # of each share, rounded up
        flags.append(f'-R "rusage[mem={mebibytes}MB]"')
    if gpus:
        flags.append(f"-gpu num={gpus}/host" if is_per_task else f"-gpu num={gpus}")
    return " ".join(flags) or None
