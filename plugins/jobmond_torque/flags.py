"""How a job asked for its resources, and flags for qsub that ask in the same way."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jobmond.model import Job, Request
from jobmond.toolkit.cache import cached
from jobmond.toolkit.dialect import Dialect, Resource, share_of
from jobmond.toolkit.numbers import parse_int, product_or_none
from jobmond.toolkit.terminal import duration
from jobmond_torque.sizes import Attributes, is_pbs_pro

PBS_PRO = "pbspro"
_UNITS = "mb", "gb"
_PEAK_MARGIN = 1.5
_LIKE_CHUNKS = re.compile(r"[1-9][0-9]{0,8}(?::\w{1,30}=[\w.-]{1,30}){1,8}", re.A)
_ONLY_GPUS = re.compile(r"1(?::ppn=[0-9]+)?:gpus=[0-9]+")


def style(attributes: Attributes) -> tuple[int | None, str | None]:
    """Its tasks and dialect. Torque's `ppn` may be ranks or threads, so tells no tasks."""
    select = attributes.get("Resource_List.select", "")
    nodes = attributes.get("Resource_List.nodes", "")
    if is_pbs_pro(attributes):
        # The server makes a select of the older ways to ask, and qsub refuses a mix of the two.
        is_packed = attributes.get("Resource_List.place") == "pack"
        return _of_select("" if nodes or is_packed else select)
    has_mem, has_pmem = "Resource_List.mem" in attributes, "Resource_List.pmem" in attributes
    return None, None if select else _of_torque(has_mem, has_pmem, nodes)


@cached
def _of_select(select: str) -> tuple[int | None, str]:
    """A select replaces the whole request, so the dialect keeps all of it but the memory."""
    if not _LIKE_CHUNKS.fullmatch(select):
        return None, PBS_PRO
    count, chunk = _chunks(select)
    tasks = product_or_none(count, parse_int(chunk.get("mpiprocs", "1"))) or None
    return tasks, str(Dialect(PBS_PRO, Resource("mem", re.sub(":mem=[^:]*", "", select))))


@cached
def _of_torque(has_mem: bool, has_pmem: bool, nodes: str) -> str | None:
    memory = None
    if has_mem != has_pmem:  # of two limits, a flag for one would leave the other
        memory = Resource("mem", "job") if has_mem else Resource("pmem", "process")
    gpus = Resource("gpus", "node") if _ONLY_GPUS.fullmatch(nodes) else None
    return str(Dialect(None, memory, gpus)) if memory or gpus else None


def _chunks(select: str) -> tuple[int, dict[str, str]]:
    return parse_int(select.partition(":")[0]) or 1, dict(re.findall(r":(\w+)=([^:]*)", select))


def flags_for(job: Job, request: Request) -> str | None:
    name, memory, gpus = Dialect.parse(job.dialect)
    seconds = request.time_limit_seconds
    total = (request.memory_bytes_per_node or 0) * (len(job.hosts) or job.nodes or 1)
    resources = [f"walltime={duration(seconds)}"] if seconds else []
    if name == PBS_PRO:
        resources += _select(job, request, memory.per, total) if memory else []
    else:
        if gpus and request.gpus is not None and job.cores:
            with_gpus = f":gpus={request.gpus}" if request.gpus else ""
            resources.append(f"nodes=1:ppn={job.cores}{with_gpus}")
        resources += _memory(job, memory.name, total) if memory and total else []
    return " ".join(f"-l {resource}" for resource in resources) or None


def _memory(job: Job, name: str, total: int) -> Iterator[str]:
    if name == "mem":
        yield f"mem={share_of(total, 1, _UNITS)}"
    elif job.cores and job.memory_bytes:
        if total > job.memory_bytes:
            yield f"pmem={share_of(total, job.cores, _UNITS)}"
            return
        # One process may have held all of the peak.
        whole = min(total, _PEAK_MARGIN * (job.peak_memory_bytes or total))
        if (each := int(max(total / job.cores, whole))) < job.memory_bytes // job.cores:
            yield f"pmem={share_of(each, 1, _UNITS)}"


def _select(job: Job, request: Request, select: str, total: int) -> Iterator[str]:
    count, before = _chunks(select)
    chunk = dict(before)
    if request.cores and job.tasks and "ompthreads" not in chunk:
        chunk["ncpus"] = str(request.cores // count)
    if request.gpus is not None and "ngpus" in chunk and request.gpus % count == 0:
        chunk["ngpus"] = str(request.gpus // count)
    if total or chunk != before:
        if total := total or job.memory_bytes or 0:
            chunk["mem"] = share_of(total, count, _UNITS)
        yield f"select={count}" + "".join(f":{name}={amount}" for name, amount in chunk.items())
