"""Saved output of `squeue --json`, in the schemas of 21.08 to 26.05.

It is not used for polls: it costs ten times the CPU of the text, and twenty times the memory.
"""

from __future__ import annotations

import json
import re
from typing import Any

from jobmond.backend import Answer
from jobmond.errors import ReadError, excerpt
from jobmond.model import Job, Snapshot
from jobmond.toolkit.listing import add_jobs, cut_off, nonsense
from jobmond_slurm.jobs import to_job

Record = dict[str, Any]

NOT_SET = 0xFFFFFFFE  # in the schemas that have plain numbers; one more is "infinite"
# In text, the first of these that a job has is printed in place of its state.
FLAGS = (
    "COMPLETING", "STAGE_OUT", "CONFIGURING", "EXPEDITING", "RESIZING", "REQUEUED", "REQUEUE_FED",
    "REQUEUE_HOLD", "SPECIAL_EXIT", "STOPPED", "REVOKED", "RESV_DEL_HOLD", "SIGNALING",
)  # fmt: skip
_TEXTS = {  # the JSON key for each of squeue's fields
    "WorkDir": "current_working_directory",
    "STDERR": "standard_error",
    "STDOUT": "standard_output",
    "Name": "name",
    "Partition": "partition",
    "Account": "account",
    "QOS": "qos",
    "Dependency": "dependency",
    "ReqNodes": "required_nodes",
    "Feature": "features",
    "Licenses": "licenses",
    "Reservation": "resv_name",
    "SchedNodes": "scheduled_nodes",
    "NodeList": "nodes",
    "mem-per-tres": "memory_per_tres",
    **{f"tres-per-{unit}": f"tres_per_{unit}" for unit in ("job", "node", "task", "socket")},
}
_NUMBERS = {
    "RestartCnt": "restart_cnt",
    "JobID": "job_id",
    "PriorityLong": "priority",
    "NumNodes": "node_count",
    "NumCPUs": "cpus",
    "NumTasks": "tasks",
    "cpus-per-task": "cpus_per_task",
    "SubmitTime": "submit_time",
    "EligibleTime": "eligible_time",
    "StartTime": "start_time",
    "EndTime": "end_time",
    "MinMemory": "memory_per_node",
    "MinMemoryNode": "memory_per_node",
    "MinMemoryCPU": "memory_per_cpu",
}
_START = re.compile(r'^[ \t]*\{\s*"(?:jobs|meta|errors|last_\w+|warnings)"\s*:', re.M)


def recognise(text: str) -> bool:
    has_no_jobs = re.search(r'"jobs"\s*:\s*\[\s*\]', text) and re.search(r'"[Ss]lurm"\s*:', text)
    return bool(_START.search(text, 0, 20_000) and ('"job_state"' in text or has_no_jobs))


def add(snapshot: Snapshot, answer: Answer) -> None:
    listing = _decode(answer)
    if errors := listing.get("errors"):  # squeue then exits with 0, and lists no jobs
        raise ReadError(f"{answer.origin} has an error of Slurm's: {excerpt(str(errors), 200)}")
    records = listing["jobs"]
    events = ("submit_time", "suspend_time", "last_sched_evaluation")
    times = [_number(job.get(key)) for job in records if isinstance(job, dict) for key in events]
    now = max(filter(None, [*times, _number(listing.get("last_update"))]), default=0)
    snapshot.time = now or None
    add_jobs(snapshot, records, lambda record: _job(record, now))


def _decode(answer: Answer) -> Record:
    text = answer.text()
    start = _START.search(text)
    if not start:
        raise nonsense(answer.origin, text)
    try:
        listing = json.JSONDecoder(strict=False).raw_decode(text[start.start() :].lstrip())[0]
    except (ValueError, RecursionError):
        raise cut_off(answer.origin) from None
    if not isinstance(listing, dict) or not isinstance(listing.get("jobs"), list):
        raise nonsense(answer.origin, text)
    return listing


def _job(record: Any, now: int) -> Job:
    if not isinstance(record, dict):
        raise ValueError("it is no JSON object")
    fields = {field: _text(record.get(key)) for field, key in _TEXTS.items()}
    fields.update({field: _text(_number(record.get(key))) for field, key in _NUMBERS.items()})
    state, minutes = _state(record.get("job_state")), _number(record.get("time_limit"))
    granted = record.get("gres_detail")
    fields.update(
        JobArrayID=_shown_id(record),
        State=state,
        Reason=_text(record.get("state_description") or record.get("state_reason")),
        UserName=_text(record.get("user_name") or record.get("user_id")),
        TimeLimit="" if minutes is None else f"{minutes}:00",
        JOB_GRES=",".join(map(_text, granted)) if isinstance(granted, list) else "",
        exit_code=_exit_code(record.get("exit_code")),
    )
    fields["tres-alloc"] = _text(record.get("tres_alloc_str") or record.get("tres_req_str"))
    if isinstance(words := record.get("job_state"), list) and "PENDING" in words:
        fields["TimeUsed"] = "0:00"  # as squeue prints it; this tells a requeue from an end
    job = to_job(fields)
    return job._replace(run_seconds=_run_seconds(record, job, now)) if job.start_time else job


def _number(value: Any) -> int | None:
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    return value if isinstance(value, int) and 0 <= value < NOT_SET else None


def _text(value: Any) -> str:
    return str(value) if isinstance(value, (str, int)) else ""


def _state(value: Any) -> str:
    words = list(map(_text, value)) if isinstance(value, list) else [_text(value)]
    return next((flag for flag in FLAGS if flag in words), words[0] if words else "")


def _shown_id(record: Record) -> str:
    array, task = _number(record.get("array_job_id")), _number(record.get("array_task_id"))
    if array and (tasks := _text(record.get("array_task_string"))):
        return f"{array}_{tasks}" if tasks.isdecimal() else f"{array}_[{tasks}]"
    if array and task is not None:
        return f"{array}_{task}"
    if leader := _number(record.get("het_job_id")):
        return f"{leader}+{_number(record.get('het_job_offset')) or 0}"
    return _text(_number(record.get("job_id")))


def _exit_code(value: Any) -> str:
    """As `code:signal`; or, before 23.11, the raw wait status."""
    if not isinstance(value, dict) or "return_code" not in value:
        return _text(_number(value))
    signal = value.get("signal")
    number = _number(signal.get("id")) if isinstance(signal, dict) else None
    return f"{_text(_number(value['return_code']))}:{number or 0}"


def _run_seconds(record: Record, job: Job, now: int) -> int | None:
    """`suspend_time` is its last suspension or resumption; `pre_sus_time` its run until then."""
    before = _number(record.get("pre_sus_time"))
    if job.state == "suspended":
        return before
    end = _number(record.get("end_time")) if job.end_time or job.is_ending else now
    since = _number(record.get("suspend_time")) or job.start_time
    return max(end - since, 0) + (before or 0) if end and since else None
