"""The answer of `jobmond jobs` as text: one job in detail, arrays in summary, or a table."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jobmond.analysis.arrays import is_over
from jobmond.analysis.emptying import latest_end
from jobmond.queries.job_rows import Row, Rows, owners_of
from jobmond.queries.jobs import Answer, Question, are_of_one_id
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, moment
from jobmond.views import arrays, job_detail, job_table

MOST_EARLIER_RUNS = 20
MOST_BELOW_AN_ARRAY = 20


class Layout(NamedTuple):
    columns: Sequence[str]  # empty for the usual ones
    sort: Sequence[str]
    is_reversed: bool
    is_unfolded: bool


def as_lines(question: Question, answer: Answer, layout: Layout, screen: Screen) -> Iterable[str]:
    rows = answer.rows or []
    wants_a_table = question.is_of_the_past or layout.columns or not question.ids
    wants_a_table = wants_a_table or question.running_at is not None
    if not wants_a_table and are_of_one_id(rows):
        return [_one_job(rows, screen)]
    wants_tasks = wants_a_table or layout.is_unfolded or layout.sort or question.has_filters
    if answer.arrays and not wants_tasks:
        return [_arrays(answer, screen)]
    if not rows and question.running_at is not None:
        return [screen.prose(_still_running(rows, question.running_at))]
    if not rows and question.only_wasteful:
        return [screen.prose(f"{_none_has_a_verdict(question)} {_coverage(question, answer)}")]
    if not rows:
        unmatched = f"None of {counted(answer.total, 'job')} matches."
        return [screen.prose(unmatched if answer.total else "No jobs.")]
    return _table(question, answer, layout, screen)


def _table(question: Question, answer: Answer, layout: Layout, screen: Screen) -> Iterator[str]:
    rows: Rows = answer.rows or []
    lines = rows
    if not (layout.is_unfolded or question.ids):
        lines = job_table.with_arrays_as_one(rows)
        lines = lines if question.is_of_the_past else job_table.folded(lines)
    if len(lines) < len(rows) and layout.sort:
        job_table.sort(lines, layout.sort, layout.is_reversed)
    elif len(lines) < len(rows) and question.only_wasteful:
        lines.sort(key=lambda row: row.waste, reverse=not layout.is_reversed)
    usual = job_table.OF_THE_PAST if question.is_of_the_past else job_table.USUAL
    of_waste = job_table.OF_PAST_WASTE if question.is_of_the_past else job_table.OF_WASTE
    columns = layout.columns or (of_waste if question.only_wasteful else usual)
    yield from job_table.lines(lines, columns, screen, are_chosen=bool(layout.columns))
    footer = _coverage(question, answer) if question.only_wasteful else _by_state(rows)
    if question.running_at is not None:
        footer = _still_running(rows, question.running_at)
    yield f"\n{screen.prose(footer)}"


def _one_job(runs: Sequence[Row], screen: Screen) -> str:
    text = job_detail.in_detail(runs[0], screen)
    if earlier := runs[1 : 1 + MOST_EARLIER_RUNS]:
        text += "\n\nEarlier runs with this id:\n"
        text += job_table.columns(earlier, job_table.OF_THE_PAST, screen)
    return text


def _arrays(answer: Answer, screen: Screen) -> str:
    """Below the summaries come the tasks that go on, and whatever else was asked for."""
    ids = [(array.rows[0].poll.backend, array.id) for array in answer.arrays]
    latest = [array for place, array in enumerate(answer.arrays) if ids.index(ids[place]) == place]
    parts = [arrays.as_text(array, screen) for array in latest]
    told = {id(row.job) for array in latest for row in array.rows if is_over(row.job)}
    if rest := [row for row in answer.rows or () if id(row.job) not in told]:
        lines = job_table.folded(job_table.with_arrays_as_one(rest))
        columns = (
            job_table.OF_THE_PAST if any(row.job.end_time for row in rest) else job_table.USUAL
        )
        table = job_table.columns(lines[:MOST_BELOW_AN_ARRAY], columns, screen)
        more = len(lines) - MOST_BELOW_AN_ARRAY
        parts.append(f"{table}\nand {more:,} more" if more > 0 else table)
    return "\n\n".join([*parts, "--all lists every task."])


def _none_has_a_verdict(question: Question) -> str:
    if not question.verdicts:
        return "No job has a verdict."
    text = f"No job has the verdict {' or '.join(sorted(question.verdicts))}."
    if "time_limit" in question.verdicts and not question.is_of_the_past:
        text += " Only ended runs get time_limit; add --since."
    return text


def _by_state(rows: Sequence[Row]) -> str:
    states: Counter[str] = Counter()
    for row in rows:
        states[row.state] += row.job.count
    return ", ".join(f"{number} {state}" for state, number in states.items())


def _still_running(rows: Sequence[Row], time: int) -> str:
    jobs, owners = sum(row.job.count for row in rows), len(owners_of(rows))
    whose = f" of {counted(owners, 'owner')}" if owners else ""
    text = f"{counted(jobs, 'job')}{whose} may still run at {moment(time)}"
    endless = sum(row.job.count for row in rows if latest_end(row.job, row.poll.as_of) == math.inf)
    if endless:
        text += f", {endless} of them with no known end"
    return f"{text}. Jobs that have not started are not counted."


def _coverage(question: Question, answer: Answer) -> str:
    out_of = counted(answer.measurable, "run" if question.is_of_the_past else "running job")
    text = f"Use is known for {answer.measured} of {out_of}."
    if answer.measurable and not answer.measured:
        text += " Run the node backend on the compute nodes to measure it."
    return text
