"""An array as one thing: which runs belong to it, and how its tasks have fared."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from jobmond.model import ENDED, Job, Run
from jobmond.toolkit import ranges

Task = TypeVar("Task", Job, Run)  # one run of one task, or a range of tasks that never started
LONGEST_PAUSE = 86400  # seconds; tasks that are submitted so long after the last end are another's


class Spread(NamedTuple):
    least: int
    median: int
    most: int
    tasks: int  # of which it is known


class Tally(NamedTuple):
    """Each task counts by its last run."""

    outcomes: dict[str, int]  # or states, for tasks that have none; the commonest first
    failed: list[int]  # those whose numbers are known

    @property
    def tasks(self) -> int:
        return sum(self.outcomes.values())

    @property
    def in_words(self) -> str:
        counts = self.outcomes.items()
        return ", ".join(f"{count:,} {word.replace('_', ' ')}" for word, count in counts)


def number_of(job: Job | Run) -> str | None:
    """The id of its array, if it is a part of one."""
    if task := ranges.task_of(job.id):
        return task[0]
    return ranges.array_of(job.id) if ranges.is_several_tasks(job.id) else None


def is_over(job: Job | Run) -> bool:
    return job.state in ENDED or (job.state == "unknown" and bool(job.end_time))


def has_failed(job: Job | Run) -> bool:
    return job.state == "failed" and job.outcome != "requeued"


def apart(runs: Iterable[Task]) -> list[list[Task]]:
    """The arrays that have had one id, the earliest first.

    Times of submission cannot tell alone: a requeue may renew one, and tasks may be made slowly.
    """
    batches: dict[tuple[int, str], list[Task]] = {}
    for run in runs:
        since = run.submit_time or run.start_time or run.end_time or 0
        batches.setdefault((since, run.owner or ""), []).append(run)
    arrays: list[list[Task]] = []
    spent: set[str] = set()  # the ids that are not expected to run again
    last_end = 0.0
    for (since, owner), batch in sorted(batches.items()):
        fresh = {run.id for run in batch if not run.restarts}
        is_new = fresh and (since > last_end + LONGEST_PAUSE or not spent.isdisjoint(fresh))
        if not arrays or is_new or len({owner, arrays[-1][0].owner or ""} - {""}) > 1:
            arrays.append([])
            spent, last_end = set(), 0
        arrays[-1] += batch
        spent.update(run.id for run in batch if run.outcome not in (None, "requeued"))
        last_end = max(last_end, *map(_end, batch))
    return arrays


def last_runs(runs: Iterable[Task]) -> list[Task]:
    """Of each id, in the order of their ends."""
    return sorted({run.id: run for run in sorted(runs, key=_end)}.values(), key=_end)


def tally(runs: Iterable[Task]) -> Tally:
    last: dict[int, Task] = {}
    outcomes: Counter[str] = Counter()
    for run in last_runs(runs):
        if numbers := ranges.numbers_in(run.id):
            last.update(dict.fromkeys(numbers, run))
        else:
            outcomes[run.outcome or run.state] += run.count
    outcomes.update(run.outcome or run.state for run in last.values())
    failed = sorted(number for number, run in last.items() if has_failed(run))
    return Tally(dict(outcomes.most_common()), failed)


def spread(values: Sequence[int | None]) -> Spread | None:
    known = sorted(value for value in values if value is not None)
    return Spread(known[0], statistics.median_low(known), known[-1], len(known)) if known else None


def _end(run: Job | Run) -> float:
    return (run.end_time or run.start_time or 0) if is_over(run) else math.inf
