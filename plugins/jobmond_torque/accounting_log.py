"""The server's accounting log: `MM/DD/YYYY HH:MM:SS;type;id;key=value ...`.

These types matter: Q (queued), S (started), R (rerun), E (ended), D (deleted) and A (aborted).
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from jobmond.backend import BadLine
from jobmond.errors import excerpt
from jobmond.model import Run
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.runs import from_job
from jobmond_torque.jobs import to_job

MAX_UNFINISHED = 50_000  # jobs that are kept in mind for their ends; the oldest are given up
_RECORD = re.compile(r"^ *(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d);([A-Za-z]);([^;\n]*);", re.M)
_KEY = re.compile(r" ([A-Za-z_][\w.]*)=")
_JOB_ID = re.compile(r"[0-9]+(?:\[[0-9]+\]|-[0-9]+)?(?=[.@]|\Z)")  # not a parent, nor a reservation
_AS_IN_QSTAT = {
    "jobname": "Job_Name",
    "user": "Job_Owner",
    "account": "Account_Name",
    "start": "start_time",
    "end": "comp_time",
}


def recognise(start: str) -> bool:
    return bool(_RECORD.search(start))


def runs(lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
    unfinished: dict[str, tuple[str, str, str]] = {}  # each job's last record: type, stamp, text
    for number, line in enumerate(lines, 1):
        record = _RECORD.match(line)
        if not record:
            if line.strip():
                bad_line(number, f"{excerpt(line)} is no accounting record")
            continue
        stamp, kind, whole_id = record.groups()
        if kind not in "QSREDA" or not (found := _JOB_ID.match(whole_id)):
            continue
        job_id, text = found[0], line[record.end() :]
        before = unfinished.pop(job_id, ("", "", ""))
        try:
            if kind == "E":
                yield _ended(job_id, _attributes(text))
            elif kind == "R":
                yield from _rerun(job_id, stamp, _attributes(text), before)
        except ValueError as error:
            bad_line(number, error)
        if kind in "QSR":
            unfinished[job_id] = kind, stamp, text if kind == "S" else ""
        elif kind in "DA" and before[0]:
            unfinished[job_id] = kind, *before[1:]
        if len(unfinished) > MAX_UNFINISHED:
            for oldest in list(unfinished)[: MAX_UNFINISHED // 10]:
                yield _unfinished(oldest, *unfinished.pop(oldest))
    for job_id, last in unfinished.items():
        yield _unfinished(job_id, *last)


def _attributes(text: str) -> dict[str, str]:
    """A job's name may imitate keys. The server's own come later, and win; only `user` is first."""
    parts = _KEY.split(" " + text.rstrip())
    attributes = dict(zip(parts[1::2], parts[2::2]))
    if parts[1:2] == ["user"]:
        attributes["user"] = parts[2]
    for ours, in_qstat in _AS_IN_QSTAT.items():
        if value := attributes.get(ours, "").strip('"'):
            attributes[in_qstat] = value
    return attributes


def _ended(job_id: str, attributes: dict[str, str]) -> Run:
    start, end = parse_int(attributes.get("start", "0")), parse_int(attributes.get("end"))
    if start is None or not end:
        raise ValueError("it has no start and end")
    status = attributes.pop("Exit_status", "")
    if not start and status == "0":  # deleted while it waited
        status = ""
    # The spelling is how `to_job` tells the two servers apart. In their logs it is the same.
    is_pbs_pro = "run_count" in attributes or "exec_vnode" in attributes
    attributes["Exit_status" if is_pbs_pro else "exit_status"] = status
    if not start:
        attributes.pop("exec_host", None)
    run = from_job(to_job({**attributes, "Job_Id": job_id, "job_state": "F"}))
    cores = (start and parse_int(attributes.get("total_execution_slots"))) or run.cores
    if not start:
        run = run._replace(run_seconds=None, cpu_seconds=None, peak_memory_bytes=None)
    elif not status:
        run = run._replace(state="unknown", outcome=None)
    return run._replace(cores=cores, scheduler_state=None)


def _rerun(
    job_id: str, stamp: str, attributes: dict[str, str], before: tuple[str, str, str]
) -> Iterator[Run]:
    """PBS Pro's record tells of the lost run. Torque's is empty, so the one of its start serves."""
    if "end" not in attributes:
        kind, started_at, text = before
        if kind != "S":
            return
        attributes = _attributes(text)
        seconds = (_time(stamp) - _time(started_at)).total_seconds()
        end = str((parse_int(attributes.get("start")) or 0) + max(int(seconds), 0))
        attributes.update(end=end, comp_time=end)
    run = _ended(job_id, attributes)
    if run.start_time:
        yield run._replace(state="failed", outcome="requeued", exit_code=None, signal=None)


def _time(stamp: str) -> datetime:
    return datetime.strptime(stamp, "%m/%d/%Y %H:%M:%S")


def _unfinished(job_id: str, kind: str, stamp: str, text: str) -> Run:
    run = Run(job_id, "queued")
    if text:
        run = from_job(to_job({**_attributes(text), "Job_Id": job_id, "job_state": "R"}))
    return run._replace(state="unknown" if kind in "DA" else run.state, scheduler_state=None)
