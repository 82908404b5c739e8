"""What only Torque and PBS Pro can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job, Request
from jobmond.toolkit.dialect import Dialect
from jobmond.toolkit.terminal import duration
from jobmond_torque.jobs import PBS_PRO


def why_it_ended(job: Job) -> str | None:
    if job.outcome == "failed" and (job.exit_code or 0) < 0:
        return f"The server could not start it, or had to stop it (status {job.exit_code})."
    return None


def flags_for(job: Job, request: Request) -> str | None:
    seconds, cores, memory, fewer_gpus = request
    gpus = job.gpus if fewer_gpus is None else fewer_gpus
    is_resized = bool(cores) or fewer_gpus is not None
    resources = [f"walltime={duration(seconds)}"] if seconds else []
    nodes = len(job.hosts) or job.nodes or 1
    can_resize = nodes == 1 and job.cores
    if Dialect.parse(job.dialect).name != PBS_PRO.name:
        if is_resized and can_resize:
            with_gpus = f":gpus={gpus}" if gpus else ""
            resources.append(f"nodes=1:ppn={cores or job.cores}{with_gpus}")
        resources += [f"mem={_size(memory * nodes)}"] if memory else []
    elif (is_resized or memory) and can_resize:  # a select replaces the whole request
        chunk = [f"ncpus={cores or job.cores}"]
        memory = memory or job.memory_bytes
        chunk += [f"mem={_size(memory)}"] if memory else []
        chunk += [f"ngpus={gpus}"] if gpus else []
        resources.append(f"select=1:{':'.join(chunk)}")
    return " ".join(f"-l {resource}" for resource in resources) or None


def _size(size_bytes: int) -> str:
    megabytes = -(-size_bytes >> 20)  # rounded up
    return f"{megabytes}mb" if size_bytes % (1 << 30) else f"{size_bytes >> 30}gb"
