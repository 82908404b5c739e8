"""Arrays. A parent record, `15[]`, holds no cores itself, and its members replace it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from jobmond.model import WAITING, Job
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.ranges import count_tasks, fold, lists

TRUE_STATE = "(true state)"  # a key that no listing can have


def as_parent(job: Job, attributes: Mapping[str, str]) -> Job:
    """Makes the parent stand in for its members, for listings that leave them out."""
    if job.state == "running":
        return _unsized(job, "an array of which an unknown part runs")
    if job.state not in WAITING:
        return job
    try:
        count = _waiting_members(attributes)
    except ValueError as error:
        return job._replace(problem=str(error))
    if count:
        return job._replace(count=count)
    job = _unsized(job, "an array that has begun, with no member known to wait")
    return job._replace(state="unknown")


def _unsized(job: Job, cause: str) -> Job:
    problem = f"{cause}; list its members with qstat -t"
    return job._replace(nodes=None, cores=None, gpus=None, memory_bytes=None, problem=problem)


def _waiting_members(attributes: Mapping[str, str]) -> int:
    get = attributes.get
    remaining = get("array_indices_remaining", "").strip("-")
    if attributes["job_state"] != "B":
        submitted = get("job_array_request") or get("array_indices_submitted")
        return count_tasks(remaining or submitted or "0")
    if queued := re.search(r"Queued:(\d{1,18})", get("array_state_count", "")):
        return int(queued[1])
    return count_tasks(remaining) if remaining else 0


def correct_waiting_members(records: list[dict[str, str]]) -> None:
    """In PBS Pro, a waiting member says Q even if it is held, and has its parent's comment."""
    parents = {record["Job_Id"]: record for record in records if "[]" in record.get("Job_Id", "")}
    for record in records:
        parent_id, is_member = re.subn(r"\[\d+\]", "[]", record.get("Job_Id", ""))
        if not is_member or record.get("job_state") != "Q":
            continue
        parent = parents.get(parent_id, {})
        if record.get("comment", "").startswith("Job Array Began"):
            del record["comment"]
        if parent.get("job_state") in ("H", "W"):
            record[TRUE_STATE] = parent["job_state"]
        elif record.get("Hold_Types", "n") != "n":
            record[TRUE_STATE] = "H"
        elif _is_throttled(parent):
            record["comment"] = f"at the array's limit of {parent['max_run_subjobs']} running"


def _is_throttled(parent: Mapping[str, str]) -> bool:
    running = re.search(r"Running:(\d{1,18})", parent.get("array_state_count", ""))
    limit = parse_int(parent.get("max_run_subjobs"))
    return bool(running and limit and int(running[1]) >= limit)


def as_purged_member(job: Job, attributes: Mapping[str, str]) -> Job:
    """PBS Pro shows a member that it has forgotten with the parent's times and exit status."""
    job = job._replace(start_time=None, end_time=None, run_seconds=None)
    if "terminated" in attributes["comment"]:
        return job._replace(state="failed", outcome="cancelled")
    if "failed" in attributes["comment"]:
        return job._replace(state="failed", outcome="failed")
    return job


def without_needless_parents(jobs: list[Job]) -> list[Job]:
    parents = {job.id for job in jobs if job.id.endswith("[]")}
    if not parents:
        return jobs
    members = (job.id for job in jobs if "[" in job.id and job.id not in parents)
    needless = {member.partition("[")[0] + "[]" for member in members}
    return [job for job in jobs if job.id not in needless]


def flags_for_tasks(tasks: Sequence[int], is_pbs_pro: bool) -> list[str]:
    """Torque takes a list without steps. PBS Pro takes one range, which has to have two ends."""
    if not is_pbs_pro:
        return [f"-t {spans}" for spans in lists(fold(tasks))]
    spans = fold(tasks, with_steps=True)
    return [f"-J {span}" if "-" in span else f"-J {span}-{int(span) + 1}:2" for span in spans]
