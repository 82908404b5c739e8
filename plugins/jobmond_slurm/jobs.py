"""From a job's fields, under squeue's names, to the model."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Mapping

from jobmond.errors import excerpt
from jobmond.model import ENDED, WAITING, Job
from jobmond.toolkit import hostlist
from jobmond.toolkit.cache import cached
from jobmond.toolkit.fields import Problems
from jobmond.toolkit.numbers import parse_int, product_or_none
from jobmond.toolkit.ranges import count_tasks
from jobmond_slurm import clock, flags, paths, resources, states
from jobmond_slurm.resources import EMPTY, Tres

Fields = Mapping[str, str]

WHOLE_NODES = 0  # as memory: all that the job's nodes have, which only the node list tells
LONGEST_FORECAST = 180 * 86400
_ID = re.compile(r"\d+(?:\+\d+|_\d+|_\[(?P<tasks>[^\]\s]*)\]?)?", re.A)


def to_job(fields: Fields) -> Job:
    """A part that cannot be read is unknown, and is named in the job's `problem`."""
    problems = Problems()
    unique_id, shown_id, word = fields["JobID"], fields["JobArrayID"], fields["State"]
    id_parts = _ID.fullmatch(shown_id)
    if not id_parts or not unique_id.isdecimal() or not word.isupper():
        raise ValueError(f"{excerpt(shown_id)} in state {excerpt(word)} is not a job")
    is_requeued = word in states.ENDING and _waits_again(fields)
    state, outcome = states.STATES.get("PENDING" if is_requeued else word, ("unknown", None))
    reason = None if fields["Reason"] == "None" else _shared(fields["Reason"])
    priority = parse_int(fields.get("PriorityLong"))
    if state == "queued" and _is_held(priority, reason):
        state = "held"
    waits, ended = state in WAITING, state in ENDED

    count = 1
    if id_parts["tasks"] is not None:
        count = _count_tasks(shown_id, id_parts["tasks"], problems)
        if waits and states.is_partly_held(reason):
            problems.add(f"squeue merges its held and queued tasks; all {count} count as {state}")

    listed = fields["NodeList"]
    hosts: tuple[str, ...] = ()
    if not waits and listed not in EMPTY:
        hosts = problems.attempt(hostlist.expand, listed) or ()
    tres = problems.attempt(resources.tres, fields["tres-alloc"])
    nodes, cores = _size(fields, tres or Tres(), waits, len(hosts))
    gpus = tres and tres.gpus
    if tres and gpus is None:
        gpus = problems.attempt(_requested_gpus, fields, nodes)

    # A waiting job's start is only a forecast.
    start, end, run_seconds = (None, None, None) if waits else _run_times(fields, ended)
    has_exit = start and outcome not in states.WITHOUT_AN_EXIT
    exit_code, signal = exit_of(fields["exit_code"]) if has_exit else (None, None)
    job = Job(
        id=shown_id,
        state=state,
        name=fields["Name"] or None,
        owner=_shared(fields["UserName"]),
        queue=_shared(fields["Partition"]),
        count=count,
        nodes=nodes,
        cores=cores,
        gpus=gpus,
        memory_bytes=_memory(fields, tres or Tres(), nodes, cores),
        time_limit_seconds=clock.seconds(fields["TimeLimit"]),
        submit_time=clock.instant(fields["SubmitTime"]),
        start_time=start,
        end_time=end,
        hosts=hosts,
        account=_shared(fields["Account"]),
        qos=_shared(fields["QOS"]),
        priority=priority,
        reason=reason,
        reason_class=states.REASONS.classify(reason) if waits else "unstated",
        node_side_id=unique_id if unique_id != shown_id else None,
        outcome=outcome,
        exit_code=exit_code,
        signal=signal,
        run_seconds=run_seconds,
        problem=problems.text(),
        scheduler_state=_shared(word),
        is_ending=word in states.ENDING and not is_requeued,
        can_never_start=state == "queued" and states.can_never_start(reason),
        restarts=parse_int(fields.get("RestartCnt")),
        work_dir=_shared_folder(fields.get("WorkDir", "")),
        error_file=_error_file(fields) if start else None,
        eligible_time=clock.instant(fields.get("EligibleTime", "")),
        held_gpu_type=_gpu_type(fields) if gpus and start and not end else None,
        billing=tres.billing if tres and start else None,
        tasks=flags.tasks(fields, cores),
        dialect=flags.dialect(
            flags.memory_per(fields, tres or Tres(), gpus),
            fields["tres-per-job"],
            fields["tres-per-node"],
        ),
    )
    return _with_outlook(job, fields) if waits else job


def _waits_again(fields: Fields) -> bool:
    """Whether a job that is giving its nodes back has been requeued.

    Slurm still calls it COMPLETING, but its times are then a waiting job's: the start is unknown or
    a forecast, the end is unknown or the limit after that, and no time is used.
    """
    used = clock.seconds(fields.get("TimeUsed", ""))
    if used or fields.get("RestartCnt") == "0":
        return False
    start, end = clock.instant(fields["StartTime"]), clock.instant(fields["EndTime"])
    return not (start and end) or (used == 0 and end > start)


def _is_held(priority: int | None, reason: str | None) -> bool:
    """Slurm holds a job by giving it no priority."""
    return priority == 0 or bool(reason and states.is_hold(reason))


def _count_tasks(shown_id: str, tasks: str, problems: Problems) -> int:
    if tasks.endswith("...") or not shown_id.endswith("]"):
        problems.add("Slurm cut its array range short, so its count is too low")
        tasks = tasks.rpartition(",")[0] or "0"
    return problems.attempt(count_tasks, tasks) or 1


def _run_times(fields: Fields, ended: bool) -> tuple[int | None, int | None, int | None]:
    """The start, the end and the seconds run. A running job's EndTime is only its limit."""
    never_ran = ended and fields["NodeList"] in EMPTY
    start = None if never_ran else clock.instant(fields["StartTime"])
    end = clock.instant(fields["EndTime"]) if ended else None
    run_seconds = clock.seconds(fields.get("TimeUsed", ""))
    if run_seconds is None and start and end:
        run_seconds = max(end - start, 0)
    return start, end, run_seconds


def _with_outlook(job: Job, fields: Fields) -> Job:
    """Adds what is known only of a waiting job."""
    depends_on = _text(fields.get("Dependency", ""))
    has_forecast = job.state == "queued" and job.scheduler_state not in states.ENDING
    estimate = clock.instant(fields["StartTime"]) if has_forecast else None
    planned_hosts = _text(fields.get("SchedNodes", "")) if has_forecast else None
    # Behind jobs without a time limit, Slurm's estimate is a year from now.
    if job.can_never_start or (estimate or 0) > (job.submit_time or 0) + LONGEST_FORECAST:
        estimate, planned_hosts = None, ""
    # Slurm lists the nodes that are out, even if it has planned the job on others.
    has_other_nodes = planned_hosts and "UnavailableNodes" in (job.reason or "")
    reservation = _text(fields.get("Reservation", ""))
    return job._replace(
        depends_on=depends_on and re.sub(r"\(\w+\)", "", depends_on),  # as "(unfulfilled)"
        estimated_start=estimate,
        gpu_type=_gpu_type(fields) if job.gpus else None,
        queue_priorities=(None,) * len(job.queues) if len(set(job.queues)) > 1 else (),
        planned_hosts=planned_hosts,
        reason_class="resources" if has_other_nodes else job.reason_class,
        wanted_features=_text(fields.get("Feature", "")),
        wanted_licences=_text(fields.get("Licenses", "")),
        # A queue of the same name would be taken for the reservation's own.
        reservation=None if reservation == job.queue else reservation,
        is_choosy=bool(_text(fields.get("ReqNodes", "")) or _text(fields.get("Feature", ""))),
    )


def _gpu_type(fields: Fields) -> str | None:
    """From the request. TRES has a type only if the site's accounting tracks it."""
    types: set[str] = set()
    for unit in ("job", "node", "task", "socket"):
        with contextlib.suppress(ValueError):
            types.update(dict(resources.gpus(fields.get(f"tres-per-{unit}", "")).by_type))
    return types.pop() if len(types) == 1 else None


def _error_file(fields: Fields) -> str | None:
    stderr, stdout = fields.get("STDERR", ""), fields.get("STDOUT", "")
    ids = fields["JobArrayID"], fields["JobID"]
    return paths.error_file(stderr, stdout, ids, fields["UserName"], fields["Name"])


def _text(field: str) -> str | None:
    return None if field in EMPTY else field


# Jobs then share one string for each owner or queue, which makes grouping them quicker.
_shared = cached(_text)
# Jobs that are listed together often share it, but it may also differ for each of thousands.
_shared_folder = functools.lru_cache(8)(_text)


def _size(fields: Fields, tres: Tres, waits: bool, hosts: int) -> tuple[int | None, int | None]:
    """Nodes and cores. Of a range such as -N2-4, TRES has the least that the job will take."""
    nodes = tres.nodes or parse_int(fields["NumNodes"].partition("-")[0]) or hosts or None
    cores = tres.cores or parse_int(fields["NumCPUs"].partition("-")[0]) or None
    if waits:
        return nodes, max(cores, nodes) if cores and nodes else cores
    # While a job completes, its list shrinks to the nodes that it still holds.
    if fields["State"] == "COMPLETING" and hosts:
        return hosts, parse_int(fields["NumCPUs"]) or cores
    return nodes, cores


def _requested_gpus(fields: Fields, nodes: int | None) -> int | None:
    """Counts GPUs from the request, since TRES has none without slurmdbd."""
    if granted := resources.gpus(fields.get("JOB_GRES", "")).number:
        return granted
    tasks = parse_int(fields["NumTasks"])
    factors = {"tres-per-job": 1, "tres-per-node": nodes, "tres-per-task": tasks}
    for field in factors:
        if number := resources.gpus(resources.without_repeats(fields[field])).number:
            return product_or_none(number, factors[field])
    return None if resources.gpus(fields.get("tres-per-socket", "")).number else 0


def _memory(fields: Fields, tres: Tres, nodes: int | None, cores: int | None) -> int | None:
    """squeue's MinMemory may be per CPU or per node, so it is used only if it is 0."""
    if tres.memory_bytes:
        return tres.memory_bytes
    if resources.parse_size(fields["MinMemory"]) == 0:
        return WHOLE_NODES
    per_node = product_or_none(resources.parse_size(fields.get("MinMemoryNode", "")), nodes)
    return per_node or product_or_none(resources.parse_size(fields.get("MinMemoryCPU", "")), cores)


def exit_of(text: str) -> tuple[int | None, int | None]:
    """The exit code or the signal, from `3:0`. Before 23.02, squeue has the raw wait status."""
    code, signal = map(parse_int, text.partition(":")[::2])
    if ":" not in text and code is not None:
        code, signal = code >> 8 & 0xFF, code & 0x7F
    if signal and signal > 64:  # Slurm's own marks, such as 125 for out of memory
        return None, None
    return (None, signal) if signal else (code, None)  # a killed job has no exit code
