"""When a waiting job may start: its place, why it waits, and what its owner can do."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jobmond.analysis import cluster, shortage
from jobmond.analysis.places import Place
from jobmond.analysis.poll import Poll
from jobmond.backend import Backend
from jobmond.model import Job
from jobmond.toolkit.ranges import array_of

MOST_DEPENDENCIES = 20
_SOONER = "Wait. With a shorter time limit or a smaller request, it may fit in sooner."
_WORDS = {
    "resources": ("What it asks for is not free yet.", _SOONER),
    "priority": ("Jobs with a higher priority are ahead of it.", _SOONER),
    "limit": ("Its owner, account or queue is at a limit.", "Wait for their other jobs to end."),
    "dependency": ("It waits for another job.", "Wait for that job."),
    "begin_time": ("It is not to start before a set time.", "Wait until then."),
    "unavailable": (
        "Its nodes or its queue are out of service, or reserved.",
        "Wait, or submit it elsewhere; jobmond nodes shows what is out.",
    ),
    "other": ("The scheduler has a reason of its own.", "If that lasts, ask the administrator."),
    "unstated": ("The scheduler gives no reason.", "If that lasts, ask the administrator."),
}
_HELD = "It has been put on hold.", "Release it, or ask the administrator."
_NEVER = "The cluster cannot meet its request.", "Cancel it, and submit it with another request."
_NEVER_MET = "A job that it depends on ended the wrong way.", "Cancel it, or drop the dependency."
_WORTH_WAITING = ("resources", "priority", "unavailable")


class Dependency(NamedTuple):
    id: str
    state: str | None  # None if the scheduler no longer lists it


class Outlook(NamedTuple):
    places: Sequence[Place]
    why: str
    advice: str
    dependencies: Sequence[Dependency]
    why_no_place: str | None = None


def of(job: Job, poll: Poll, backend: Backend) -> Outlook:
    places, dependencies = poll.places.get(job.id, ()), _dependencies(job, poll.jobs or ())
    no_place = None if places else why_no_place(job)
    return Outlook(places, *cause_and_advice(job, backend), dependencies, no_place)


def why_no_place(job: Job) -> str:
    """For a job that has none."""
    if job.state != "queued" or not cluster.competing([job]):
        return "none; it does not compete now, and is ahead of no job"
    if len(job.queues) > 1:
        return "unknown; each of its queues gives it a priority, and those are not known"
    return "unknown"


def cause_and_advice(job: Job, backend: Backend) -> tuple[str, str]:
    words = backend.why_it_waits(job)
    # A scheduler may give a passing reason for a job that is larger than the whole cluster.
    if job.can_never_start and (not words or job.reason_class in _WORTH_WAITING):
        words = _NEVER_MET if job.reason_class == "dependency" else _NEVER
    if not words and job.state == "held" and job.reason_class != "dependency":
        words = _HELD
    cause, advice = words or _WORDS.get(job.reason_class, _WORDS["other"])
    if job.short_of:
        is_behind = job.reason_class == "priority"
        cause = (
            f"It is short of {shortage.in_words(job.short_of)}.{f' {cause}' if is_behind else ''}"
        )
        advice = advice if shortage.wants_only_a_licence(job) else _SOONER
    if job.limit_name and job.limit_value is not None:
        use = "" if job.limit_used is None else f", with {job.limit_used:,} in use"
        cause += f" The limit on {job.limit_name} is {job.limit_value:,}{use}."
    return cause, advice


def _dependencies(job: Job, listed: Sequence[Job]) -> list[Dependency]:
    ids = list(dict.fromkeys(re.findall(r":(\d+(?:_\d+|\[\d+\])?)", job.depends_on or "")))
    states = _states(listed) if ids else {}
    return [Dependency(other, states.get(other)) for other in ids[:MOST_DEPENDENCIES]]


def _states(listed: Sequence[Job]) -> Mapping[str, str]:
    """By id. An array's own id has the states of all its parts."""
    by_id: dict[str, dict[str, None]] = {}
    for job in listed:
        for name in (job.id, array_of(job.id), job.node_side_id or job.id):
            by_id.setdefault(name, {})[job.state] = None
    return {name: " and ".join(states) for name, states in by_id.items()}
