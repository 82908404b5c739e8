"""The tree of run, node, process and thread. Field names are the JSON keys; None is unknown."""

from __future__ import annotations

from dataclasses import dataclass, field, replace


@dataclass
class Thread:
    tid: int
    name: str | None = None
    time_seconds: float | None = None  # on a CPU
    elapsed_seconds: float | None = None
    active_percent: float | None = None
    start_after_seconds: float | None = None
    end_before_seconds: float | None = None
    same_cpu_seconds: float | None = None
    affinity: str | None = None


@dataclass
class Process:
    pid: int
    name: str | None = None
    parent_pid: int | None = None
    rank: int | None = None
    world_size: int | None = None  # how many ranks it was told there are, on all nodes
    observed_threads: int | None = None
    time_seconds: float | None = None  # of its slowest thread
    cpu_seconds: float | None = None  # of all its threads, and ended_children_seconds
    ended_children_seconds: float | None = None  # of children that have no row of their own
    start_seconds: float | None = None  # after the watch began
    elapsed_seconds: float | None = None
    active_percent: float | None = None
    peak_memory_bytes: int | None = None
    affinity: str | None = None
    threads: list[Thread] = field(default_factory=list)


@dataclass
class Node:
    name: str
    observed_processes: int | None = None
    observed_threads: int | None = None
    time_seconds: float | None = None  # of its slowest thread
    cpu_seconds: float | None = None
    elapsed_seconds: float | None = None
    peak_memory_bytes: int | None = None
    processes: list[Process] = field(default_factory=list)


@dataclass
class Run:
    title: str | None = None
    source: str = "jobmond"  # or "maqao"
    job: str | None = None
    start_time: float | None = None
    wall_seconds: float | None = None
    sample_seconds: float | None = None
    is_whole: bool | None = None  # watched from its start to its end
    exit_code: int | None = None
    declared_processes: int | None = None
    nodes: list[Node] = field(default_factory=list)

    @property
    def processes(self) -> list[Process]:
        return [process for node in self.nodes for process in node.processes]


def merge(runs: list[Run], *, by_default: bool) -> list[Run]:
    """Joins the reports that are parts of one run.

    With `by_default`, those from different nodes are joined unless something speaks against it.
    """
    merged: list[Run] = []
    for run in runs:
        for index, other in enumerate(merged):
            if _are_parts(other, run, by_default):
                merged[index] = _join(other, run)
                break
        else:
            merged.append(run)
    return merged


def _are_parts(one: Run, other: Run, by_default: bool) -> bool:
    if "maqao" in (one.source, other.source) or len({one.job, other.job} - {None}) > 1:
        return False
    ranks, other_ranks = ({p.rank for p in run.processes} - {None} for run in (one, other))
    are_apart = not {node.name for node in one.nodes} & {node.name for node in other.nodes}
    if are_apart and ((one.job and other.job) or (by_default and not ranks & other_ranks)):
        return True
    # A launcher can start one watch for each rank.
    return bool(ranks and other_ranks) and not ranks & other_ranks and _overlap(one, other)


def _overlap(*runs: Run) -> bool:
    starts = [run.start_time or 0 for run in runs]
    return max(starts) <= min(start + (run.wall_seconds or 0) for start, run in zip(starts, runs))


def _join(one: Run, other: Run) -> Run:
    nodes = {node.name: node for node in one.nodes}
    for node in other.nodes:
        nodes[node.name] = _join_nodes(nodes[node.name], node) if node.name in nodes else node
    return replace(
        one,
        job=one.job or other.job,
        start_time=min(filter(None, (one.start_time, other.start_time)), default=None),
        # Not from the first start to the last end: the nodes' clocks may differ.
        wall_seconds=largest(one.wall_seconds, other.wall_seconds),
        sample_seconds=largest(one.sample_seconds, other.sample_seconds),
        is_whole=one.is_whole and other.is_whole,
        exit_code=one.exit_code or other.exit_code,
        nodes=sorted(nodes.values(), key=lambda node: node.name),
    )


def _join_nodes(one: Node, other: Node) -> Node:
    node = node_of(one.name, one.processes + other.processes)
    node.elapsed_seconds = largest(one.elapsed_seconds, other.elapsed_seconds)
    if one.peak_memory_bytes and other.peak_memory_bytes:
        node.peak_memory_bytes = one.peak_memory_bytes + other.peak_memory_bytes
    return node


def node_of(name: str, processes: list[Process]) -> Node:
    cpu_seconds = [p.cpu_seconds for p in processes if p.cpu_seconds is not None]
    return Node(
        name,
        observed_processes=len(processes),
        observed_threads=sum(len(process.threads) for process in processes),
        time_seconds=largest(*(process.time_seconds for process in processes)),
        cpu_seconds=round(sum(cpu_seconds), 2) if cpu_seconds else None,
        processes=processes,
    )


def largest(*values: float | None) -> float | None:
    return max((value for value in values if value is not None), default=None)
