"""Which waiting jobs the free parts of some nodes could take now."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from jobmond.analysis.bookings import free_until
from jobmond.model import Job, Node

MOST_SHAPES = 50  # of requests that are tried on all nodes in vain, before giving up


@dataclass
class _Room:
    cores: int
    gpus: int
    memory: float
    gpus_by_type: dict[str | None, int]
    seconds: float  # until it is booked


def would_start(jobs: Sequence[Job], nodes: Sequence[Node], now: float) -> tuple[int, int]:
    """How many jobs, and their cores. Sizes and time limits are compared, and features are not."""
    rooms = [_room(node, now) for node in nodes if node.cores_free and node.state != "powered_down"]
    too_large: set[tuple[object, ...]] = set()
    started = cores = 0
    for job in jobs:
        if not rooms or len(too_large) >= MOST_SHAPES:
            break
        shape = (
            job.nodes,
            job.cores,
            job.gpus,
            job.gpu_type,
            job.memory_bytes,
            job.time_limit_seconds,
        )
        for _ in range(job.count if job.cores and shape not in too_large else 0):
            if not _place(job, rooms):
                too_large.add(shape)
                break
            started, cores = started + 1, cores + (job.cores or 0)
    return started, cores


def _room(node: Node, now: float) -> _Room:
    is_known = node.memory_bytes is not None and node.memory_used_bytes is not None
    memory = (node.memory_bytes or 0) - (node.memory_used_bytes or 0) if is_known else math.inf
    by_type: dict[str | None, int] = {
        gpus.name: gpus.total - gpus.used for gpus in node.gpu_types if gpus.used is not None
    }
    seconds = free_until(node, now) - now
    return _Room(node.cores_free or 0, node.gpus_free or 0, memory, by_type, seconds)


def _place(job: Job, rooms: list[_Room]) -> bool:
    """Takes the job's share from the first rooms that have it, and drops those that are full."""
    nodes, gpu_type = job.nodes or 1, job.gpu_type
    cores, gpus = math.ceil((job.cores or 0) / nodes), math.ceil((job.gpus or 0) / nodes)
    memory = math.ceil((job.memory_bytes or 0) / nodes)
    chosen = []
    for place in reversed(range(len(rooms))):
        room = rooms[place]
        has_gpus = min(room.gpus, room.gpus_by_type.get(gpu_type, 0)) if gpu_type else room.gpus
        ends_in_time = (job.time_limit_seconds or math.inf) <= room.seconds
        if room.cores >= cores and has_gpus >= gpus and room.memory >= memory and ends_in_time:
            chosen.append(place)
            if len(chosen) == nodes:
                break
    else:
        return False
    for place in chosen:
        room = rooms[place]
        room.cores -= cores
        room.gpus -= gpus
        room.memory -= memory
        if gpu_type:
            room.gpus_by_type[gpu_type] = room.gpus_by_type.get(gpu_type, 0) - gpus
        if not room.cores or room.memory < memory:
            del rooms[place]
    return True
