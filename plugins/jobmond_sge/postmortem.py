"""What only Grid Engine can say of an ended job."""

from __future__ import annotations

from jobmond.model import Job, Request
from jobmond.toolkit.dialect import Dialect, Resource, share_of
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.terminal import duration
from jobmond_sge.resources import Size

FAILED = "failed "  # a run's `scheduler_state` is this and the accounting's code
# The codes are those of sge_status(5).
MIGRATED, RESCHEDULED, AT_A_LIMIT, KILLED = 24, 25, 37, 100
OF_THE_JOB = (26, 28, 29, 30, 38)  # these always put the job in error, and not its queue
LOST = (19, 21)  # its shepherd died, or its host does not know it; as after a crash of the host
_FOR_THREADS = ("openmp", "omp", "thread", "threads", "threaded")
_FAILURES = {
    8: "Its queue's prolog failed.",
    10: "Its parallel environment could not be started.",
    13: "It ran, but its parallel environment could not be stopped.",
    15: "It ran, but its queue's epilog failed.",
    26: "Its output file could not be opened.",
    27: "Its shell was not found.",
    28: "Its working directory could not be entered.",
    30: "It exited with 100, which puts a job in error.",
    37: "It was stopped at a limit of run time, CPU time or memory; the record does not say which.",
}


def why_it_ended(job: Job) -> str | None:
    code = parse_int((job.scheduler_state or "").removeprefix(FAILED))
    if job.outcome == "cancelled":
        return "It was killed: by qdel, or else by its host, as for lack of memory."
    if job.outcome == "node_failure":
        host = f"Its host {job.hosts[0]}" if len(job.hosts) == 1 else "One of its hosts"
        return f"{host} lost track of it, as after a reboot."
    if job.outcome != "failed" or not code or code == KILLED:
        return None
    return _FAILURES.get(code, f"Grid Engine failed to run it (code {code} in sge_status(5)).")


def dialect(environment: str | None, size: Size) -> str:
    """The site's own names for what the job asked for."""
    memory, gpus = (
        resource and Resource(resource.name, resource.per)
        for resource in (size.memory_resource, size.gpu_resource)
    )
    return str(Dialect(environment, memory, gpus))


def tasks(environment: str | None, slots: int | None) -> int | None:
    """Slots may be ranks or threads, even in `smp`. Only a few environments' names tell."""
    return 1 if slots == 1 or environment in _FOR_THREADS else None


def flags_for(job: Job, request: Request) -> str | None:
    environment, memory, gpus = Dialect.parse(job.dialect)
    # GPUs that count for each slot would go with the slots.
    may_resize = environment and job.tasks and not (gpus and gpus.per == "slot")
    fewer = request.cores if may_resize else None
    cores, nodes = fewer or job.cores or 1, len(job.hosts) or job.nodes or 1
    shares = {"slot": cores, "host": nodes, "job": 1}
    limits = []
    if request.time_limit_seconds:
        limits.append(f"h_rt={duration(request.time_limit_seconds)}")
    if request.memory_bytes_per_node and memory and memory.per in shares:
        amount = share_of(request.memory_bytes_per_node * nodes, shares[memory.per])
        limits.append(f"{memory.name}={amount}")
    if request.gpus is not None and gpus and gpus.per in shares:
        each, rest = divmod(request.gpus, shares[gpus.per])
        if not rest:  # a total that does not divide evenly cannot be asked for
            limits.append(f"{gpus.name}={each}")
    flags = [f"-pe {environment} {cores}"] if fewer else []
    if limits:
        flags.append(f"-l {','.join(limits)}")
    return " ".join(flags) or None
