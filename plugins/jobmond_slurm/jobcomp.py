"""The file that JobCompType=jobcomp/filetxt writes: a line for each run, and no usage."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from jobmond.backend import BadLine
from jobmond.errors import excerpt
from jobmond.model import Run
from jobmond.toolkit.numbers import parse_int, product_or_none
from jobmond_slurm import clock, resources, states
from jobmond_slurm.jobs import exit_of

_START = re.compile(r"^ *JobId=\d+ UserId=\S+ GroupId=.* Name=", re.M)
# Nothing is escaped, so each field of free text ends only where all the keys after it fit.
_HEAD = re.compile(
    r" *JobId=(\d{1,18}) UserId=([^(]*)\(\d+\) GroupId=[^(]*\(\d+\) Name=(.*?) JobState=(\w+)"
    r" Partition=(\S*) TimeLimit=(\S*) StartTime=(\S*) EndTime=(\S*) NodeList=(\S*)"
    r" NodeCnt=(\d+) ProcCnt=(\d+)(?: WorkDir=(.*))?",
    re.S,
)
_TAIL = re.compile(
    r"\S* (?:Tres|Gres)=(\S*) Account=(.*?) QOS=(\S*) WcKey=.*? SubmitTime=(\S*) EligibleTime=(\S*)"
    r"(?: ArrayJobId=(\d+) ArrayTaskId=(\d+))?(?: HetJobId=(\d+) HetJobOffset=(\d+))?"
    r"(?: DerivedExitCode=\S* ExitCode=(\S*))?\s*"
)
_CLUSTER = re.compile(r" Cluster=(\S+) SubmitTime=\S* EligibleTime=")
_NO_TAIL = ("",) * _TAIL.groups
MAX_NAME = 1024  # Slurm's own limit


def recognise(start: str) -> bool:
    first = re.search(r"^ *JobId=", start, re.M)
    return bool(first and _START.match(start, first.start()))


def records(lines: Iterable[str], bad_line: BadLine) -> Iterator[tuple[str | None, Run]]:
    """Each run, with the name of its cluster."""
    begun, begun_at = "", 0  # a record that a newline in the job's name has interrupted
    for number, line in enumerate(lines, 1):
        if begun and (_START.match(line) or len(begun) > 2 * MAX_NAME):
            bad_line(begun_at, "it is cut off")
        elif begun:
            line, number = f"{begun}\n{line}", begun_at
        begun = ""
        if " JobState=" not in line and _START.match(line):
            begun, begun_at = line, number
        elif line.strip():
            try:
                yield _cluster(line), _to_run(line)
            except ValueError as error:
                bad_line(number, error)
    if begun:
        bad_line(begun_at, "it is cut off")


def _cluster(line: str) -> str | None:
    """Slurm writes "unknown" for a job without an association."""
    named = _CLUSTER.search(line, max(line.rfind(" Cluster="), 0))
    return named[1] if named and named[1] != "unknown" else None


def _to_run(line: str) -> Run:
    head = _HEAD.match(line)
    if not head:
        raise ValueError(f"{excerpt(line)} is no record of a job")
    raw_id, owner, name, word, queue, minutes, start_text, end_text, hosts = head.groups()[:9]
    nodes, cores = parse_int(head[10]), parse_int(head[11])
    work_dir, has_tail, rest = (head[12] or "").rpartition(" ReservationName=")
    if not has_tail:  # before 17.02, a record ends with the working folder
        work_dir, tail_fields = rest.strip(), _NO_TAIL
    elif tail := _TAIL.fullmatch(rest):
        tail_fields = tail.groups("")
    else:
        raise ValueError("it is cut off")
    sizes, account, qos, submit, eligible, array, task, leader, offset, exit_text = tail_fields
    tres = resources.tres(sizes) if "=" in sizes else resources.Tres()
    gpus = tres.gpus
    if has_tail and gpus is None:
        gpus = 0 if tres.cores else (resources.gpus(sizes).number * (nodes or 1))
    has_run = hosts not in resources.EMPTY
    # The record of a requeued run already shows its job waiting again.
    state, outcome = states.of_a_run("REQUEUED" if word == "PENDING" else word)
    has_exit = has_run and outcome not in states.WITHOUT_AN_EXIT
    code, signal = exit_of(exit_text) if has_exit else (None, None)
    job_id = f"{leader}+{offset}" if leader else raw_id
    if array:
        job_id = f"{array}_{task}"
    end = clock.demand_instant(end_text)
    if not end:
        raise ValueError("it has no EndTime")
    return Run(
        job_id,
        state if outcome else "unknown",
        outcome,
        code,
        signal,
        word,
        clock.instant(submit),
        clock.demand_instant(start_text) if has_run else None,
        end,
        owner=owner or None,
        account=account or None,
        queue=queue or None,
        cores=cores or tres.cores,
        gpus=gpus,
        memory_bytes=tres.memory_bytes,
        nodes=nodes or tres.nodes,
        time_limit_seconds=product_or_none(parse_int(minutes), 60),
        node_side_id=raw_id if raw_id != job_id else None,
        name=name or None,
        qos=qos or None,
        hosts=hosts if has_run else None,
        work_dir=work_dir or None,
        eligible_time=clock.instant(eligible),
        billing=tres.billing if has_run else None,
    )
