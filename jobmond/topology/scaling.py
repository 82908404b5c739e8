"""Compares runs of one problem at different sizes (strong scaling)."""

from __future__ import annotations

from typing import Callable, NamedTuple

from jobmond.errors import ReadError
from jobmond.topology import ranks
from jobmond.topology.report import Run, largest

PAYING_SHARE = 0.5  # of the speed that added processes would bring in the ideal case
MIN_LOAD_SECONDS = 0.1  # less is a few clock ticks, whose differences mean nothing


class Point(NamedTuple):
    processes: int
    seconds: float
    speedup: float
    efficiency_percent: float
    imbalance_percent: float | None
    title: str | None


class Study(NamedTuple):
    points: list[Point]  # by size, and the fastest first
    pays_up_to: int | None
    conclusion: str
    warnings: tuple[str, ...] = ()


def study(runs: list[Run], complain: Callable[[str], None]) -> Study:
    warnings = []

    def warn(text: str) -> None:
        warnings.append(text)
        complain(text)

    measured = [point for run in runs if (point := _point(run, warn))]
    if not measured:
        raise ReadError("no run in these reports has both processes and a time")
    if len({run.source for run in runs}) > 1:
        warn("MAQAO's runs go by CPU time and jobmond's by wall time: compare with care")
    measured.sort(key=lambda point: (point.processes, point.seconds))
    points = [_compared(point, measured[0]) for point in measured]
    return Study(points, *_conclude(fastest_of_each_size(points)), tuple(warnings))


def _point(run: Run, warn: Callable[[str], None]) -> Point | None:
    """The run's figures, with a speed-up of 1 as yet. None if it cannot be compared."""
    processes, seconds = size(run), _seconds(run)
    name = f"the run '{run.title}'" if run.title else "a run"
    if not processes:
        warn(f"skipped {name}: no rank was seen; give 'jobmond topology' --processes N")
    elif not seconds or seconds < 0.001:
        warn(f"skipped {name}: it has no time")
    elif run.exit_code:
        warn(f"skipped {name}: it failed (exit {run.exit_code})")
    else:
        if run.is_whole is False:
            warn(f"{name} was not watched from start to end, so its time may mislead")
        loads = ranks.loads(run)
        imbalance = _imbalance(loads) if len(loads) == processes else None
        return Point(processes, seconds, 1, 100, imbalance, run.title)
    return None


def _compared(point: Point, base: Point) -> Point:
    speedup = base.seconds / point.seconds
    efficiency = 100 * speedup * base.processes / point.processes
    return point._replace(speedup=round(speedup, 3), efficiency_percent=round(efficiency, 2))


def fastest_of_each_size(points: list[Point]) -> list[Point]:
    return sorted({point.processes: point for point in reversed(points)}.values())


def size(run: Run) -> int:
    if run.source == "maqao":
        stated = sum(node.observed_processes or 0 for node in run.nodes)
    else:
        stated = ranks.world_size(run)
    return run.declared_processes or max(stated, len(ranks.loads(run)))


def _seconds(run: Run) -> float | None:
    if run.source == "maqao":
        times = [node.time_seconds for node in run.nodes]
        return largest(*times, *(process.time_seconds for process in run.processes))
    return run.wall_seconds


def _imbalance(loads: list[float | None]) -> float | None:
    """By how much the busiest process exceeds the mean."""
    known = [load for load in loads if load is not None]
    if len(known) < len(loads) or max(known) < MIN_LOAD_SECONDS:
        return None
    return round(max(100 * (max(known) * len(known) / sum(known) - 1), 0.0), 2)


def _conclude(points: list[Point]) -> tuple[int | None, str]:
    if len(points) < 2:
        return None, "There is only one size of run here: add another to see how it scales."
    best = points[0]
    for point in points[1:]:  # against the last size that gained, so one slow run decides nothing
        ideal_gain = (point.processes - best.processes) / points[0].processes
        if point.speedup - best.speedup >= PAYING_SHARE * ideal_gain:
            best = point
    if best is points[-1]:
        return best.processes, (
            f"Adding processes still pays at {best.processes}, the largest run "
            f"({best.efficiency_percent:.1f}% efficient)."
        )
    following = points[points.index(best) + 1]
    change = 100 * (following.seconds / best.seconds - 1)
    return best.processes, (
        f"Adding processes stops paying after {best.processes}: with {following.processes} "
        f"the run takes {abs(change):.0f}% {'more' if change > 0 else 'less'} time, "
        f"where the ideal is {100 * (1 - best.processes / following.processes):.0f}% less."
    )
