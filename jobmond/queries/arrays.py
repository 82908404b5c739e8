"""What is there to say of an array as a whole? The terminal, the page and a digest all ask here."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Callable, NamedTuple

from jobmond.analysis import arrays, postmortem
from jobmond.analysis.postmortem import PostMortem
from jobmond.backend import Backend
from jobmond.history import lookup
from jobmond.model import HOLDING, Run
from jobmond.queries.ended_jobs import EndedJobs
from jobmond.queries.job_rows import Row
from jobmond.site import Site


class Array(NamedTuple):
    id: str
    rows: Sequence[Row]  # all its runs
    tally: arrays.Tally
    run_seconds: arrays.Spread | None  # these two are of the tasks that have ended
    peak_memory_bytes: arrays.Spread | None
    resubmit: Sequence[str]  # flags for the failed tasks, one item for each submission
    post_mortem: PostMortem | None  # None until a task has ended


def grouped(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows of each array. One task is no array, however often it ran."""
    by_id: dict[tuple[str, str], dict[int, Row]] = {}
    for row in rows:
        if number := arrays.number_of(row.job):
            by_id.setdefault((row.poll.backend, number), {})[id(row.job)] = row
    return [
        [row_of[id(job)] for job in jobs]
        for row_of in by_id.values()
        for jobs in arrays.apart(row.job for row in row_of.values())
        if len({job.id for job in jobs}) > 1
    ]


def array_with(task: Run, runs: Iterable[Run]) -> list[Run]:
    """Those of one backend's runs that are of the task's array; none if it is alone, or no task."""
    number = arrays.number_of(task)
    for array in arrays.apart(run for run in runs if number and arrays.number_of(run) == number):
        if any((run.id, run.start_time) == (task.id, task.start_time) for run in array):
            return array if len({run.id for run in array}) > 1 else []
    return []


def stored_array(history: sqlite3.Connection, backend: str, task: Run) -> list[Run]:
    number = arrays.number_of(task)
    found = lookup.with_id(history, number) if number else []
    return array_with(task, (run for name, run in found if name == backend))


def summary(
    site: Site, ended: EndedJobs, rows: Sequence[Row], shown: Callable[[Row], Row] = lambda row: row
) -> Array:
    """`shown` takes from a row what the reader may not see."""
    row_of = {id(row.job): row for row in rows}
    last = arrays.last_runs(row.job for row in rows)
    over = [row_of[id(job)] for job in last if arrays.is_over(job)]
    over.sort(key=lambda row: row.job.id)  # so that ties fall the same way for every reader
    ran = [row.job for row in over if row.job.start_time]
    going_on = [shown(row_of[id(job)]) for job in last if job.state in HOLDING]
    tally, rows = arrays.tally(last), list(map(shown, rows))
    backend = site.backends.get_or_blank(rows[0].poll.backend)
    return Array(
        arrays.number_of(last[0]) or "",
        rows,
        tally,
        arrays.spread([job.run_seconds for job in ran]),
        arrays.spread([job.peak_memory_bytes for job in ran]),
        backend.flags_for_tasks(rows[-1].job, tally.failed) if tally.failed else (),
        _post_mortem(ended, backend, over, going_on, tally, shown) if over else None,
    )


def _post_mortem(
    ended: EndedJobs,
    backend: Backend,
    over: Sequence[Row],
    going_on: Sequence[Row],
    tally: arrays.Tally,
    shown: Callable[[Row], Row],
) -> PostMortem:
    """It explains the commonest kind of failure, by one task."""
    together = ended.examined_together(list(map(shown, over)), over[0].job, going_on)
    failed = [row for row in over if arrays.has_failed(row.job)]
    kinds = Counter((row.job.outcome, row.job.exit_code) for row in failed)
    typical = max(failed, key=lambda row: kinds[row.job.outcome, row.job.exit_code], default=None)
    if typical:
        its = postmortem.examine(shown(typical).job, backend)
        why = f"Task {typical.job.id}, as an example: {its.why}"
        return together._replace(why=why, errors=its.errors)
    is_done = set(tally.outcomes) == {"completed"}
    why = "All its tasks completed." if is_done else "No task is known to have failed."
    return together._replace(why=why, errors=None)
