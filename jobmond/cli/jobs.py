"""`jobmond jobs`: what is running, or has run, in the terminal."""

from __future__ import annotations

import argparse
import itertools
import math
import os
import re
from collections.abc import Sequence
from typing import get_args

from jobmond.analysis.efficiency import with_run_time
from jobmond.analysis.poll import Poll
from jobmond.assembly import Assembly
from jobmond.cli import Parser, job_ids, job_views, one_poll, options, past
from jobmond.cli.ended_jobs import EndedJobs
from jobmond.cli.job_views import Row
from jobmond.errors import ReadError, UsageError, excerpt
from jobmond.model import STATES_IN_ORDER, Job, JobState, Outcome
from jobmond.pipeline import Pipeline
from jobmond.toolkit import hostlist
from jobmond.toolkit.terminal import counted

# `failed` takes in the outcomes that follow it, and `running` the jobs that are ending.
STATES = tuple(dict.fromkeys([*get_args(JobState), *get_args(Outcome), "ending"]))
MOST_LISTED = 200_000
MOST_EARLIER_RUNS = 20
OTHER_WORDS = {"pending": "queued", "pd": "queued", "q": "queued", "r": "running", "h": "held"}


def add_arguments(parser: Parser) -> None:
    parser.description = "Lists jobs, or shows one in detail, also after it has ended."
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
    past.add_period(parser, "list the history's runs,")
    add("--wasteful", action="store_true", help="only jobs with a verdict, the worst first")
    add("--format", choices=("table", "text", "json", "csv"), default="table")


def run(arguments: argparse.Namespace) -> int:
    since, until = past.period(arguments)
    assembly = Assembly(options.chosen(arguments))
    if (since, until) != (None, None):
        return _from_history(assembly, arguments, since, until)
    polls = _polls(assembly, arguments)
    listed = [poll for poll in polls if poll.jobs is not None]
    if polls and not listed and not any(poll.error for poll in polls):
        raise ReadError("the input lists nodes, not jobs; --dry-run shows those")
    rows = [Row(poll, with_run_time(job, poll.as_of)) for poll in listed for job in poll.jobs or ()]
    if arguments.id:
        rows = _with_ids(assembly, arguments.id, rows, polls)
        if not listed:  # the history has answered in the scheduler's place
            assembly.warnings += [poll.failure for poll in polls if poll.failure]
            polls = []
    elif not listed:
        return one_poll.conclude(assembly, polls)
    chosen = sorted(_filtered(rows, arguments), key=_order)
    if len({(row.poll.backend, row.job.id) for row in chosen}) == 1:  # the runs of one id
        chosen.sort(key=lambda row: -(row.job.end_time or math.inf))
    lacks_usage = any(poll.lacks_usage for poll in polls)
    running = [row.job for row in rows if row.job.state == "running" and row.job.hosts]
    measured = sum(job.cpu_seconds is not None for job in running)
    is_unknown = arguments.wasteful and lacks_usage and not chosen  # whether any job is wasteful
    if not is_unknown or arguments.format in ("json", "csv"):
        print(_view(arguments, chosen, polls, len(rows), (measured, len(running), "running job")))
    return one_poll.conclude(assembly, polls) or int(lacks_usage)


def _polls(assembly: Assembly, arguments: argparse.Namespace) -> list[Poll]:
    route = assembly.route(required=False)
    try:
        sources = assembly.sources()
    except UsageError:
        if arguments.id and assembly.options.live and os.path.isfile(assembly.history_path):
            return []  # a copy of the history, on a host without the scheduler
        raise
    # A plain list must work, without a warning, where no gmond runs.
    pipelines = assembly.for_listing(sources, route, gmond_expected=arguments.wasteful)
    return one_poll.for_each(pipelines, Pipeline.poll)


def _with_ids(
    assembly: Assembly, ids: str, rows: Sequence[Row], polls: Sequence[Poll]
) -> list[Row]:
    ended = EndedJobs(assembly)
    named = {
        (row.poll.backend, row.job.id, row.job.start_time): row
        for one in job_ids.split(ids)
        for row in ended.with_id(one, rows, polls)
    }
    if not named:
        one_poll.conclude(assembly, polls)
        advice = ["each file needs its own --input"] if os.path.isfile(ids) else ended.hindrances
        where = "" if ended.hindrances or assembly.options.inputs else ", or in the history"
        raise ReadError("; ".join([f"no job {excerpt(ids)} is listed{where}", *advice[:1]]))
    return list(named.values())


def _from_history(
    assembly: Assembly, arguments: argparse.Namespace, since: int | None, until: int | None
) -> int:
    chosen: list[Row] = []
    total = measured = 0
    rows = EndedJobs(assembly).in_period(since, until, sorted(_names(arguments.user)))
    while some := list(itertools.islice(rows, 1000)):
        total += len(some)
        measured += sum(bool(row.job.measured_seconds) for row in some)
        for one in job_ids.split(arguments.id) if arguments.id else ():
            chosen += _filtered(job_ids.named(some, one) or job_ids.parts_of(some, one), arguments)
        chosen += [] if arguments.id else _filtered(some, arguments)
        if len(chosen) > MOST_LISTED:
            raise UsageError(
                f"over {MOST_LISTED:,} runs match; shorten the period, or add a filter"
            )
    chosen.sort(key=lambda row: row.job.end_time or math.inf)
    print(_view(arguments, chosen, [], total, (measured, total, "run")))
    return one_poll.conclude(assembly, [])


def _view(
    arguments: argparse.Namespace,
    chosen: list[Row],
    polls: Sequence[Poll],
    total: int,
    coverage: tuple[int, int, str],
) -> str:
    if arguments.wasteful:
        chosen.sort(key=lambda row: -(row.job.wasted_core_hours or 0))
    if arguments.format == "json":
        return job_views.as_json(chosen, polls)
    if arguments.format == "csv":
        return job_views.as_csv(chosen).removesuffix("\n")
    is_period = past.period(arguments) != (None, None)
    is_one_id = len({(row.poll.backend, row.job.id) for row in chosen}) == 1
    if arguments.id and is_one_id and not is_period:
        earlier = chosen[1 : 1 + MOST_EARLIER_RUNS]
        others = f"\n\nEarlier runs with this id:\n{job_views.as_table(earlier, with_ends=True)}"
        return job_views.in_detail(chosen[0]) + (others if earlier else "")
    if arguments.wasteful:
        return job_views.waste_table(chosen, *coverage)
    if chosen:
        return job_views.as_table(chosen, with_ends=is_period)
    return f"None of {counted(total, 'job')} matches." if total else "No jobs."


def _states(text: str) -> list[str]:
    states = [OTHER_WORDS.get(word, word) for word in text.lower().split(",")]
    if not set(states) <= set(STATES):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(STATES)}")
    return states


def _names(lists: Sequence[str] | None) -> set[str]:
    return {name for listed in lists or () for name in listed.split(",")}


def _filtered(rows: Sequence[Row], arguments: argparse.Namespace) -> list[Row]:
    users, queues = _names(arguments.user), _names(arguments.queue)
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


def _order(row: Row) -> tuple[int, str, list[str]]:
    digits = [part.zfill(20) for part in re.split(r"(\d+)", row.job.id)]
    state = STATES_IN_ORDER.index(row.job.state if row.job.state in STATES_IN_ORDER else "unknown")
    return state, row.poll.backend, digits
