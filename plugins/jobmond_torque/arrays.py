"""Arrays. A parent record, `15[]`, holds no cores itself, and its members replace it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond.model import WAITING, Job
from jobmond.toolkit.ranges import count_tasks


def as_parent(job: Job, attributes: Mapping[str, str]) -> Job:
    """The record as it has to serve where the members are not listed."""
    advice = "list its members with qstat -t"
    if job.state == "running":
        problem = f"an array of which an unknown part runs; {advice}"
        return job._replace(nodes=None, cores=None, gpus=None, memory_bytes=None, problem=problem)
    if job.state not in WAITING:
        return job
    try:
        count = _waiting_members(attributes)
    except ValueError as error:
        return job._replace(problem=str(error))
    if count:
        return job._replace(count=count)
    problem = f"an array that has begun, with no member known to wait; {advice}"
    return job._replace(
        state="unknown", nodes=None, cores=None, gpus=None, memory_bytes=None, problem=problem
    )


def _waiting_members(attributes: Mapping[str, str]) -> int:
    get = attributes.get
    remaining = get("array_indices_remaining", "").strip("-")
    if attributes["job_state"] != "B":
        return count_tasks(
            remaining or get("job_array_request") or get("array_indices_submitted") or "0"
        )
    if queued := re.search(r"Queued:(\d{1,18})", get("array_state_count", "")):
        return int(queued[1])
    return count_tasks(remaining) if remaining else 0


def as_purged_member(job: Job, attributes: Mapping[str, str]) -> Job:
    """PBS Pro shows a member that it has forgotten with the parent's times and exit status."""
    job = job._replace(start_time=None, end_time=None, run_seconds=None)
    if "terminated" in attributes["comment"]:
        return job._replace(state="failed", outcome="cancelled")
    return (
        job._replace(state="failed", outcome="failed") if "failed" in attributes["comment"] else job
    )


def without_needless_parents(jobs: list[Job]) -> list[Job]:
    parents = {job.id for job in jobs if job.id.endswith("[]")}
    if not parents:
        return jobs
    needless = {
        job.id.partition("[")[0] + "[]" for job in jobs if "[" in job.id and job.id not in parents
    }
    return [job for job in jobs if job.id not in needless]
