"""A site's job report page: several captures of one job, each with sstat's and scontrol's lines."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jobmond.backend import Answer
from jobmond.model import Job
from jobmond.toolkit.listing import cut_off
from jobmond_slurm import resources, scontrol
from jobmond_slurm.scontrol import JobText

_TITLE = re.compile(r"JOB DETAILS FOR JOB +(\d+)", re.I)
_OWNER = re.compile(r"(?:UserId=)?(?<![^\s=])([^\s(=]{1,256})\(\d+[^()\n]{0,80}\) GroupId=")
# Only a running job has usage figures, so they are kept from the last capture that had them.
_USAGE = {
    "peak_memory_bytes": r"Max(?:RAM|RSS)",
    "disk_read_bytes": "AveDiskRead",
    "disk_written_bytes": "AveDiskWrite",
}


def recognise(text: str) -> bool:
    title = _TITLE.search(text)
    return title is not None and not re.search("JobState=|JobName=", text[: title.start()])


def captures_by_job(answer: Answer) -> list[tuple[str, list[str]]]:
    _, *parts = _TITLE.split(answer.text())
    if not parts or "NumCPUs=" not in parts[-1] or "Socks/Node=" not in parts[-1]:
        raise cut_off(answer.origin)
    jobs: dict[str, list[str]] = {}
    for job_id, capture in zip(parts[::2], parts[1::2]):
        jobs.setdefault(job_id, []).append(capture)
    return list(jobs.items())


def read_job(captures: tuple[str, Sequence[str]]) -> Job:
    """The job as its last capture shows it, with the states of all captures as a detail."""
    job_id, texts = captures
    usage: dict[str, int | None] = dict.fromkeys(_USAGE)
    history = []
    for text in texts:
        owner = _OWNER.search(text)
        above = text[: owner.start()] if owner else text
        for field, key in _USAGE.items():
            if figure := re.search(rf"^[ \t]*{key}=(\S+)", above, re.M):
                usage[field] = resources.parse_count(figure[1])
        if state := re.search(r"\sJobState=(\w+)", text):
            when = re.search(r"^[ \t]*captured +(.*\S)", above, re.M | re.I)
            history.append(f"{when[1]}: {state[1].lower()}" if when else state[1].lower())
    if not owner:
        raise ValueError(f"the last capture of job {job_id} has no owner and GroupId")
    name = re.search(r"JobName=(.*\S)", above)
    body = text[owner.start() :]
    job = scontrol.read_job(JobText(f"JobId={job_id}", name[1] if name else "", owner[1], body))
    return job._replace(details=(("captures", tuple(history)),), **usage)  # type: ignore[arg-type]
