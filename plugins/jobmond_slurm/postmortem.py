"""What only Slurm can say of an ended job."""

from __future__ import annotations

import pwd
import re

from jobmond.model import Job

_WHY = {
    "NODE_FAIL": "One of its nodes failed. That is not the job's fault.",
    "BOOT_FAIL": "One of its nodes failed to boot. That is not the job's fault.",
    "PREEMPTED": "It was preempted, to make room for a job of higher priority.",
    "DEADLINE": "It could not finish before its deadline.",
    "RESIZING": "It changed its size, and went on as another run.",
}


def why_it_ended(job: Job) -> str | None:
    cancelled_by = re.fullmatch(r"CANCELLED by ([0-9]{1,10})", job.scheduler_state or "")
    if not cancelled_by:
        return _WHY.get(job.scheduler_state or "")
    try:
        user = pwd.getpwuid(int(cancelled_by[1])).pw_name
    except KeyError:
        user = f"uid {cancelled_by[1]}"
    when = "while it ran" if job.start_time else "before it started"
    return f"It was cancelled by {user} {when}."
