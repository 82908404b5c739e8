"""Tells the processes that do a run's work from those that only start them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from jobmond.toolkit.numbers import known_sum
from jobmond.topology.report import Node, Process, Run

LAUNCHERS = (
    "mpirun", "mpiexec", "orterun", "orted", "prte", "prted", "prterun", "prun", "pmi_proxy",
    "srun", "slurmstepd", "aprun", "jsrun", "pbsdsh", "pbs_demux",
)  # fmt: skip
RANK_AND_SIZE_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("PMIX_RANK", "PMIX_SIZE"),
)
WORKING_SHARE = 0.1


def rank_and_size(environment: Mapping[str, str]) -> tuple[int | None, int | None]:
    for names in RANK_AND_SIZE_VARIABLES:
        texts = (environment.get(name, "") for name in names)
        rank, size = (int(text) if text.isdecimal() and len(text) < 10 else None for text in texts)
        # A batch script or a lone interactive shell is task 0 too, with all that it starts.
        is_shell = names[0] == "SLURM_PROCID" and (size or 1) == 1
        if rank is not None and not is_shell:
            return rank, size
    return None, None


def is_launcher(process: Process) -> bool:
    name = (process.name or "").partition(".")[0]  # as in mpirun.openmpi
    return name in LAUNCHERS or name.startswith("hydra_")


def world_size(run: Run) -> int:
    """Includes the ranks on nodes that nobody watched. 0 if no rank says."""
    sizes = (process.world_size or 0 for process in run.processes if not is_launcher(process))
    return max(sizes, default=0)


def loads(run: Run) -> list[float | None]:
    """The CPU time of each rank, or of each process that stands for one."""
    if run.source == "maqao":
        return [process.time_seconds for process in run.processes]
    by_rank = defaultdict(list)
    for process in run.processes:
        if process.rank is not None and not is_launcher(process):
            by_rank[process.rank].append(process)  # a rank's children inherit its number
    groups = list(by_rank.values()) or [lane for node in run.nodes for lane in _lanes(node)]
    return [known_sum(process.cpu_seconds for process in group) for group in groups]


def _workers(node: Node) -> list[Process]:
    candidates = [process for process in node.processes if not is_launcher(process)]
    parents = {process.parent_pid for process in candidates}
    leaves = [process for process in candidates if process.pid not in parents]
    if all((leaf.active_percent or 0) < 100 * WORKING_SHARE for leaf in leaves):
        busy_parents = [process for process in candidates if (process.active_percent or 0) >= 50]
        return busy_parents or leaves  # workers that only wait have no CPU time to be known by
    threshold = WORKING_SHARE * max(process.cpu_seconds or 0 for process in candidates)
    # A shell inherits a little CPU time from its ended children, but is no worker.
    working = [
        process
        for process in candidates
        if (process.cpu_seconds or 0) - (process.ended_children_seconds or 0) >= threshold
    ]
    return working or leaves


def _lanes(node: Node) -> list[list[Process]]:
    """Workers that follow one another share a lane: `make -j4` has four, however many compile."""
    lanes: list[list[Process]] = []
    for process in sorted(_workers(node), key=lambda process: process.start_seconds or 0):
        lane = min(lanes, key=lambda lane: _end(lane[-1]), default=None)
        if lane and _end(lane[-1]) <= (process.start_seconds or 0):
            lane.append(process)
        else:
            lanes.append([process])
    return lanes


def _end(process: Process) -> float:
    if process.start_seconds is None or process.elapsed_seconds is None:
        return float("inf")
    return process.start_seconds + process.elapsed_seconds
