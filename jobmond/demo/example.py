"""A made-up cluster, for the demo. A backend prints it as its scheduler would.

>>> jobs, nodes = cluster(now=1e9, prefix="n", size=8, first_id=1, kinds=USUAL)
>>> jobs[0].state, nodes[0].name
('running', 'n01')
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jobmond.model import (
    BLAMELESS,
    GpuType,
    Job,
    JobState,
    Node,
    Outcome,
    ReasonClass,
    Usage,
    state_by_use,
)

__all__ = [
    "ACCOUNTS",
    "USUAL",
    "WASTEFUL",
    "cluster",
    "seen_on_nodes",
    "with_incidents",
    "with_troubles",
]

GIB = 1 << 30
HOUR = 3600


class Kind(NamedTuple):
    """A kind of job. Sizes are for one node."""

    name: str
    queue: str
    nodes: int
    cores: int
    gpus: int
    memory_gib: int
    hours: int
    busy: float = 0.96  # the share of its cores that it uses
    memory_used: float = 0.8
    habit: str = ""
    gpus_busy: float = 0.85  # the share of its GPUs


USUAL = (
    Kind("wrf-forecast", "batch", 4, 32, 0, 96, 12),
    Kind("gromacs-md", "batch", 2, 32, 0, 32, 24, 0.99),
    Kind("vasp-relax", "long", 1, 32, 0, 96, 96),
    Kind("blast-search", "batch", 1, 8, 0, 16, 8, 0.88),
    Kind("mcmc-chain", "short", 1, 4, 0, 8, 2, 0.98),
    Kind("variant-call", "short", 1, 16, 0, 48, 4, 0.81),
    Kind("train-segmenter", "gpu", 1, 16, 2, 48, 48, 0.72),
    Kind("fold-proteins", "gpu", 1, 8, 1, 24, 12, 0.85),
)
WASTEFUL = (
    Kind("notebook", "long", 1, 16, 0, 32, 72, 0.0002, 0.05),
    Kind("fit_model.R", "batch", 1, 24, 0, 16, 24, 0.99 / 24),
    Kind("openfoam-mesh", "batch", 3, 32, 0, 16, 24, habit="first node only"),
    Kind("numpy-sweep", "batch", 1, 8, 0, 8, 12, 0.99, habit="too many threads"),
    Kind("genome-assembly", "long", 1, 16, 0, 112, 48, 0.9, 0.11),
    Kind("lammps-melt", "batch", 1, 32, 0, 16, 24, 1 / 32, habit="pinned"),
)
# Each takes the place of a running job of the usual kind that it is made from.
_ASTRAY = {
    USUAL[2].name: USUAL[2]._replace(name="dft-scan", busy=0.6, habit="stalled"),
    USUAL[5].name: USUAL[5]._replace(name="parse-logs", busy=0.14),
    USUAL[6].name: USUAL[6]._replace(name="finetune-model", gpus_busy=0),
    USUAL[7].name: USUAL[7]._replace(name="render-frames", gpus_busy=0.12),
}
_KINDS = {kind.name: kind for kind in (*USUAL, *WASTEFUL, *_ASTRAY.values())}
ACCOUNTS = ("climate", "chemistry", "materials", "genomics", "statistics", "imaging")
_REASONS: Sequence[ReasonClass] = ("resources", "priority", "priority", "limit", "dependency")
_ENDINGS: Sequence[Outcome] = (
    "completed", "completed", "failed", "timeout", "completed", "cancelled",
)  # fmt: skip


def cluster(
    now: float, prefix: str, size: int, first_id: int, kinds: Sequence[Kind]
) -> tuple[list[Job], list[Node]]:
    """`size` nodes, most of them busy: each of `kinds` runs once, and usual jobs fill the rest."""
    chance = random.Random(size)
    nodes = [
        Node(f"{prefix}{number:02}", "idle", 32, 0, 4 * (number > size * 7 // 8), 0, 128 * GIB, 0)
        for number in range(1, size + 1)
    ]
    down, drained = nodes[size // 2], nodes[size // 3]
    nodes[size // 2] = down._replace(state="down", reason="Not responding", since=int(now) - 9000)
    nodes[size // 3] = drained._replace(
        state="offline", drained=True, reason="bad DIMM", since=int(now) - 80 * HOUR
    )
    ids = iter(range(first_id, first_id + 10 * size))
    fresh = [*kinds, *chance.choices(USUAL, k=size * 5 // 4)]
    submitted = [_submit(kind, next(ids), int(now), chance) for kind in fresh]
    ended = [_submit(chance.choice(USUAL[3:6]), next(ids), int(now), chance) for _ in _ENDINGS]
    jobs = list(_schedule(submitted, nodes, int(now), chance))
    jobs += [_end(job, outcome, nodes[0].name, int(now)) for job, outcome in zip(ended, _ENDINGS)]
    return jobs, nodes


def with_troubles(
    jobs: Sequence[Job], nodes: Sequence[Node], now: float
) -> tuple[list[Job], list[Node]]:
    """Adds what `status` and `alerts` are for: a flood of jobs, a black hole, more waste.

    One job waits again, since the node that is down has ended its first run.
    """
    ids, chance = itertools.count(max(int(job.id) for job in jobs) + 1), random.Random(1)

    def submit(kind: Kind, **changes: Any) -> Job:
        return _submit(kind, next(ids), int(now), chance)._replace(**changes)

    flood = {"owner": "user07", "account": ACCOUNTS[1], "reason_class": "priority"}
    added = [submit(USUAL[3], **flood, submit_time=int(now) - 2 * HOUR) for _ in range(30)]
    wide = USUAL[0]._replace(nodes=24)
    added.append(submit(wide, reason_class="resources", submit_time=int(now) - 60 * HOUR))
    added += [submit(USUAL[6], reason_class="resources", gpu_type="h100", gpus=4) for _ in range(2)]
    hole = [node.name for node in nodes if node.state == "idle"][-1]
    for number in range(8):
        end = int(now) - 20 * number - 5
        job = _end(submit(USUAL[7]), "failed", hole, end)
        added.append(job._replace(start_time=end - 2, end_time=end, run_seconds=2))
    for node in filter(lambda node: node.state == "down", nodes):
        jobs = _with_one_requeued(jobs, node.since or 0)
    first = next(job.id for job in jobs if job.state == "running")
    last_of = {job.name: job.id for job in jobs if job.state == "running"}
    astray = {last_of[name]: kind.name for name, kind in _ASTRAY.items() if name in last_of}
    jobs = [job._replace(name=astray.get(job.id, job.name)) for job in jobs]

    def with_outlook(job: Job) -> Job:
        if job.state != "queued" or job.reason_class == "limit":
            return job
        if job.reason_class == "dependency":
            return job._replace(depends_on=f"afterok:{first}")
        wait = (9600 - (job.priority or 0)) * 6
        return job._replace(estimated_start=int(now) // 600 * 600 + wait)

    def in_queues(node: Node) -> Node:
        if not node.gpus:
            return node._replace(queues=("batch", "long", "short"))
        model = "h100" if node in nodes[-2:] else "a100"
        gpus = GpuType(model, node.gpus, node.gpus_used)
        return node._replace(queues=("gpu",), gpu_types=(gpus,))

    return list(map(with_outlook, [*jobs, *added])), list(map(in_queues, nodes))


def with_incidents(jobs: Sequence[Job], nodes: Sequence[Node], now: float) -> list[Job]:
    """In place of two jobs that completed, one that a node's failure ended and one preempted."""
    lost, preempted = [job for job in jobs if job.outcome == "completed"][-2:]
    instead = {
        lost.id: killed_on(next(node for node in nodes if node.state == "down"), lost),
        preempted.id: _end(preempted, "preempted", preempted.hosts[0], int(now)),
    }
    return [instead.get(job.id, job) for job in jobs]


def killed_on(node: Node, job: Job) -> Job:
    """The job as it was when that node went down under it."""
    end, seconds = node.since or 0, (job.time_limit_seconds or HOUR) // 4
    ended = _end(job, "node_failure", node.name, end)
    start = end - seconds
    return ended._replace(
        submit_time=start - 600, start_time=start, end_time=end, run_seconds=seconds, restarts=0
    )


def _with_one_requeued(jobs: Sequence[Job], since: int) -> list[Job]:
    def may_be_it(job: Job) -> bool:
        is_later = (job.submit_time or 0) > since
        return job.state == "queued" and job.name == USUAL[5].name and is_later

    chosen = next(filter(may_be_it, jobs), None)
    return [job._replace(restarts=1) if job is chosen else job for job in jobs]


def seen_on_nodes(scheduler: str, job: Job, now: float) -> dict[str, Job]:
    """The job as the node backend of each of its hosts would report it."""
    kind = _KINDS.get(job.name or "")
    if not kind or job.state != "running" or not job.start_time:
        return {}
    seen, peak = {}, int(kind.memory_used * kind.memory_gib * GIB)
    for index, host in enumerate(job.hosts):
        busy = 0 if index and kind.habit == "first node only" else kind.busy * kind.cores
        usage = Usage(
            scheduler,
            cores_busy=busy,
            load=8 * kind.cores if kind.habit == "too many threads" else round(busy),
            busy_processes=kind.cores if kind.habit == "pinned" else 1,
            busy_cpus_allowed=1 if kind.habit == "pinned" else kind.cores,
        )
        seconds = now - job.start_time
        if kind.habit == "stalled":
            usage = usage._replace(cores_busy=0, load=0, quiet_seconds=int(0.38 * seconds))
        if kind.gpus:
            usage = usage._replace(
                gpus_held=kind.gpus,
                gpus_busy=kind.gpus * kind.gpus_busy,
                gpu_watts=_watts(kind),
                gpu_samples=int(seconds // 60),
            )
        seen[host] = Job(
            job.node_side_id or job.id,
            "running",
            cpu_seconds=busy * seconds,
            peak_memory_bytes=peak,
            peak_own_memory_bytes=peak,
            usage=usage,
            **gpu_use(kind, seconds),
        )
    return seen


def gpu_use(kind: Kind, seconds: float) -> dict[str, Any]:
    """The totals of a job of that kind on one node."""
    if not kind.gpus:
        return {}
    return {
        "gpu_seconds": round(kind.gpus * kind.gpus_busy * seconds),
        "gpu_measured_seconds": round(kind.gpus * seconds),
        "gpus_used": kind.gpus if kind.gpus_busy else 0,
        "peak_gpu_memory_bytes": int(kind.gpus * kind.gpus_busy * 40) * GIB,
        "gpu_energy_joules": round(_watts(kind) * seconds),
    }


def _watts(kind: Kind) -> float:
    return round(kind.gpus * (60 + 300 * kind.gpus_busy))


def fields_of(kind: Kind, user: int) -> dict[str, Any]:
    """Whose job it is and what it asks for, as fields of a Job or a Run."""
    return {
        "name": kind.name,
        "owner": f"user{user:02}",
        "account": ACCOUNTS[user % len(ACCOUNTS)],
        "queue": kind.queue,
        "nodes": kind.nodes,
        "cores": kind.nodes * kind.cores,
        "gpus": kind.nodes * kind.gpus,
        "memory_bytes": kind.nodes * kind.memory_gib * GIB,
        "time_limit_seconds": kind.hours * HOUR,
    }


def _submit(kind: Kind, number: int, now: int, chance: random.Random) -> Job:
    job = Job(str(number), "queued", qos="normal", **fields_of(kind, chance.randrange(1, 13)))
    submit_time = now - chance.randrange(60, 5 * HOUR)
    return job._replace(submit_time=submit_time, priority=chance.randrange(1000, 9000))


def _schedule(jobs: list[Job], nodes: list[Node], now: int, chance: random.Random) -> Iterator[Job]:
    """Starts each job on the first nodes with room for it, and takes that room from `nodes`."""
    for number, job in enumerate(jobs):
        kind = _KINDS[job.name or ""]
        chosen = [index for index, node in enumerate(nodes) if _fits(kind, node)][: kind.nodes]
        if len(chosen) < kind.nodes or number >= len(nodes):
            state: JobState = "held" if number % 9 == 0 else "queued"
            yield job._replace(state=state, reason_class=chance.choice(_REASONS))
            continue
        for index in chosen:
            node = nodes[index]
            used = (node.cores_used or 0) + kind.cores
            nodes[index] = node._replace(
                state=state_by_use(node.cores, used),
                cores_used=used,
                gpus_used=(node.gpus_used or 0) + kind.gpus,
                memory_used_bytes=(node.memory_used_bytes or 0) + kind.memory_gib * GIB,
            )
        start = now - int(chance.uniform(0.15, 0.9) * kind.hours * HOUR)
        yield job._replace(
            state="running",
            hosts=tuple(nodes[index].name for index in chosen),
            submit_time=start - chance.randrange(5, 2 * HOUR),
            start_time=start,
        )


def _fits(kind: Kind, node: Node) -> bool:
    return (
        node.state in ("idle", "mixed")
        and bool(kind.gpus) == bool(node.gpus)
        and (node.cores_used or 0) + kind.cores <= (node.cores or 0)
        and (node.gpus_used or 0) + kind.gpus <= (node.gpus or 0)
        and (node.memory_used_bytes or 0) + kind.memory_gib * GIB <= (node.memory_bytes or 0)
    )


def _end(job: Job, outcome: Outcome, host: str, now: int) -> Job:
    limit = job.time_limit_seconds or HOUR
    seconds = limit if outcome == "timeout" else limit // (2 + int(job.id) % 5)
    end = now - 30 - int(job.id) % 200
    killed = outcome not in ("completed", "failed")
    return job._replace(
        state="completed" if outcome == "completed" else "failed",
        outcome=outcome,
        exit_code=None if killed else int(outcome == "failed"),
        signal=15 if killed and outcome not in BLAMELESS else None,
        hosts=(host,),
        submit_time=end - seconds - 600,
        start_time=end - seconds,
        end_time=end,
        run_seconds=seconds,
    )
