"""What matters most in a poll of a batch scheduler, in a sentence or two."""

from __future__ import annotations

from jobmond.analysis.overview import Queue
from jobmond.analysis.poll import Poll
from jobmond.model import Measure
from jobmond.toolkit import measures

REASON_WORDS = {
    "resources": "for resources",
    "priority": "behind other jobs",
    "limit": "at a limit",
    "dependency": "for other jobs",
    "begin_time": "for their start time",
    "unavailable": "for closed nodes or queues",
    "other": "for other reasons",
    "unstated": "with no reason given",
}
WORTH_NAMING = 1 / 3  # one user's share


def figure(poll: Poll, measure: Measure) -> int | None:
    value = poll.figures.get(measure)
    return int(value) if isinstance(value, (int, float)) else None


def reasons(poll: Poll) -> list[tuple[int, str]]:
    """How many jobs are queued for each, the most first."""
    found = [
        (figure(poll, measure) or 0, REASON_WORDS[reason])
        for reason, measure in measures.WAITING_BY_REASON.items()
    ]
    return sorted((one for one in found if one[0]), key=lambda one: -one[0])


def sentences(poll: Poll) -> str:
    used, total = figure(poll, measures.CORES_USED), figure(poll, measures.CORES_TOTAL)
    running, queued = (figure(poll, measures.JOBS_BY_STATE[one]) for one in ("running", "queued"))
    in_use = used is not None and (f"{used:,} of {total:,} cores" if total else f"{used:,} cores")
    if running is None or queued is None:
        return f"{in_use} are in use." if in_use else "No jobs or nodes are listed."
    runs = f"{running:,} {'job runs' if running == 1 else 'jobs run'}"
    first = "No job runs" if not running else f"{runs} on {in_use}" if in_use else runs
    if not queued:
        return f"{first}, and none is queued.{_top_user(poll, used)}"
    jobs, words = next(iter(reasons(poll)), (0, ""))
    is_telling = 2 * jobs > queued and words != REASON_WORDS["unstated"]
    why = f", {'mostly ' * (jobs < queued)}{words}" if is_telling else ""
    second = next((_of_queue(one) for one in poll.overview.queues if one.jobs_queued), "")
    return f"{first}, and {queued:,} {'waits' if queued == 1 else 'wait'}{why}.{second}"


def _top_user(poll: Poll, used: int | None) -> str:
    top = next(iter(poll.overview.users), None)
    if top and top.name and used and (top.cores_used or 0) >= WORTH_NAMING * used:
        return f" {top.name} holds {top.cores_used:,} of those in use."
    return ""


def _of_queue(queue: Queue) -> str:
    """Who fills it, and who waits in it."""
    cores = queue.cores_total or queue.cores_used
    of_cores = f"its {cores:,} cores" if queue.cores_total else f"the {cores or 0:,} cores in use"
    parts = []
    if queue.cores_total and queue.cores_free is not None:
        verb = "are" if queue.cores_free > 1 else "is"
        parts.append(f"{queue.cores_free or 'none'} of {of_cores} {verb} free")
        of_cores = "them"
    holds = bool(cores and (queue.top_holder_cores or 0) >= WORTH_NAMING * cores)
    if holds:
        parts.append(
            f"{queue.top_holder or 'one user'} holds {queue.top_holder_cores:,} of {of_cores}"
        )
    if queue.jobs_queued > 1 and (queue.top_waiter_jobs or 0) >= WORTH_NAMING * queue.jobs_queued:
        has = f"has {queue.top_waiter_jobs:,} of the waiting jobs"
        if holds and queue.top_waiter and queue.top_waiter == queue.top_holder:
            parts[-1] += f" and {has}"
        else:
            parts.append(f"{queue.top_waiter or 'one user'} {has}")
    lead = f" Demand is highest in {queue.name}, with {queue.jobs_queued:,} waiting"
    return f"{lead}: {'; '.join(parts)}." if parts else f"{lead}."
