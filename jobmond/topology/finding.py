"""What a run's topology shows, in a sentence."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from jobmond.topology.ranks import is_launcher
from jobmond.topology.report import Process, Run

UNEVEN = 1.25  # a worker is behind if the busiest has this many times its CPU time
SLIGHT = 0.05  # of the busiest one's time; less is a shell's, or a helper's
LEAST_SECONDS = 0.2  # of CPU time; ticks are too coarse for less


class Worker(NamedTuple):
    name: str
    seconds: float
    active_percent: float | None
    place: tuple[str, str | None]  # its node, and the CPUs that it may use


def finding(run: Run) -> str:
    noun, workers, count = _workers(run)
    workers.sort(key=lambda worker: -worker.seconds)
    if not workers or workers[0].seconds < LEAST_SECONDS:
        return "It used almost no CPU time, so there is no work to compare."
    first, *others = workers
    shares = [worker.active_percent for worker in workers if worker.active_percent is not None]
    active = f" for {statistics.mean(shares):.0f}% of the time" if shares else ""
    # Threads that hardly ran are not compared, but they are counted.
    some = f"{len(workers)} of {count} {noun}" if count > len(workers) else None
    if not others:
        return f"{some or 'One thread'} did the work{active}."
    cpus = first.place[1]
    if cpus and cpus.isdecimal() and all(worker.place == first.place for worker in others):
        which = f"The {len(workers)} busy {noun}" if some else f"All {len(workers)} {noun}"
        return f"{which} may run only on CPU {cpus}, so they take turns."
    ahead = [worker for worker in workers if UNEVEN * worker.seconds > first.seconds]
    behind = workers[len(ahead) :]
    if not behind:
        evenly = (
            f"{some} did the work evenly" if some else f"The {count} {noun} shared the work evenly"
        )
        return f"{evenly}, and were busy{active}." if active else f"{evenly}."
    uneven = _of_uneven_work(noun, ahead, behind)
    return f"{some} did the work. {uneven}" if some else uneven


def _of_uneven_work(noun: str, ahead: list[Worker], behind: list[Worker]) -> str:
    most = statistics.median(worker.seconds for worker in ahead)
    least = statistics.median(worker.seconds for worker in behind)
    if len(behind) == 1 and len(ahead) > 1:
        return f"{behind[0].name} did only {least / most:.0%} of the usual work."
    several = f"{len(ahead)} of the {len(ahead) + len(behind)} {noun}"
    leaders = ahead[0].name if len(ahead) == 1 else several
    rest = "the other" if len(behind) == 1 else "the others"
    if least < SLIGHT * most:
        return f"{leaders} did nearly all the work, and {rest} waited."
    return f"{leaders} did {most / least:.1f} times the work of {rest}."


def _workers(run: Run) -> tuple[str, list[Worker], int]:
    """What to compare: the ranks, or else the busy processes. If there is just one, its threads.

    The number is how many there are, with the threads that hardly ran.
    """
    placed = [(node.name, process) for node in run.nodes for process in node.processes]
    placed = [(node, process) for node, process in placed if not is_launcher(process)]
    most = max((_own_seconds(process) for _, process in placed), default=0)
    ranks = [(node, process) for node, process in placed if process.rank is not None]
    has_ranks = any(_own_seconds(process) == most for _, process in ranks)
    if has_ranks:
        ranks.sort(key=lambda pair: _own_seconds(pair[1]))  # a rank's busiest process stands for it
        chosen = list({process.rank: (node, process) for node, process in ranks}.values())
    else:
        chosen = [pair for pair in placed if _own_seconds(pair[1]) >= SLIGHT * most]
    if len(chosen) == 1:
        return "threads", list(_busy_threads(*chosen[0])), len(chosen[0][1].threads)
    workers = []
    for node, process in chosen:
        name = f"Rank {process.rank}" if has_ranks else f"Process {process.pid}"
        place = node, process.affinity
        workers.append(Worker(name, _own_seconds(process), process.active_percent, place))
    return "ranks" if has_ranks else "processes", workers, len(workers)


def _busy_threads(node: str, process: Process) -> Iterator[Worker]:
    for thread in process.threads:
        name, seconds = f"Thread {thread.tid}", thread.time_seconds or 0
        if seconds >= SLIGHT * (process.time_seconds or 0):
            yield Worker(name, seconds, thread.active_percent, (node, thread.affinity))


def _own_seconds(process: Process) -> float:
    return sum(thread.time_seconds or 0 for thread in process.threads) or process.time_seconds or 0
