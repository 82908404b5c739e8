"""What a job should ask for next time, from the runs that are like it.

One killed job costs more trust than many loose requests cost cores. So a cut needs several runs
that completed, and any run that needed more speaks against it, however it ended.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Callable

from jobmond.analysis.likeness import alike_to
from jobmond.analysis.verdicts import Effect, effects_on
from jobmond.model import BLAMELESS, Request, Run

MIB, GIB = 1 << 20, 1 << 30
LEAST_RUNS = 5
MEMORY_MARGIN, CORES_MARGIN = 1.5, 1.2
LEAST_SHARE = 1 / 8  # of the old request, however many runs there are
WORTH_LOWERING = 0.75  # a need within this share of the request
NEAR_THE_LIMIT = 0.95
SHORTEST_MEASURED = 60  # seconds; a scheduler's samples of a shorter run can miss nearly all of it
ONE_CORE = 1.1
SHORTEST_FOR_GPUS = 600  # seconds
MOST_OF_THE_RUN = 0.75


class Evidence:
    def __init__(self, like: Sequence[Run], cut_short: Sequence[Run]) -> None:
        self.like = like  # with the job's own run, and those that go on
        self.cut_short = cut_short  # the owner's runs of that name that hit another request's limit

    @classmethod
    def for_run(cls, run: Run, known: Sequence[Run]) -> Evidence:
        """Of two accounts of one run, the later one counts."""
        latest = {(other.id, other.start_time): other for other in known if other.start_time}
        runs = [other for other in latest.values() if other.outcome not in BLAMELESS]
        is_alike = alike_to(run)
        return cls(list(filter(is_alike, runs)), [other for other in runs if not is_alike(other)])

    @functools.cached_property
    def completed(self) -> list[Run]:
        """Those that show what the work needs: a run that hung or was bound wrongly does not."""
        return [run for run in self.like if run.outcome == "completed" and not is_faulty(run)]

    def count(self, has_figure: Callable[[Run], object]) -> int:
        return sum(1 for run in self.completed if has_figure(run))

    def ended_by(self, outcome: str) -> list[Run]:
        return [run for run in self.like if run.outcome == outcome]

    @property
    def longest(self) -> int:
        return max(map(seconds_of, self.like), default=0)

    @property
    def peak(self) -> int:
        return max(map(_peak_of, self.like), default=0)

    @property
    def to_hold(self) -> int:
        """The peak, or more where the request also limits the virtual size.

        That is a ceiling on what counts, so it gets no margin.
        """
        virtual = max((run.peak_virtual_bytes or 0 for run in self.like), default=0)
        return max(self.peak, int(virtual / MEMORY_MARGIN))

    @property
    def busiest(self) -> float:
        return max(map(_busy_cores, self.like), default=0)


def seconds_of(run: Run) -> int:
    span = (run.end_time or 0) - (run.start_time or 0)
    return max(span, 0) if run.run_seconds is None else run.run_seconds


def is_measured(run: Run) -> bool:
    return (run.measured_seconds or 0) >= max(0.9 * seconds_of(run), SHORTEST_MEASURED)


def is_faulty(run: Run) -> bool:
    return Effect.MEND_FIRST in effects_on(run)


def after_a_kill(run: Run, killed: Sequence[Run]) -> Request:
    """A figure to try: a run that was cut short does not tell how much it would have needed."""
    seconds = memory = None
    if late := [other for other in killed if other.outcome == "timeout"]:
        seconds = _round_time(2 * (run.time_limit_seconds or max(map(seconds_of, late))))
    if full := [other for other in killed if other.outcome == "out_of_memory"]:
        peak = max(other.peak_memory_bytes or 0 for other in full)
        wanted = max(2 * (run.memory_bytes or 0), MEMORY_MARGIN * peak)
        memory = _round_memory(wanted / run.nodes) if run.memory_bytes and run.nodes else None
    return Request(seconds, None, memory)


def next_request(run: Run, evidence: Evidence) -> Request:
    """For a run that completed. Each part needs enough runs that have its figure."""
    if len(evidence.completed) < LEAST_RUNS:
        return Request()
    cores = fewer_cores(run, evidence) if run.tasks else None
    limit = run.time_limit_seconds or 0
    if cores and _time_needed(run, evidence, cores) > limit:  # which its queue may not allow
        cores = None
    memory = _memory(run, evidence)
    if cores and not memory:  # its memory may have come with its cores
        memory = run.memory_bytes
    return Request(_time_limit(run, evidence, cores), cores, memory, _gpus(run, evidence))


def fewer_cores(run: Run, evidence: Evidence) -> int | None:
    """As many for each task, and enough for the busiest stretch of any run."""
    is_idle = Effect.KEEP_CORES in effects_on(run)
    if run.nodes != 1 or run.gpus or is_idle or evidence.count(is_measured) < LEAST_RUNS:
        return None
    tasks = run.tasks or 1
    busy = evidence.busiest / tasks
    needed = tasks * (1 if busy <= ONE_CORE else math.ceil(CORES_MARGIN * busy))
    return needed if needed <= WORTH_LOWERING * (run.cores or 0) else None


def _time_limit(run: Run, evidence: Evidence, cores: int | None) -> int | None:
    if not (limit := run.time_limit_seconds):
        return None
    if max(map(seconds_of, evidence.completed)) > NEAR_THE_LIMIT * limit:
        return _round_time(1.5 * evidence.longest)
    needed = _round_time(max(_time_needed(run, evidence, cores), _floor(limit, evidence.completed)))
    return needed if needed <= WORTH_LOWERING * limit else None


def _time_needed(run: Run, evidence: Evidence, cores: int | None) -> float:
    if evidence.ended_by("timeout"):
        return math.inf
    late = [other for other in evidence.cut_short if other.outcome == "timeout"]
    longest = max(_seconds_on(cores, other) for other in (*evidence.like, *late))
    return longest * (1.5 + 2.5 / len(evidence.completed))  # twice, for five runs


def _seconds_on(cores: int | None, run: Run) -> float:
    """At worst, all its work comes in one burst, which those cores then share."""
    if not cores or (run.busiest_cores or math.inf) <= cores:
        return seconds_of(run)
    work = (run.cpu_seconds or 0) * seconds_of(run) / max(run.measured_seconds or 0, 1)
    return seconds_of(run) + (work if run.measured_seconds else 0) / cores


def _memory(run: Run, evidence: Evidence) -> int | None:
    """On each node. How a peak was spread is unknown, so each gets room for all of it."""
    measured = [other for other in evidence.completed if is_measured(other) and _peak_of(other)]
    if not (run.memory_bytes and run.nodes) or len(measured) < LEAST_RUNS:
        return None
    # The page cache fills whatever a job asks for, so only a peak without it may ask for more.
    own = max(other.peak_own_memory_bytes or 0 for other in evidence.like)
    if run.nodes == 1 and own > NEAR_THE_LIMIT * run.memory_bytes:
        return _round_memory(1.25 * own)
    if evidence.ended_by("out_of_memory"):
        return None
    full = [other for other in evidence.cut_short if other.outcome == "out_of_memory"]
    too_little = [max(other.memory_bytes or 0, _peak_of(other)) for other in full]
    floor = _floor(run.memory_bytes / run.nodes, measured)
    needed = _round_memory(max(MEMORY_MARGIN * max([evidence.to_hold, *too_little]), floor))
    return needed if needed * run.nodes <= WORTH_LOWERING * run.memory_bytes else None


def _gpus(run: Run, evidence: Evidence) -> int | None:
    """Only those that were never at work can go: one that is seldom busy may be full of data."""
    if evidence.count(_are_gpus_measured) < LEAST_RUNS:
        return None
    # It needs what it opens.
    used = max(max(like.gpus_used or 0, bool(like.peak_gpu_memory_bytes)) for like in evidence.like)
    return int(used) if used < (run.gpus or 0) and (run.nodes == 1 or not used) else None


def _are_gpus_measured(run: Run) -> bool:
    """A sample is of a moment, so a short run may have none that shows its work."""
    is_judged = effects_on(run) & {Effect.FEWER_GPUS, Effect.FEED_GPUS}
    needed = max(MOST_OF_THE_RUN * seconds_of(run), 0 if is_judged else SHORTEST_FOR_GPUS)
    watched = (run.gpu_measured_seconds or 0) / (run.gpus or 1)
    return run.gpus_used is not None and watched >= needed > 0


def _floor(asked: float, runs: Sequence[Run]) -> float:
    """The owner had a reason for the request. It takes many runs to outweigh that."""
    return asked * min(max(1.5 / math.sqrt(len(runs)), LEAST_SHARE), 1 / 2)


def _peak_of(run: Run) -> int:
    return run.peak_own_memory_bytes or run.peak_memory_bytes or 0


def _busy_cores(run: Run) -> float:
    mean = (run.cpu_seconds or 0) / run.measured_seconds if run.measured_seconds else 0
    return max(run.busiest_cores or 0, mean)


def _round_time(seconds: float) -> int:
    return _round_up(min(seconds, 2**40), 600, 3600)


def _round_memory(amount: float) -> int:
    return _round_up(amount, 256 * MIB, GIB)


def _round_up(amount: float, small: int, large: int) -> int:
    unit = large if amount > 4 * large else small
    return max(math.ceil(amount / unit), 1) * unit
