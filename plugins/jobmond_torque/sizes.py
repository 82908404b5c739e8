"""How big a job is: what it holds if it has been placed, and what it asks for otherwise."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from jobmond.model import Placement
from jobmond.toolkit.numbers import column_sums, parse_int, product_or_none
from jobmond_torque import slots
from jobmond_torque.request import parse_node_request
from jobmond_torque.select import parse_select
from jobmond_torque.values import parse_size

Attributes = Mapping[str, str]

_SAY_NOTHING_OF_CORES = {
    "walltime", "cput", "pcput", "mem", "pmem", "vmem", "pvmem", "file", "nice", "arch", "host",
    "opsys", "software", "other", "feature", "gres", "gpus", "ngpus", "qos", "partition", "advres",
    "nodect", "neednodes", "place", "prologue", "epilogue", "signal", "flags", "naccesspolicy",
}  # fmt: skip
_NO_CORES = re.compile(r"\*0(?:\+|$)")  # an entry of exec_host


class Size(NamedTuple):
    nodes: int | None = None
    cores: int | None = None
    gpus: int | None = None
    memory_bytes: int | None = None


def is_pbs_pro(attributes: Attributes) -> bool:
    """Torque stores a `select` too, but only PBS Pro adds its totals."""
    return "Resource_List.select" in attributes and "Resource_List.nodect" in attributes


def _is_from_slurm(attributes: Attributes) -> bool:
    """Slurm ships a qstat too. It gives the uid with the user, and `n1/4` means four cores."""
    return attributes.get("euser", "").endswith(")")


def requested(attributes: Attributes) -> Size:
    def asked(resource: str) -> str | None:
        return attributes.get(f"Resource_List.{resource}")

    in_gres = re.search(r"\bgpus:(\d{1,9})", asked("gres") or "")
    gpus = parse_int(asked("gpus") or asked("ngpus") or (in_gres[1] if in_gres else None))
    if (select := asked("select")) and (is_pbs_pro(attributes) or not asked("nodes")):
        chunks = parse_select(select)
        cores = parse_int(asked("ncpus")) or chunks.cores
        is_packed = "pack" in (asked("place") or "").split(":")
        host_count = 1 if is_packed else chunks.chunks
        return Size(host_count, cores, gpus or chunks.gpus, chunks.memory_bytes)
    if nodes := asked("nodes"):
        request = parse_node_request(nodes)
        further = parse_int(asked("procs") or "0")
        cores = None if further is None else request.cores + further
        return Size(request.nodes, cores, request.gpus or gpus or 0)
    if "req_information.task_count.0" in attributes:
        return _tasks(attributes)
    if asked("procs"):  # on any number of nodes
        return Size(None, parse_int(asked("procs")), gpus or 0)
    if asked("mppwidth"):  # on a Cray: processes, the threads of each, and processes a node
        width, per_node = parse_int(asked("mppwidth")), parse_int(asked("mppnppn"))
        cores = product_or_none(width, parse_int(asked("mppdepth") or "1"))
        nodes_needed = -(-width // per_node) if width and per_node else None  # rounded up
        return Size(nodes_needed, cores, gpus or 0)
    count = parse_int(asked("nodect") or "1")
    if asked("ncpus"):
        return Size(count, parse_int(asked("ncpus")), gpus or 0)
    resources = {key.partition(".")[2] for key in attributes if key.startswith("Resource_List.")}
    if count == 1 and resources <= _SAY_NOTHING_OF_CORES and "L_Request" not in attributes:
        return Size(1, 1, gpus or 0)  # what the server gives a job that asks for no size
    return Size(count if asked("nodect") else None, None, gpus)


def _tasks(attributes: Attributes) -> Size:
    """A `-L` request. Tasks may share nodes, and `lprocs=all` depends on the node."""
    rows: list[list[int | None]] = []
    while (tasks := attributes.get(f"req_information.task_count.{len(rows)}")) is not None:
        cores, gpus, memory = (
            attributes.get(f"req_information.{name}.{len(rows)}")
            for name in ("lprocs", "gpus", "memory")
        )
        each = parse_int(cores or "1"), parse_int(gpus or "0"), parse_size(memory)
        rows.append([product_or_none(parse_int(tasks), amount) for amount in each])
    return Size(None, *column_sums(rows))


def held(attributes: Attributes, asked: Size) -> tuple[Size, tuple[Placement, ...]]:
    places = attributes["exec_host"]
    cores = slots.exec_host(places.replace("/", "/0*") if _is_from_slurm(attributes) else places)
    gpus: slots.Slots = {}
    if listed := attributes.get("exec_gpus"):
        gpus = {host.removesuffix("-gpu"): taken for host, taken in slots.exec_host(listed).items()}
    # What follows PBS Pro's slash only tells a host's jobs apart.
    indexed = not is_pbs_pro(attributes)
    placements = tuple(
        Placement(host, indexes if indexed else None, gpus.get(host, (0, None))[1])
        for host, (_, indexes) in cores.items()
    )
    gpu_count = sum(count for count, _ in gpus.values()) or asked.gpus
    return held_on(cores, attributes, asked, gpu_count), placements


def held_on(places: slots.Slots, attributes: Attributes, asked: Size, gpus: int | None) -> Size:
    total = sum([count for count, _ in places.values()])
    if "Resource_List.mppwidth" in attributes:  # exec_host may name only a login node
        total = max(total, asked.cores or 0)
    elif _NO_CORES.search(attributes["exec_host"]):
        # PBS writes `*0` for any chunk that spans vnodes, as well as for one without cores.
        vnodes = attributes.get("exec_vnode")
        total = _on_vnodes(vnodes, "ncpus") if vnodes else max(total, asked.cores or 0)
        gpus = gpus or _on_vnodes(vnodes or "", "ngpus") or gpus
    return Size(len(places), total, gpus, asked.memory_bytes)


def _on_vnodes(exec_vnode: str, resource: str) -> int:
    """The total in text such as `(n1[0]:ncpus=2+n1[1]:ncpus=2)+(n2:ncpus=4)`."""
    return sum(map(int, re.findall(rf":{resource}=([0-9]{{1,9}})\b", exec_vnode, re.I)))


def limited_virtual_size(attributes: Attributes) -> int | None:
    """Torque makes `mem` and `pmem` the RLIMIT_DATA, which also counts what is never touched."""
    is_limited = "Resource_List.mem" in attributes or "Resource_List.pmem" in attributes
    if not is_limited or is_pbs_pro(attributes):
        return None
    return parse_size(attributes.get("resources_used.vmem")) or None


def memory(attributes: Attributes, job: Size, pbs_pro: bool) -> int | None:
    """`mem` is the job's total, and `pmem` is for each process. The larger one binds."""
    total = parse_size(attributes.get("Resource_List.mem"), pbs_pro)
    per_process = parse_size(attributes.get("Resource_List.pmem"), pbs_pro)
    # Torque's own `mem` for a select is that of one chunk, so there the chunks' sum counts too.
    of_chunks = None if pbs_pro and total else job.memory_bytes
    return max(total or 0, product_or_none(per_process, job.cores) or 0, of_chunks or 0) or None
