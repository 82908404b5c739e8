"""What a run's topology shows, in a sentence."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from jobmond.topology.ranks import is_launcher
from jobmond.topology.report import Process, Run

UNEVEN = 1.25  # times another's CPU time
SLIGHT = 0.05  # of the busiest one's time; less is a shell's, or a helper's
LEAST_SECONDS = 0.2  # of CPU time; ticks are too coarse for less


class Worker(NamedTuple):
    name: str
    seconds: float
    active_percent: float | None
    place: tuple[str, str | None]  # its node, and the CPUs that it may use


def finding(run: Run) -> str:
    noun, workers = _workers(run)
    if not workers or workers[0].seconds < LEAST_SECONDS:
        return "It used almost no CPU time, so there is no work to compare."
    first, *others = workers
    shares = [one.active_percent for one in workers if one.active_percent is not None]
    active = f" for {statistics.mean(shares):.0f}% of the time" if shares else ""
    if not others:
        return f"One thread did the work{active}."
    cpus = first.place[1]
    if cpus and cpus.isdecimal() and all(one.place == first.place for one in others):
        return f"All {len(workers)} {noun} may run only on CPU {cpus}, so they take turns."
    ahead = [one for one in workers if UNEVEN * one.seconds > first.seconds]
    behind = workers[len(ahead) :]
    if not behind:
        evenly = f"The {len(workers)} {noun} shared the work evenly"
        return f"{evenly}, and were busy{active}." if active else f"{evenly}."
    most, least = (statistics.median(one.seconds for one in some) for some in (ahead, behind))
    if len(behind) == 1 < len(ahead):
        return f"{behind[0].name} did only {least / most:.0%} of the usual work."
    leaders = first.name if len(ahead) == 1 else f"{len(ahead)} of the {len(workers)} {noun}"
    rest = "the other" if len(behind) == 1 else "the others"
    if least < SLIGHT * most:
        return f"{leaders} did nearly all the work, and {rest} waited."
    return f"{leaders} did {most / least:.1f} times the work of {rest}."


def _workers(run: Run) -> tuple[str, list[Worker]]:
    """The ranks, the processes at work, or the only one's threads. The busiest come first."""
    placed = [
        (node.name, one) for node in run.nodes for one in node.processes if not is_launcher(one)
    ]

    def own_seconds(process: Process) -> float:
        return (
            sum(thread.time_seconds or 0 for thread in process.threads) or process.time_seconds or 0
        )

    most = max((own_seconds(one) for _, one in placed), default=0)
    has_ranks = any(one.rank is not None and own_seconds(one) == most for _, one in placed)
    by_rank = {
        one.rank: (node, one)
        for node, one in sorted(placed, key=lambda pair: own_seconds(pair[1]))
        if one.rank is not None
    }
    chosen = (
        list(by_rank.values())
        if has_ranks
        else [pair for pair in placed if own_seconds(pair[1]) >= SLIGHT * most]
    )
    if len(chosen) == 1:
        [(node, process)] = chosen
        noun, workers = (
            "threads",
            [
                Worker(
                    f"Thread {one.tid}",
                    one.time_seconds or 0,
                    one.active_percent,
                    (node, one.affinity),
                )
                for one in process.threads
                if (one.time_seconds or 0) >= SLIGHT * (process.time_seconds or 0)
            ],
        )
    else:
        noun, workers = (
            "ranks" if has_ranks else "processes",
            [
                Worker(
                    f"Rank {one.rank}" if has_ranks else f"Process {one.pid}",
                    own_seconds(one),
                    one.active_percent,
                    (node, one.affinity),
                )
                for node, one in chosen
            ],
        )
    return noun, sorted(workers, key=lambda one: -one.seconds)
