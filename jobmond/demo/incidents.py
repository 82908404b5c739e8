"""The nodes that failed in the demo's past, and the runs that this or a preemption cut short."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jobmond.demo import example
from jobmond.history.store import DAY, HOUR
from jobmond.model import BLAMELESS, WAITING, Job, Node, Outcome, Run
from jobmond.toolkit import hostlist

PREEMPTED_EVERY = 60  # of the runs in the queue `short`
_DAYS_APART = 9
_TOTALS = (
    "cpu_seconds", "measured_seconds", "gpu_seconds", "gpu_measured_seconds", "gpu_energy_joules",
)  # fmt: skip
# In turn: which of the nodes fails, for how many hours, and why. The first is a bad one.
_FAILURES = (
    (4, 3, "Not responding"),
    (1, 0.5, "Node unexpectedly rebooted"),
    (4, 7, "Not responding"),
    (6, 26, "power supply"),
)


class Failure(NamedTuple):
    node: str
    since: int
    until: int | None  # None if it is still down
    reason: str | None


def failures(nodes: Sequence[Node], begin: int, now: int) -> list[Failure]:
    """One in every few days, and those of the nodes that are down now."""
    working = [node.name for node in nodes if node.state not in ("down", "offline")]
    found = []
    for turn, since in enumerate(range(begin + 2 * DAY + 15 * HOUR, now, _DAYS_APART * DAY)):
        place, hours, reason = _FAILURES[turn % len(_FAILURES)]
        until = since + int(hours * HOUR)
        # The jobs that the poll lists have run for up to four days.
        if working and until < now - 4 * DAY:
            found.append(Failure(working[place % len(working)], since, until, reason))
    down = [node for node in nodes if node.state == "down"]
    return found + [
        Failure(node.name, node.since, None, node.reason) for node in down if node.since
    ]


def before_restarts(jobs: Sequence[Job], nodes: Sequence[Node]) -> list[Job]:
    """The earlier runs of the jobs that wait again, which a node that is down has ended."""
    down = [node for node in nodes if node.state == "down"][:1]
    return [
        example.killed_on(node, job._replace(scheduler_state=None, reason=None))
        for node in down
        for job in jobs
        if job.restarts and job.state in WAITING
    ]


def struck(runs: Sequence[Run], failed: Sequence[Failure]) -> list[Run]:
    """The runs, in the order of their starts, as the failures and preemptions have left them."""
    left = []
    to_run_again: dict[tuple[str | None, str | None], Run] = {}  # by owner and name
    for number, run in enumerate(runs):
        start, end = run.start_time or 0, run.end_time or 0
        failure = next((failure for failure in failed if _meets(failure, run)), None)
        if failure and failure.since <= start:
            continue
        lost = to_run_again.get((run.owner, run.name))
        if lost and (lost.end_time or 0) < (run.submit_time or 0):
            run = _in_place_of(run, to_run_again.pop((run.owner, run.name)))
        if failure:
            run = _cut_short(run, "node_failure", failure.since)
        elif run.queue == "short" and number % PREEMPTED_EVERY == 0:
            run = _cut_short(run, "preempted", (start + end + 1) // 2)
        if run.outcome in BLAMELESS and int(run.id) % 3:  # the others may not be requeued
            to_run_again[run.owner, run.name] = run
        left.append(run)
    return left


def _meets(failure: Failure, run: Run) -> bool:
    is_back = failure.until and failure.until <= (run.start_time or 0)
    is_at_the_time = failure.since < (run.end_time or 0) and not is_back
    return is_at_the_time and failure.node in hostlist.expand(run.hosts or "")


def _in_place_of(run: Run, lost: Run) -> Run:
    """A like run serves as the job's next one, so no node has to hold more than before."""
    restarts = (lost.restarts or 0) + 1
    return run._replace(
        id=lost.id, submit_time=lost.end_time, restarts=restarts, error_file=lost.error_file
    )


def _cut_short(run: Run, outcome: Outcome, end: int) -> Run:
    seconds = end - (run.start_time or 0)
    share = seconds / (run.run_seconds or 1)
    totals: dict[str, Any] = {
        name: round(share * total) for name in _TOTALS if (total := getattr(run, name)) is not None
    }
    return run._replace(
        state="failed", outcome=outcome, exit_code=None, end_time=end, run_seconds=seconds, **totals
    )
