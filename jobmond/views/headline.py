"""A poll in a sentence or two: what matters most in it, and how old it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jobmond.analysis.overview import Queue
from jobmond.analysis.poll import Poll
from jobmond.model import Measure
from jobmond.toolkit import measures
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, moment, span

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


def figure(poll: Poll, measure: Measure) -> int | None:
    value = poll.figures.get(measure)
    return int(value) if isinstance(value, (int, float)) else None


def notes_on_age(polls: Sequence[Poll]) -> Iterator[str]:
    """For polls from Ganglia: how old they are, and what they lack."""
    for poll in polls:
        if poll.age_seconds is not None:
            records = counted(poll.omitted, "job record")
            cap = f"; the cap left out {records}" if poll.omitted else ""
            yield f"{poll.backend}: from Ganglia, {span(poll.age_seconds)} old{cap}."


def with_age(text: str, polls: Sequence[Poll], screen: Screen) -> str:
    return "\n\n".join(filter(None, (text, screen.prose("\n".join(notes_on_age(polls))))))


def reasons(poll: Poll) -> list[tuple[int, str]]:
    """How many jobs are queued for each, the most first."""
    counts = [
        (jobs, REASON_WORDS[reason])
        for reason, measure in measures.WAITING_BY_REASON.items()
        if (jobs := figure(poll, measure))
    ]
    return sorted(counts, key=lambda pair: -pair[0])


def sentences(poll: Poll) -> str:
    used, total = figure(poll, measures.CORES_USED), figure(poll, measures.CORES_TOTAL)
    running = figure(poll, measures.JOBS_BY_STATE["running"])
    queued = figure(poll, measures.JOBS_BY_STATE["queued"])
    in_use = used is not None and (f"{used:,} of {total:,} cores" if total else f"{used:,} cores")
    if running is None or queued is None:
        return f"{in_use} are in use." if in_use else "No jobs or nodes are listed."
    runs = {0: "No job runs", 1: "1 job runs"}.get(running, f"{running:,} jobs run")
    if running and in_use:
        runs += f" on {in_use}"
    if not queued:
        return f"{runs}, and none is queued.{_top_user(poll, used)}"
    waits = f"{queued:,} {'waits' if queued == 1 else 'wait'}"
    jobs, words = next(iter(reasons(poll)), (0, ""))
    if 2 * jobs > queued and words != REASON_WORDS["unstated"]:
        waits += f", mostly {words}" if jobs < queued else f", {words}"
    demand = next(
        (_of_queue(queue, poll) for queue in poll.overview.queues if queue.jobs_queued), ""
    )
    return f"{runs}, and {waits}.{demand}"


def _is_worth_naming(users_part: int | None, whole: int | None) -> bool:
    return bool(whole and 3 * (users_part or 0) >= whole)


def _top_user(poll: Poll, used: int | None) -> str:
    top = next(iter(poll.overview.users), None)
    if top and top.name and _is_worth_naming(top.cores_used, used):
        return f" {top.name} holds {top.cores_used:,} of those in use."
    return ""


def only_until(free_until: int | None, now: float) -> str:
    """For which jobs booked cores are free."""
    if not free_until:
        return "only for short jobs"
    form = "%H:%M" if free_until - now < 12 * 3600 else "%b %d %H:%M"
    return f"only for jobs that end by {moment(free_until, form)}"


def _of_queue(queue: Queue, poll: Poll) -> str:
    """Who fills it, and who waits in it."""
    cores = queue.cores_total or queue.cores_used
    of_cores = f"its {cores:,} cores" if queue.cores_total else f"the {cores or 0:,} cores in use"
    parts = []
    if queue.cores_total and queue.cores_free is not None:
        verb = "are" if queue.cores_free > 1 else "is"
        parts.append(f"{queue.cores_free or 'none'} of {of_cores} {verb} free")
        room = poll.overview.room_of(queue.name)
        if room.cores_booked:
            some = (
                "" if room.cores_booked == queue.cores_free else f"{room.cores_booked:,} of those "
            )
            parts[-1] += f", {some}{only_until(room.free_until, poll.as_of)}"
        of_cores = f"the {cores:,}" if queue.cores_free else "them"
    holds = _is_worth_naming(queue.top_holder_cores, cores)
    if holds:
        holder = queue.top_holder or "one user"
        parts.append(f"{holder} holds {queue.top_holder_cores:,} of {of_cores}")
    if queue.jobs_queued > 1 and _is_worth_naming(queue.top_waiter_jobs, queue.jobs_queued):
        has = f"has {queue.top_waiter_jobs:,} of the waiting jobs"
        if holds and queue.top_waiter and queue.top_waiter == queue.top_holder:
            parts[-1] += f" and {has}"
        else:
            parts.append(f"{queue.top_waiter or 'one user'} {has}")
    lead = f" Demand is highest in {queue.name}, with {queue.jobs_queued:,} waiting"
    return f"{lead}: {'; '.join(parts)}." if parts else f"{lead}."
