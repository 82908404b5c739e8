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


def _are_parts(first: Run, second: Run, by_default: bool) -> bool:
    if "maqao" in (first.source, second.source) or len({first.job, second.job} - {None}) > 1:
        return False
    share_nodes = {node.name for node in first.nodes} & {node.name for node in second.nodes}
    first_ranks, second_ranks = _ranks(first), _ranks(second)
    share_ranks = first_ranks & second_ranks
    is_one_job = (first.job and second.job) or (by_default and not share_ranks)
    if is_one_job and not share_nodes:
        return True
    # A launcher can start one watch for each rank.
    return bool(first_ranks and second_ranks) and not share_ranks and _overlap(first, second)


def _ranks(run: Run) -> set[int]:
    return {process.rank for process in run.processes if process.rank is not None}


def _overlap(*runs: Run) -> bool:
    starts = [run.start_time or 0 for run in runs]
    return max(starts) <= min(start + (run.wall_seconds or 0) for start, run in zip(starts, runs))


def _join(first: Run, second: Run) -> Run:
    nodes = {node.name: node for node in first.nodes}
    for node in second.nodes:
        nodes[node.name] = _join_nodes(nodes[node.name], node) if node.name in nodes else node
    return replace(
        first,
        job=first.job or second.job,
        start_time=min(filter(None, (first.start_time, second.start_time)), default=None),
        # Not from the first start to the last end: the nodes' clocks may differ.
        wall_seconds=largest(first.wall_seconds, second.wall_seconds),
        sample_seconds=largest(first.sample_seconds, second.sample_seconds),
        is_whole=first.is_whole and second.is_whole,
        exit_code=first.exit_code or second.exit_code,
        nodes=sorted(nodes.values(), key=lambda node: node.name),
    )


def _join_nodes(first: Node, second: Node) -> Node:
    node = node_of(first.name, first.processes + second.processes)
    node.elapsed_seconds = largest(first.elapsed_seconds, second.elapsed_seconds)
    if first.peak_memory_bytes and second.peak_memory_bytes:
        node.peak_memory_bytes = first.peak_memory_bytes + second.peak_memory_bytes
    return node


def node_of(name: str, processes: list[Process]) -> Node:
    cpu_seconds = [process.cpu_seconds for process in processes if process.cpu_seconds is not None]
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
