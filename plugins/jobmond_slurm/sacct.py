"""From `sacct -P`, with any columns that suffice, to runs."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Iterator, Sequence

from jobmond.backend import BadLine
from jobmond.errors import ReadError, excerpt
from jobmond.model import FAILED_NODE, HOLDING, WAITING, JobState, Outcome, Run
from jobmond.toolkit.cache import cached
from jobmond.toolkit.numbers import believable_cpu, parse_int, product_or_none
from jobmond.toolkit.ranges import count_tasks
from jobmond.toolkit.runs import covers_every_node
from jobmond_slurm import clock, flags, paths, resources, sacct_steps, sacct_table, states
from jobmond_slurm.jobs import exit_of
from jobmond_slurm.sacct_steps import Steps
from jobmond_slurm.sacct_table import Rows

Fields = Sequence[str]  # a job's value for each of _COLUMNS

# Each entry lists alternatives: the first column that a table has is used.
_ID, _CORES = ("jobid", "jobidraw"), ("alloccpus", "ncpus")
_ELAPSED, _CORE_TIME = ("elapsedraw", "elapsed"), ("cputimeraw", "cputime")
_COLUMNS = (
    _ID, ("jobidraw",), ("state",), ("exitcode",), ("submit",), ("start",), ("end",), _ELAPSED,
    ("user", "uid"), ("account",), ("partition",), ("qos",), ("jobname",), ("nodelist",),
    ("totalcpu",), _CORE_TIME, ("restarts",), ("workdir",), ("stderr",), ("stdout",), ("reason",),
    ("usercpu",), ("systemcpu",), ("eligible",), ("failednode",),
    ("timelimitraw", "timelimit"), _CORES, ("nnodes", "allocnodes"), ("alloctres",), ("reqtres",),
    ("reqmem",),
)  # fmt: skip
_JOB_ID = re.compile(r"[0-9]{1,18}(?:[+_][0-9]{1,18}|_\[(?P<tasks>[^\]\s]*)\]?)?")
_MEMORY_PER = {"c": "cpu", "n": "node"}  # by the end of ReqMem, which says so only before 21.08
_WHY_A_DOT = "did a spreadsheet add .0?"
HOW_TO_SAVE = (
    "sacct -a -D -P -S DATE -o JobID,JobIDRaw,User,Account,Partition,State,ExitCode,Submit,"
    "Eligible,Start,End,Elapsed,Timelimit,AllocTRES,TotalCPU,TRESUsageInTot,NodeList,Cluster,JobName"
)


def recognise(start: str) -> bool:
    return any(map(sacct_table.layout_of, start.split("\n", 50)[:50]))


def runs(lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
    return (run for _, run in records(lines, bad_line))


def records(lines: Iterable[str], bad_line: BadLine) -> Iterator[tuple[str | None, Run]]:
    """Each run, with the name of its cluster."""
    layout, rows = sacct_table.split(lines, bad_line)
    _demand_enough(layout.names)
    has_end = "end" in layout.names
    for number, job, steps in _jobs_with_steps(layout.names, rows, bad_line):
        try:
            if job[2] != "REVOKED":  # the state; another cluster of the federation ran it
                yield job[-1].strip() or None, _to_run(job[:-1], steps, has_end)
        except ValueError as error:
            bad_line(number, error)


def _jobs_with_steps(
    names: Sequence[str], rows: Rows, bad_line: BadLine
) -> Iterator[tuple[int, Fields, Steps]]:
    """Each job's line, its _COLUMNS and cluster, and its steps, which the next job overwrites."""
    id_place = _place(names, _ID)
    only_of_jobs = _place(names, ("user", "partition"))  # a step has neither
    pick = operator.itemgetter(*(_place(names, choices) for choices in (*_COLUMNS, ["cluster"])))
    steps = Steps([_place(names, [name]) for name in sacct_steps.COLUMNS])
    job_line, job, step = 0, None, ""
    for number, row in rows:
        row.append("")  # in place of each column that the table lacks
        job_id, dot, step = row[id_place].partition(".")
        if not dot or not step.strip("."):  # a range that was cut short ends in dots
            if job:
                yield job_line, job, steps
            job_line, job = number, pick(row)
            steps.clear()
        elif job and job_id == job[0]:
            steps.add(step, row)
        elif step.isdecimal() and row[only_of_jobs]:
            bad_line(number, f"the job {excerpt(row[id_place])} has a step's id; {_WHY_A_DOT}")
    if job:
        yield job_line, job, steps
    elif step:
        raise ReadError(f"each of its ids has a dot, as a step's has; {_WHY_A_DOT}")


def _place(names: Sequence[str], choices: Sequence[str]) -> int:
    return next((names.index(name) for name in choices if name in names), len(names))


def _demand_enough(names: Sequence[str]) -> None:
    has_elapsed = any(name in names for name in _ELAPSED)
    tell_the_cores = (*_CORES, "alloctres", *(_CORE_TIME if has_elapsed else ()))
    lacks = []
    if sum(["start" in names, "end" in names, has_elapsed]) < 2:
        lacks.append("two of Start, End and Elapsed")
    if not any(name in names for name in tell_the_cores):
        lacks.append("one of AllocCPUS, NCPUS and AllocTRES")
    if lacks:
        raise ReadError(f"sacct's output needs {', and '.join(lacks)}; save this: {HOW_TO_SAVE}")


def _to_run(fields: Fields, steps: Steps, has_end: bool) -> Run:
    (
        job_id, raw_id, word, exit_text, submit, start_text, end_text, elapsed,
        owner, account, queue, qos, name, hosts, total_cpu, core_time, restarts, work_dir,
        stderr, stdout, reason, user_cpu, system_cpu, eligible, failed_node, limit,
    ) = fields[:26]  # fmt: skip
    job_id = job_id.strip()
    count = 1 if job_id.isdecimal() else _count(job_id)
    state, outcome, code, signal = _ending(word, exit_text)
    cores, nodes, gpus, memory, billing = _request(*fields[26:])
    start, end, seconds = _times(start_text, end_text, elapsed, has_end)
    if state in HOLDING or state in WAITING:
        end = None
    elif not end:
        state, outcome = "running" if start else "queued", None
    if not start or hosts == "None assigned" or state in WAITING:
        start, seconds, code, signal, hosts = None, None, None, None, ""
    if not cores and seconds and core_time:
        cores = (parse_int(core_time) or clock.uncached_seconds(core_time) or 0) // seconds or None

    # Without steps, as with -X, or without a sampler, TotalCPU is 0 for every job.
    cpu = max(_cpu_seconds(total_cpu, user_cpu, system_cpu), steps.cpu_seconds) or None
    lasted = seconds or (end - start if start and end else None)
    cpu, measured = believable_cpu(cpu, lasted, cores), None
    if cpu:
        measured = lasted
        is_batch_only = steps.has_batch and not steps.has_srun
        if measured and is_batch_only and not covers_every_node(cpu, measured, cores, nodes or 1):
            measured = None
    peak, own_peak = steps.peak_memory_bytes or None, None
    # OverMemoryKill leaves no mark but a killed step, and a peak that is the figure it went by.
    if word == "FAILED" and steps.was_killed and peak and memory and peak > memory:
        outcome, own_peak = "out_of_memory", peak
    elif word == "FAILED" and steps.ran_out_of_memory:
        outcome = "out_of_memory"
    submitted = clock.instant(submit)
    if start or reason == "None":  # of a job that started, it is only why it once waited
        reason = ""
    if outcome == "node_failure" and failed_node.strip():
        reason = FAILED_NODE + failed_node.strip()
    error_file = None
    if start and (stderr or stdout):
        error_file = paths.error_file(stderr, stdout, (job_id, raw_id or job_id), owner, name)
    return Run(
        job_id, state, outcome, code, signal, word or None,
        submitted, start, end, seconds,
        owner or None, account or None, queue or None, cores, gpus,
        cpu, measured, peak, memory, nodes, _time_limit(limit), count,
        parse_int(restarts), raw_id if raw_id and raw_id != job_id else None,
        name or None, qos or None, hosts or None, work_dir or None, error_file,
        flags.dialect(_MEMORY_PER.get(fields[-1][-1:])),
        reason=reason or None, peak_own_memory_bytes=own_peak,
        eligible_time=submitted if eligible == submit else clock.instant(eligible),
        billing=billing if start else None,
    )  # fmt: skip


def _cpu_seconds(total: str, user: str, system: str) -> float:
    """TotalCPU is the sum of the other two. One of those alone would make a job look idle."""
    if total:
        return clock.cpu_seconds(total) or 0
    in_user, in_system = clock.cpu_seconds(user), clock.cpu_seconds(system)
    return 0 if in_user is None or in_system is None else in_user + in_system


def _times(start_text: str, end_text: str, elapsed: str, has_end: bool) -> tuple[int | None, ...]:
    """The start, the end and the seconds run. A missing start or end is worked out."""
    start, end = clock.demand_instant(start_text), clock.demand_instant(end_text)
    if not elapsed:
        return start, end, None
    seconds = parse_int(elapsed) or clock.uncached_seconds(elapsed) or 0
    if seconds == 0 and elapsed.strip("0:"):
        raise ValueError(f"{excerpt(elapsed)} is no duration")
    if start and not has_end:
        end = start + seconds
    elif end and not start_text:
        start = end - seconds
    return start, end, seconds


def _count(job_id: str) -> int:
    parts = _JOB_ID.fullmatch(job_id)
    if not parts:
        raise ValueError(f"{excerpt(job_id)} is no job id")
    tasks = parts["tasks"]
    if tasks and not (job_id.endswith("]") and tasks[-1].isdecimal()):  # it was cut short
        tasks = tasks.rpartition(",")[0]
    return count_tasks(tasks) if tasks else 1


@cached
def _ending(word: str, exit_text: str) -> tuple[JobState, Outcome | None, int | None, int | None]:
    state, outcome = states.of_a_run(word.strip().partition(" ")[0].upper())
    code, signal = (None, None) if outcome in states.WITHOUT_AN_EXIT else exit_of(exit_text)
    return state, outcome, code, signal


@cached
def _time_limit(text: str) -> int | None:
    return product_or_none(parse_int(text), 60) or clock.seconds(text)


@cached
def _request(
    cores_text: str, nodes_text: str, allocated: str, asked: str, memory_text: str
) -> tuple[int | None, ...]:
    """The cores, nodes, GPUs, memory and billing units. With the limit, few would be alike."""
    try:
        tres = resources.tres(allocated or asked)
    except ValueError:
        tres = resources.Tres()
    # Of a job that ran, only the allocation tells the cores: it may be more than was asked for.
    cores = (allocated and tres.cores) or resources.parse_count(cores_text) or tres.cores
    nodes = (allocated and tres.nodes) or resources.parse_count(nodes_text) or tres.nodes
    gpus = tres.gpus or (0 if tres.cores else None)
    memory = tres.memory_bytes or _memory(memory_text, cores, nodes)
    return cores, nodes, gpus, memory, tres.billing if allocated else None


def _memory(text: str, cores: int | None, nodes: int | None) -> int | None:
    """Before 21.08, ReqMem ends in c if it is for each core, and in n if for each node."""
    size = resources.parse_size(text.rstrip("cn"))
    if not size or size >> 51:  # Slurm's own flag for "per core" has leaked into the number
        return None
    return product_or_none(size, {"c": cores, "n": nodes}.get(text[-1], 1))
