"""How a job asked for its resources, and flags for sbatch that ask in the same way."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond.model import Job, Request
from jobmond.toolkit.cache import cached
from jobmond.toolkit.dialect import Dialect, Resource, share_of
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.terminal import duration
from jobmond_slurm import resources

_MEMORY_FLAGS = {"node": "--mem", "cpu": "--mem-per-cpu", "gpu": "--mem-per-gpu"}
_ONLY_GPUS = re.compile(r"(?:gres[:/])?(gpu(?::[\w.-]{1,64}?)??)(?:[:=][0-9]+)?", re.A)


def tasks(fields: Mapping[str, str], cores: int | None) -> int | None:
    """Unknown unless they account for its cores, which they do not under --cpus-per-gpu, say."""
    asked, each = parse_int(fields["NumTasks"]), parse_int(fields.get("cpus-per-task")) or 1
    return asked if asked and asked * each == cores else None


def memory_per(fields: Mapping[str, str], tres: resources.Tres, gpus: int | None) -> str | None:
    """What its memory was asked for: each node, cpu or gpu."""
    if "gpu" in fields.get("mem-per-tres", ""):
        return "gpu"
    if fields.get("MinMemoryCPU"):
        return "cpu"
    if gpus != 0 and "mem-per-tres" not in fields:  # an older listing
        return None
    each = resources.parse_size(fields["MinMemory"])
    if fields.get("MinMemoryNode") or each == 0:
        return "node"
    if not (each and tres.memory_bytes):
        return None
    # squeue does not say, but the total does, unless the job has one core on each node.
    shares = round(tres.memory_bytes / each)
    fitting = [per for per, count in (("node", tres.nodes), ("cpu", tres.cores)) if count == shares]
    return fitting[0] if len(fitting) == 1 else None


@cached
def dialect(memory_is_per: str | None, per_job: str = "", per_node: str = "") -> str | None:
    """The last two are its GRES. A flag replaces them all, so only a lone kind of GPU counts."""
    asked = {"job": per_job, "node": resources.without_repeats(per_node)}
    given = [(per, text) for per, text in asked.items() if text not in resources.EMPTY]
    kind = _ONLY_GPUS.fullmatch(given[0][1]) if len(given) == 1 else None
    gpus = Resource(kind[1], given[0][0]) if kind else None
    memory = Resource("mem", memory_is_per) if memory_is_per else None
    return str(Dialect(None, memory, gpus)) if memory or gpus else None


def flags_for(job: Job, request: Request) -> str | None:
    if "+" in job.id:  # sbatch would apply them to the first part of a heterogeneous job
        return None
    _, memory, gpus = Dialect.parse(job.dialect)
    flags = [f"--time={duration(request.time_limit_seconds)}"] if request.time_limit_seconds else []
    if not memory or memory.per not in _MEMORY_FLAGS:  # it may come with the cores or the GPUs
        return " ".join(flags) or None
    nodes = len(job.hosts) or job.nodes or 1
    held = {"node": nodes, "cpu": job.cores, "gpu": job.gpus}
    shares = dict(held)
    if request.cores and job.tasks:
        shares["cpu"] = request.cores
    if request.gpus and gpus and job.tasks == 1:  # several tasks may be tied to their GPUs
        shares["gpu"] = request.gpus
    count, total = shares[memory.per], (request.memory_bytes_per_node or 0) * nodes
    if count != held[memory.per]:
        total = total or job.memory_bytes or 0
    sets_memory = total and count and count % nodes == 0
    # Slurm may have added cores for the memory's sake, and would not for less of it.
    needs_its_cores = sets_memory and memory.per == "cpu" and job.tasks != job.cores
    if job.tasks and (request.cores or needs_its_cores):
        flags.append(f"--cpus-per-task={(shares['cpu'] or job.tasks) // job.tasks}")
    if sets_memory and count:
        flags.append(f"{_MEMORY_FLAGS[memory.per]}={share_of(total, count)}")
    if gpus and shares["gpu"] != job.gpus:
        flags += _gpu_flags(gpus, shares["gpu"])
    return " ".join(flags) or None


def _gpu_flags(asked: Resource, number: int | None) -> list[str]:
    amount = f"{asked.name}:{number}".removeprefix("gpu:")  # with its type, if it named one
    if asked.per == "job":
        return [f"--gpus={amount}"]
    # Slurm lists these two alike, and neither replaces the other.
    return [f"--gres=gpu:{amount}", f"--gpus-per-node={amount}"]
