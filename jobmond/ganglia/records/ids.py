"""Other people's words as parts of metric names: safe, short, and still distinct."""

from __future__ import annotations

import re

from jobmond.model import WAITING, Job
from jobmond.toolkit import ranges
from jobmond.toolkit.measures import with_checksum

_PLAIN_ID = re.compile(r"[A-Za-z0-9.+\[\]-]{1,48}")


def wire_id(job: Job) -> str:
    """Job Monarch's archiver cuts an id at `_`, so `102_7` travels as `102[7]`."""
    # An array's own record: its range shrinks as tasks start, but its name should stay.
    array = job.node_side_id
    if array and job.state in WAITING and ranges.is_range_of(job.id, array):
        return f"{array}[]"
    if _PLAIN_ID.fullmatch(job.id):
        return job.id
    if task := ranges.task_of(job.id):
        return f"{task[0]}[{task[1]}]"
    return with_checksum(re.sub(r"[^A-Za-z0-9.]+", "-", job.id), job.id)
