"""Other people's words as parts of metric names: safe, short, and still distinct."""

from __future__ import annotations

import re
import zlib

from jobmond.model import WAITING, Job, Measure

_PLAIN_ID = re.compile(r"[A-Za-z0-9.+\[\]-]{1,48}")
_ARRAY_TASK = re.compile(r"(\d{1,20})_(\d{1,20}|\[.*)", re.A)


def wire_id(job: Job) -> str:
    """Job Monarch's archiver cuts an id at `_`, so `102_7` travels as `102[7]`."""
    if _PLAIN_ID.fullmatch(job.id):
        return job.id
    if task := _ARRAY_TASK.fullmatch(job.id):
        if task[2].isdecimal():
            return f"{task[1]}[{task[2]}]"
        # An array's own record: its range shrinks as tasks start, but its name should stay.
        if job.state in WAITING and job.node_side_id == task[1]:
            return f"{task[1]}[]"
    return _distinct(re.sub(r"[^A-Za-z0-9.]+", "-", job.id), job.id)


def measure_for(kind: str, name: str, measure: Measure) -> Measure:
    """A measure narrowed to one queue, project or the like: `<kind>_<name>_<measure>`."""
    # gmetad makes a file of each name, and the frontend takes names apart at dots.
    part = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if part != name or len(part) > 40:
        part = _distinct(part, name)
    return measure._replace(
        name=f"{kind}_{part}_{measure.name}", title=f"{measure.title} ({name[:40]})", group=kind
    )


def _distinct(cleaned: str, original: str) -> str:
    return f"{cleaned[:39]}-{zlib.crc32(original.encode(errors='replace')):08x}"
