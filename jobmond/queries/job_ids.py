"""Finds jobs by an id that somebody typed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jobmond.ganglia.records.ids import wire_id
from jobmond.model import Job, Run
from jobmond.queries.job_rows import Row
from jobmond.toolkit import ranges


def split(text: str) -> list[str]:
    return re.split(r",(?![^\[]*\])", text)


def without_server(asked: str) -> str:
    return re.sub(rf"^(\d+(?:\[\d*\])?)\.(?!{ranges.AFTER_A_DOT}).*", r"\1", asked)


def whole(asked: str) -> str:
    """An array's number, if the id is that of a whole array."""
    return without_server(asked).removesuffix("[]")


def named(rows: Sequence[Row], asked: str) -> list[Row]:
    """By any of a job's ids, with or without the server."""
    names = {asked, without_server(asked)}
    return [row for row in rows if names & {row.job.id, wire_id(row.job)}]


def find(rows: Sequence[Row], asked: str) -> list[Row]:
    """The job of that id, or else its parts."""
    is_array = whole(asked) != without_server(asked)  # its waiting part has that name too
    return (not is_array and named(rows, asked)) or [row for row in rows if is_part(row.job, asked)]


def is_part(job: Job | Run, asked: str) -> bool:
    """Whether it is a part of that array, or the range that holds that task."""
    names = {asked, without_server(asked), whole(asked)}
    return bool(names & {ranges.array_of(job.id), job.node_side_id}) or ranges.holds(job.id, asked)
