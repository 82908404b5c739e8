"""`jobmond jobs`: what is running, in the terminal."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
from collections.abc import Sequence
from typing import get_args

from jobmond.analysis.efficiency import with_run_time
from jobmond.assembly import Assembly
from jobmond.cli import Parser, job_views, one_poll, options
from jobmond.cli.job_views import Row
from jobmond.errors import ReadError, UsageError, excerpt
from jobmond.model import STATES_IN_ORDER, Job, JobState, Outcome
from jobmond.outputs.ganglia.records.ids import wire_id
from jobmond.pipeline import Pipeline
from jobmond.toolkit import hostlist, ranges
from jobmond.toolkit.terminal import counted

# `failed` takes in the outcomes that follow it, and `running` the jobs that are ending.
STATES = tuple(dict.fromkeys([*get_args(JobState), *get_args(Outcome), "ending"]))
OTHER_WORDS = {"pending": "queued", "pd": "queued", "q": "queued", "r": "running", "h": "held"}


def add_arguments(parser: Parser) -> None:
    parser.description = "Lists jobs, or shows one in detail."
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="show this job, or the tasks of this array")
    options.add_shared(parser)
    for flag, what in (
        ("--user", "of this owner"),
        ("--queue", "in this queue"),
        ("--host", "on this node"),
    ):
        add(flag, action="append", metavar="NAME", help=f"only jobs {what}; repeatable")
    add(
        "--state",
        action="extend",
        type=_states,
        help=f"only jobs in this state: {', '.join(STATES)}; repeatable",
    )
    add("--wasteful", action="store_true", help="only jobs with a verdict, the worst first")
    add("--format", choices=("table", "text", "json", "csv"), default="table")


def run(arguments: argparse.Namespace) -> int:
    assembly = Assembly(options.chosen(arguments))
    route = assembly.route(required=False)
    # A plain list must work, without a warning, where no gmond runs.
    pipelines = assembly.for_listing(assembly.sources(), route, gmond_expected=arguments.wasteful)
    polls = one_poll.for_each(pipelines, Pipeline.poll)
    listed = [poll for poll in polls if poll.jobs is not None]
    if not listed:
        if not any(poll.error for poll in polls):
            raise ReadError("the input lists nodes, not jobs; --dry-run shows those")
        return one_poll.conclude(assembly, polls)
    rows = [Row(poll, with_run_time(job, poll.as_of)) for poll in listed for job in poll.jobs or ()]
    if arguments.id:
        named = {
            (row.poll.backend, row.job.id): row
            for one in re.split(r",(?![^\[]*\])", arguments.id)
            for row in _with_id(rows, one)
        }
        if not named:
            one_poll.conclude(assembly, polls)
            advice = "; each file needs its own --input" if os.path.isfile(arguments.id) else ""
            raise ReadError(f"no job {excerpt(arguments.id)} is listed{advice}")
        rows = list(named.values())
    chosen = sorted(_filtered(rows, arguments), key=_order)
    if arguments.wasteful:
        chosen.sort(key=lambda row: -(row.job.wasted_core_hours or 0))
    lacks_usage = any(poll.lacks_usage for poll in polls)

    if arguments.format == "json":
        print(job_views.as_json(chosen, polls))
    elif arguments.format == "csv":
        print(job_views.as_csv(chosen), end="")
    elif arguments.id and len(chosen) == 1:
        print(job_views.in_detail(chosen[0]))
    elif arguments.wasteful:
        if chosen or not lacks_usage:  # or else nobody knows that no job is wasteful
            print(job_views.waste_table(chosen, rows))
    elif chosen:
        print(job_views.as_table(chosen))
    else:
        print(f"None of {counted(len(rows), 'job')} matches." if rows else "No jobs.")
    return one_poll.conclude(assembly, polls) or int(lacks_usage)


def _states(text: str) -> list[str]:
    states = [OTHER_WORDS.get(word, word) for word in text.lower().split(",")]
    if not set(states) <= set(STATES):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(STATES)}")
    return states


def _filtered(rows: Sequence[Row], arguments: argparse.Namespace) -> list[Row]:
    def names(lists: Sequence[str] | None) -> set[str]:
        return {name for listed in lists or () for name in listed.split(",")}

    users, queues = names(arguments.user), names(arguments.queue)
    try:
        hosts = {host for listed in arguments.host or () for host in hostlist.expand(listed)}
    except ValueError as error:
        raise UsageError(f"--host: {error}") from None
    return [
        row
        for row in rows
        if (not users or row.job.owner in users)
        and (not queues or queues.intersection(row.job.queues))
        and (not arguments.state or _words_for(row.job) & set(arguments.state))
        and (not hosts or any({one, one.partition(".")[0]} & hosts for one in row.job.hosts))
        and (not arguments.wasteful or row.verdict)
    ]


def _words_for(job: Job) -> set[str | None]:
    return {job.state, job.outcome, "ending" if job.is_ending else None}


def _with_id(rows: Sequence[Row], asked: str) -> list[Row]:
    """By any of a job's ids, with or without the server; failing that, an array's parts."""
    names = {asked, re.sub(r"^(\d+(?:\[\d*\])?)\..*", r"\1", asked)}
    exact = [row for row in rows if names & {row.job.id, wire_id(row.job)}]
    return exact or [
        row
        for row in rows
        if names & {re.split(r"[_\[+]", row.job.id)[0], row.job.node_side_id}
        or _stands_for(row.job, asked)
    ]


def _stands_for(job: Job, asked: str) -> bool:
    """Whether the job is a range, such as `7_[3-20]`, that holds a task such as `7_5`."""
    array, _, task = asked.partition("_")
    with contextlib.suppress(ValueError):
        if job.id.startswith(f"{array}_["):
            return any(int(task) in span for span in ranges.tasks(job.id[len(array) + 2 : -1]))
    return False


def _order(row: Row) -> tuple[int, str, list[str]]:
    digits = [part.zfill(20) for part in re.split(r"(\d+)", row.job.id)]
    state = STATES_IN_ORDER.index(row.job.state if row.job.state in STATES_IN_ORDER else "unknown")
    return state, row.poll.backend, digits
