"""What only Torque and PBS Pro can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job, Request
from jobmond.toolkit.terminal import duration
from jobmond_torque.jobs import PBS_PRO


def why_it_ended(job: Job) -> str | None:
    if job.outcome == "failed" and (job.exit_code or 0) < 0:
        return f"The server could not start it, or had to stop it (status {job.exit_code})."
    return None


def flags_for(job: Job, request: Request) -> str | None:
    seconds, cores, memory = request
    resources = [f"walltime={duration(seconds)}"] if seconds else []
    nodes = len(job.hosts) or job.nodes or 1
    if job.dialect != PBS_PRO:
        resources += [f"nodes=1:ppn={cores}"] if cores else []
        resources += [f"mem={_size(memory * nodes)}"] if memory else []
    elif (cores or memory) and nodes == 1 and job.cores:  # a select replaces the whole request
        chunk = [f"ncpus={cores or job.cores}"]
        chunk += [f"mem={_size(memory)}"] if memory else []
        chunk += [f"ngpus={job.gpus}"] if job.gpus else []
        resources.append(f"select=1:{':'.join(chunk)}")
    return " ".join(f"-l {resource}" for resource in resources) or None


def _size(size_bytes: int) -> str:
    return f"{-(-size_bytes >> 20)}mb" if size_bytes % (1 << 30) else f"{size_bytes >> 30}gb"
