"""Arrays. A parent record, `15[]`, holds no cores itself, and its members replace it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond.model import WAITING, Job
from jobmond_torque.slots import count_tasks


def as_parent(job: Job, attributes: Mapping[str, str]) -> Job:
    """The record as it has to serve where the members are not listed."""
    advice = "list its members with qstat -t"
    if job.state == "running":
        problem = f"an array of which an unknown part runs; {advice}"
        return job._replace(nodes=None, cores=None, gpus=None, memory_bytes=None, problem=problem)
    if job.state not in WAITING:
        return job
    begun = attributes["job_state"] == "B"
    try:
        queued = re.search(r"Queued:(\d{1,18})", attributes.get("array_state_count", ""))
        tasks = attributes.get("array_indices_remaining")
        if not begun:
            tasks = (
                tasks
                or attributes.get("job_array_request")
                or attributes.get("array_indices_submitted")
            )
        count = (
            int(queued[1])
            if queued and begun
            else count_tasks(tasks)
            if tasks and tasks != "-"
            else 0
        )
    except ValueError as error:
        return job._replace(problem=str(error))
    if count or not begun:
        return job._replace(count=count or 1)
    problem = f"an array that has begun, with no member known to wait; {advice}"
    return job._replace(
        state="unknown", nodes=None, cores=None, gpus=None, memory_bytes=None, problem=problem
    )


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
