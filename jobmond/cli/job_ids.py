"""Finds jobs by an id that somebody typed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from jobmond.cli.job_rows import Row
from jobmond.model import Job
from jobmond.outputs.ganglia.records.ids import wire_id
from jobmond.toolkit import ranges


def split(text: str) -> list[str]:
    return re.split(r",(?![^\[]*\])", text)


def without_server(asked: str) -> str:
    return re.sub(r"^(\d+(?:\[\d*\])?)\..*", r"\1", asked)


def named(rows: Sequence[Row], asked: str) -> list[Row]:
    """By any of a job's ids, with or without the server."""
    names = {asked, without_server(asked)}
    return [row for row in rows if names & {row.job.id, wire_id(row.job)}]


def parts_of(rows: Sequence[Row], asked: str) -> list[Row]:
    """An array's parts, or the range that holds one of its tasks."""
    names = {asked, without_server(asked), without_server(asked).removesuffix("[]")}
    return [
        row
        for row in rows
        if names & {re.split(r"[_\[+]", row.job.id)[0], row.job.node_side_id}
        or _stands_for(row.job, asked)
    ]


def _stands_for(job: Job, asked: str) -> bool:
    """Whether the job is a range, such as `7_[3-20]`, that holds a task such as `7_5`."""
    array, _, task = asked.partition("_")
    with contextlib.suppress(ValueError):
        if job.id.startswith(f"{array}_["):
            return any(int(task) in span for span in ranges.tasks(job.id[len(array) + 2 : -1]))
    return False
