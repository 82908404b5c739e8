"""Other people's words as parts of metric names: safe, short, and still distinct."""

from __future__ import annotations

import re

from jobmond.model import WAITING, Job
from jobmond.toolkit.measures import with_checksum

_PLAIN_ID = re.compile(r"[A-Za-z0-9.+\[\]-]{1,48}")
_ARRAY_TASK = re.compile(r"(\d{1,20})_(\d{1,20})", re.A)
_TASKS = re.compile(r"(\d{1,20})[_.]\[", re.A)


def wire_id(job: Job) -> str:
    """Job Monarch's archiver cuts an id at `_`, so `102_7` travels as `102[7]`."""
    # An array's own record: its range shrinks as tasks start, but its name should stay.
    array = job.node_side_id
    if array and job.state in WAITING and (tasks := _TASKS.match(job.id)) and tasks[1] == array:
        return f"{array}[]"
    if _PLAIN_ID.fullmatch(job.id):
        return job.id
    if task := _ARRAY_TASK.fullmatch(job.id):
        return f"{task[1]}[{task[2]}]"
    return with_checksum(re.sub(r"[^A-Za-z0-9.]+", "-", job.id), job.id)
