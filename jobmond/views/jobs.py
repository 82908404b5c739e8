"""The answer of `jobmond jobs` as text: one job in detail, or a table with a line below it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.queries.job_rows import Row
from jobmond.queries.jobs import Answer, Question, are_of_one_id
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted
from jobmond.views import job_detail, job_table

MOST_EARLIER_RUNS = 20


class Layout(NamedTuple):
    columns: Sequence[str]  # empty for the usual ones
    sort: Sequence[str]
    is_reversed: bool
    is_unfolded: bool


def as_text(question: Question, answer: Answer, layout: Layout, screen: Screen) -> str:
    rows = answer.rows or []
    wants_a_table = question.is_of_the_past or layout.columns or not question.ids
    if are_of_one_id(rows) and not wants_a_table:
        return _one_job(rows, screen)
    if not rows and question.only_wasteful:
        return screen.prose(f"No job has a verdict. {_coverage(question, answer)}")
    if not rows:
        unmatched = f"None of {counted(answer.total, 'job')} matches."
        return screen.prose(unmatched if answer.total else "No jobs.")
    is_folded = not (layout.is_unfolded or question.ids or question.is_of_the_past)
    lines = job_table.folded(rows) if is_folded else rows
    if len(lines) < len(rows) and layout.sort:
        job_table.sort(lines, layout.sort, layout.is_reversed)
    usual = job_table.OF_THE_PAST if question.is_of_the_past else job_table.USUAL
    columns = layout.columns or (job_table.OF_WASTE if question.only_wasteful else usual)
    table = job_table.columns(lines, columns, screen, are_chosen=bool(layout.columns))
    footer = _coverage(question, answer) if question.only_wasteful else _by_state(rows)
    return f"{table}\n\n{screen.prose(footer)}"


def _one_job(runs: Sequence[Row], screen: Screen) -> str:
    text = job_detail.in_detail(runs[0], screen)
    if earlier := runs[1 : 1 + MOST_EARLIER_RUNS]:
        text += "\n\nEarlier runs with this id:\n"
        text += job_table.columns(earlier, job_table.OF_THE_PAST, screen)
    return text


def _by_state(rows: Sequence[Row]) -> str:
    states: Counter[str] = Counter()
    for row in rows:
        states[row.state] += row.job.count
    return ", ".join(f"{number} {state}" for state, number in states.items())


def _coverage(question: Question, answer: Answer) -> str:
    out_of = counted(answer.measurable, "run" if question.is_of_the_past else "running job")
    text = f"Use is known for {answer.measured} of {out_of}."
    if answer.measurable and not answer.measured:
        text += " Run the node backend on the compute nodes to measure it."
    return text
