"""Polls, accounting and imports tell of the same runs. This makes one row of each, so that nothing
counts twice, and links the runs of a job that was requeued."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from jobmond.analysis.profile import overlaid
from jobmond.model import BLAMELESS, GPU_USE, HOLDING, Run
from jobmond.toolkit.runs import own_peak

RESUBMIT_SECONDS = 5  # a scheduler may give a job that it requeues a new time of submission
CLEANUP_SECONDS = 3600  # the same, at the latest, after a node's failure or a preemption
_ENDING = ("state", "outcome", "exit_code", "signal", "scheduler_state")
_SIGNALLED = 128  # what a shell adds to a signal's number


def reconcile(accounts: Sequence[Run]) -> list[Run]:
    """The runs of one id, in order. `accounts` has the latest news last, and each has an end."""
    return linked([run for run, _ in grouped(accounts)])


def grouped(accounts: Sequence[Run]) -> list[tuple[Run, list[int]]]:
    """The runs before they are linked, each with the places of its accounts, in order."""
    by_time = sorted(enumerate(accounts), key=lambda aged: (_began(aged[1]), aged[1].owner or ""))
    runs: list[Run] = []
    groups: list[list[int]] = []
    for place, run in by_time:
        places = [place]
        while runs and _is_same_run(runs[-1], run):
            other, others = runs.pop(), groups.pop()
            run = _merged(other, run) if others[-1] < places[-1] else _merged(run, other)
            places = sorted(others + places)
        runs.append(run)
        groups.append(places)
    return list(zip(runs, groups))


def _began(run: Run) -> int:
    """A job that vanished while it waited may have started at any time since its submission."""
    return run.start_time or (not run.outcome and run.submit_time) or run.end_time or 0


def _is_same_run(first: Run, second: Run) -> bool:
    """`first` does not start after `second`."""
    first, second = _with_seconds_of(first, second), _with_seconds_of(second, first)
    if first.start_time and first.start_time == second.start_time:
        # One owner may go by a name and a number, and a requeue may change the time of submission.
        is_other_job = _differ(first.owner, second.owner)
        return not (is_other_job and _differ(first.submit_time, second.submit_time))
    is_same_submission = first.submit_time is not None and first.submit_time == second.submit_time
    if not (first.start_time or second.start_time):
        return is_same_submission or first.end_time == second.end_time
    if not (first.start_time and second.start_time):
        # The run without a start only missed it, unless the job was deleted after an earlier run.
        startless, started = (second, first) if first.start_time else (first, second)
        agree = startless.outcome in (None, "completed", started.outcome) or not started.outcome
        return is_same_submission and agree
    if _differ(first.owner, second.owner) or _differ(first.restarts, second.restarts):
        return False
    if _is_forecast_of(first, second):
        return True
    is_same_attempt = is_same_submission and None not in (first.restarts, second.restarts)
    if is_same_attempt and (not first.outcome or first.end_time == second.end_time):
        return True  # its start was put off, as while its nodes booted
    ends = first.end_time or 0, second.end_time or 0
    shorter = min(ends[0] - first.start_time, ends[1] - second.start_time)
    overlaps = min(ends) - second.start_time > max(shorter, 0) / 2
    return overlaps or _local_times(first) == _local_times(second)


def _with_seconds_of(run: Run, other: Run) -> Run:
    """A listing may give times only to the minute, where the accounting has their seconds."""
    if not run.is_watched or other.is_watched or _differ(run.restarts, other.restarts):
        return run
    if not other.submit_time or run.submit_time != other.submit_time // 60 * 60:
        return run
    is_same_start = other.start_time and run.start_time == other.start_time // 60 * 60
    start = other.start_time if is_same_start else run.start_time
    return run._replace(submit_time=other.submit_time, start_time=start)


def _is_forecast_of(first: Run, second: Run) -> bool:
    """Earlier releases stored a run of 0 s when they saw Slurm complete a job that it had requeued.
    That run has the next one's number, and starts before the next one is even submitted."""
    is_empty = first.is_watched and first.restarts and not first.run_seconds
    is_too_early = (first.start_time or 0) <= (second.submit_time or 0)
    return bool(is_empty and is_too_early and first.restarts == second.restarts)


def _differ(first: object, second: object) -> bool:
    return first is not None and second is not None and first != second


def _local_times(run: Run) -> list[tuple[int, ...]]:
    """When summer time ends, an hour comes twice, and a time without a zone may mean either."""
    return [time.localtime(moment or 0)[:6] for moment in (run.submit_time, run.start_time)]


def _trust(run: Run) -> int:
    """How well it knows the run's times and size."""
    if not run.start_time:
        return 0
    if not run.is_watched:
        return 2 if run.run_seconds is None else 4  # without that, suspension counts as running
    return 1 if run.outcome in (None, "requeued") else 3  # 1: its end is only our last sight of it


def _merged(older: Run, newer: Run) -> Run:
    best, other = (older, newer) if _trust(older) > _trust(newer) else (newer, older)
    fields: dict[str, Any] = {
        name: theirs if ours is None else ours
        for name, ours, theirs in zip(Run._fields, best, other)
    }
    if _trust(best) == 2 and _trust(other) == 1:  # its run time is only that of a part of the run
        paused = (other.end_time or 0) - (other.start_time or 0) - (other.run_seconds or 0)
        span = (best.end_time or 0) - (best.start_time or 0)
        is_paused = other.run_seconds is not None and paused > RESUBMIT_SECONDS
        fields["run_seconds"] = max(span - paused, 0) if is_paused else None
    ending = other if _tells_more(other, best) else best
    fields.update({name: getattr(ending, name) for name in _ENDING})
    if ending.outcome in BLAMELESS:
        fields["reason"] = ending.reason or fields["reason"]
    elif best.exit_code is not None and other.exit_code == best.exit_code + _SIGNALLED:
        fields["exit_code"] = other.exit_code  # accounting may keep only seven bits of it
    use = _better_measured(older, newer)
    fields.update(cpu_seconds=use.cpu_seconds, measured_seconds=use.measured_seconds)
    fields.update(_peaks(older, newer), profile=overlaid(older.profile, newer.profile))
    longer = max(
        newer,
        older,
        key=lambda run: (run.gpu_measured_seconds or 0, run.peak_gpu_memory_bytes or -1),
    )
    fields.update({name: getattr(longer, name) for name in GPU_USE})
    if newer.is_watched and newer.measured_seconds and newer.state in HOLDING:
        fields["verdicts"] = newer.verdicts  # even if it has none any more
    return Run(**fields)


def _tells_more(run: Run, best: Run) -> bool:
    """Of how it ended. One record may say only that a job was requeued, and another why."""
    if run.outcome in BLAMELESS and best.outcome in ("requeued", "failed", "cancelled"):
        return True
    return bool(run.outcome and not best.outcome and best.state not in HOLDING)


def _peaks(older: Run, newer: Run) -> dict[str, float | None]:
    # A node withdraws the peak without the cache when it finds that it has missed a higher one.
    is_withdrawn = newer.profile and newer.peak_memory_bytes and not newer.peak_own_memory_bytes
    busiest = [run.busiest_cores for run in (older, newer) if run.busiest_cores is not None]
    return {
        "peak_memory_bytes": max(older.peak_memory_bytes or 0, newer.peak_memory_bytes or 0)
        or None,
        "peak_own_memory_bytes": None if is_withdrawn else own_peak(older, newer),
        "busiest_cores": max(busiest, default=None),
    }


def _better_measured(older: Run, newer: Run) -> Run:
    """The one that covers more of the run, unless it has plainly missed CPU time."""
    shorter, longer = sorted(
        (older, newer), key=lambda run: (run.measured_seconds or 0, run.cpu_seconds or -1)
    )
    has_missed = (longer.cpu_seconds or 0) < 0.95 * (shorter.cpu_seconds or 0) - 1
    return shorter if has_missed and shorter.measured_seconds else longer


def linked(runs: list[Run]) -> list[Run]:
    started = [place for place, run in enumerate(runs) if run.start_time]
    for before, place in zip(started, started[1:]):
        earlier, run = runs[before], runs[place]
        if _continues(earlier, run):
            runs[place] = run._replace(
                restarts=(earlier.restarts or 0) + 1 if run.restarts is None else run.restarts,
                previous_end=max((earlier.end_time or 0) - 1, earlier.start_time or 0),
            )
            if not earlier.outcome:
                runs[before] = earlier._replace(state="failed", outcome="requeued")
    return runs


def _continues(earlier: Run, run: Run) -> bool:
    """Whether both are runs of one job, and not two jobs that were given the same id."""
    if _differ(earlier.owner, run.owner):
        return False
    if earlier.outcome == "requeued" or (run.restarts or 0) > (earlier.restarts or 0):
        return True
    if not run.submit_time:
        return False
    # Slurm submits it anew only once its nodes have run their epilogs, or have been given up.
    longest = CLEANUP_SECONDS if earlier.outcome in BLAMELESS else RESUBMIT_SECONDS
    is_resubmitted = -RESUBMIT_SECONDS <= run.submit_time - (earlier.end_time or 0) <= longest
    was_thrown_off = earlier.outcome in ("failed", "cancelled", *BLAMELESS) and run.restarts is None
    return run.submit_time == earlier.submit_time or (is_resubmitted and was_thrown_off)
