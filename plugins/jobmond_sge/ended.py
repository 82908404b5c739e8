"""From the accounting's records to runs."""

from __future__ import annotations

import signal
from collections.abc import Iterable, Iterator

from jobmond.model import Outcome, Run
from jobmond.toolkit.cache import cached
from jobmond.toolkit.numbers import believable_cpu
from jobmond_sge import postmortem
from jobmond_sge.accounting import Entry
from jobmond_sge.jobs import IN_ERROR
from jobmond_sge.postmortem import AT_A_LIMIT, KILLED, LOST, MIGRATED, OF_THE_JOB, RESCHEDULED
from jobmond_sge.resources import MASTER, SLAVE, Requests, Resource, Resources, Size

SIGNALLED = 128  # what the exit status adds to a signal's number
NEAR_THE_LIMIT = 0.9
MAX_OPEN_JOBS = 10_000  # that await their last record; the earliest are given up


def runs(entries: Iterable[Entry], resources: Resources) -> Iterator[Run]:
    """A parallel job's further tasks have records of their own, which come before the job's.

    So does each start that failed, which tells of the job only if no other record follows.
    """
    of_tasks: dict[tuple[str, int], float] = {}  # CPU seconds, by job
    unstarted: dict[tuple[str, int], Run] = {}
    for entry in entries:
        key = entry.number, entry.task
        if entry.part:
            of_tasks[key] = of_tasks.pop(key, 0) + entry.cpu_seconds
            if len(of_tasks) > MAX_OPEN_JOBS:
                del of_tasks[next(iter(of_tasks))]
        elif entry.start_time or entry.failed != RESCHEDULED:  # `qmod -rj` writes one without times
            run = _run(entry, resources, of_tasks.pop(key, None))
            unstarted.pop(key, None)
            if run.end_time:
                yield run
            else:
                unstarted[key] = run
            if len(unstarted) > MAX_OPEN_JOBS:
                yield unstarted.pop(next(iter(unstarted)))
    yield from unstarted.values()


def was_lost(run: Run) -> bool:
    """Whether its host lost it, and with it the times that would make it an ended run."""
    codes = [f"{postmortem.FAILED}{code}" for code in LOST]
    return not run.end_time and run.scheduler_state in codes


def _run(entry: Entry, resources: Resources, cpu_of_tasks: float | None) -> Run:
    size = resources.size(_requests(entry.category), (entry.slots,))
    is_on_one_host = resources.stays_on_one_host(entry.environment, entry.slots)
    # The record names only the first host, so an amount for each host may have no known total.
    knows_gpus = is_on_one_host or not _is_per_host(size.gpu_resource)
    knows_memory = is_on_one_host or not _is_per_host(size.memory_resource)
    has_run = entry.start_time and entry.end_time
    run = Run(
        f"{entry.number}.{entry.task}" if entry.task else entry.number,
        "unknown",  # if it could not be started, it may wait again or be in error
        scheduler_state=f"{postmortem.FAILED}{entry.failed}" if entry.failed else None,
        submit_time=entry.submit_time or None,
        start_time=entry.start_time if has_run else None,
        end_time=max(entry.end_time, entry.start_time) if has_run else None,
        owner=entry.owner,
        account=entry.project,
        queue=entry.queue,
        cores=entry.slots or None,
        gpus=size.gpus if knows_gpus else None,
        memory_bytes=size.memory_bytes if knows_memory else None,
        nodes=1 if is_on_one_host else None,
        time_limit_seconds=size.time_limit_seconds,
        name=entry.name,
        hosts=entry.host if is_on_one_host else None,
        dialect=postmortem.dialect(entry.environment, size),
        tasks=postmortem.tasks(entry.environment, entry.slots),
    )
    if has_run:
        return _with_ending(run, entry, size, cpu_of_tasks)
    run = run._replace(hosts=None)
    return run._replace(state="held", reason=IN_ERROR) if entry.failed in OF_THE_JOB else run


def _with_ending(run: Run, entry: Entry, size: Size, cpu_of_tasks: float | None) -> Run:
    """Adds how the run ended, and what it used."""
    seconds, is_on_one_host = max(entry.end_time - entry.start_time, 0), run.nodes == 1
    has_figures = entry.wall_seconds or entry.cpu_seconds
    # `qdel -f` on a dead host writes what looks like a success, without the host's figures.
    if not entry.failed and not has_figures and seconds > 1:
        return run._replace(state="failed", outcome="cancelled")
    outcome = _outcome(entry, size)
    was_signalled = entry.failed in (AT_A_LIMIT, KILLED) and entry.exit_status > SIGNALLED
    has_exited = not was_signalled and outcome not in ("requeued", "node_failure")
    # Advice on a limit of virtual memory has to follow the virtual size, or the job would die.
    peak = entry.peak_virtual_bytes if _limits_virtual(size) else entry.peak_resident_bytes
    # The threads of one task share a host. Peaks of several records cannot be added.
    is_whole = (is_on_one_host or run.tasks == 1) and cpu_of_tasks is None
    peak_bytes = (round(peak) or None) if is_whole else None
    cpu = believable_cpu(entry.cpu_seconds + (cpu_of_tasks or 0), seconds, entry.slots)
    return run._replace(
        state="completed" if outcome == "completed" else "failed",
        outcome=outcome,
        exit_code=entry.exit_status if has_exited else None,
        signal=entry.exit_status - SIGNALLED if was_signalled else None,
        cpu_seconds=cpu,
        measured_seconds=(seconds or None) if is_on_one_host and cpu is not None else None,
        peak_memory_bytes=peak_bytes,
        peak_own_memory_bytes=peak_bytes if _limits_virtual(size) else None,
    )


def _outcome(entry: Entry, size: Size) -> Outcome:
    if entry.failed in (MIGRATED, RESCHEDULED):
        return "requeued"
    if entry.failed in LOST:
        return "node_failure"
    if entry.failed not in (AT_A_LIMIT, KILLED):
        return "failed" if entry.failed or entry.exit_status else "completed"
    limit = size.time_limit_seconds
    if limit and entry.end_time - entry.start_time >= limit:
        return "timeout"
    if entry.failed == KILLED:
        return "cancelled" if entry.exit_status == SIGNALLED + signal.SIGKILL else "failed"
    if not (size.memory_bytes and _limits_virtual(size)):
        return "failed"  # at one of its queue's limits, which the record does not name
    is_full = entry.peak_virtual_bytes >= NEAR_THE_LIMIT * size.memory_bytes
    return "out_of_memory" if is_full else "failed"


def _limits_virtual(size: Size) -> bool:
    return bool(size.memory_resource and size.memory_resource.name in ("h_vmem", "s_vmem"))


def _is_per_host(resource: Resource | None) -> bool:
    return bool(resource and resource.per == "host")


@cached
def _requests(category: str) -> Requests:
    """From flags such as `-q all.q -l h_rt=60,gpu=1 -soft -l arch=x -pe smp 4`."""
    requests: dict[str, str] = {}
    scope, is_hard = "", True
    words = category.split()
    for flag, value in zip(words, [*words[1:], ""]):
        if flag in ("-hard", "-soft"):
            is_hard = flag == "-hard"
        elif flag == "-scope":
            scope = {"master": MASTER, "slave": SLAVE}.get(value, "")
        elif flag == "-l" and is_hard:
            pairs = (item.partition("=") for item in value.split(","))
            requests.update({scope + name: amount for name, _, amount in pairs})
    return requests
