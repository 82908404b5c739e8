"""`jobmond jobs`: what is running, or has run, in the terminal."""

from __future__ import annotations

import argparse
import itertools
import math
import os
import pwd
from collections.abc import Sequence
from typing import get_args

from jobmond.analysis import outlook
from jobmond.analysis.efficiency import with_run_time
from jobmond.analysis.poll import Poll
from jobmond.analysis.verdicts import Judge
from jobmond.cli import (
    Parser,
    cluster_poll,
    common,
    job_detail,
    job_files,
    job_ids,
    job_table,
    one_poll,
    options,
    past,
)
from jobmond.cli.assembly import Assembly
from jobmond.cli.ended_jobs import EndedJobs
from jobmond.cli.job_rows import Row
from jobmond.errors import JobmondError, ReadError, UsageError, excerpt
from jobmond.model import STATES_IN_ORDER, WAITING, Job, JobState, Outcome
from jobmond.pipeline import Pipeline
from jobmond.toolkit import hostlist
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, warn

# `failed` takes in the outcomes that follow it, and `running` the jobs that are ending.
STATES = tuple(dict.fromkeys([*get_args(JobState), *get_args(Outcome), "ending"]))
MOST_LISTED = 200_000
MOST_EARLIER_RUNS = 20
MOST_OUTLOOKS = 50  # each takes a pass over all jobs
OTHER_WORDS = {"pending": "queued", "pd": "queued", "q": "queued", "r": "running", "h": "held"}


def add_arguments(parser: Parser) -> None:
    parser.description = "Lists jobs, or shows one in detail, also after it has ended."
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="show these jobs, or the tasks of these arrays")
    options.add_shared(parser, ganglia=True)
    for flags, what in (
        (("-u", "--user"), "of this owner"),
        (("--account",), "of this account"),
        (("--queue",), "in this queue"),
        (("--host",), "on this node"),
    ):
        add(*flags, action="append", metavar="NAME", help=f"only jobs {what}; repeatable")
    add("--me", action="store_true", help="only your own jobs")
    add(
        "--state",
        action="extend",
        type=options.words_among(STATES, OTHER_WORDS),
        help=f"only jobs in this state: {', '.join(STATES)}; repeatable",
    )
    past.add_period(parser, "list the history's runs,")
    add("--wasteful", action="store_true", help="only jobs with a verdict, the worst first")
    columns = options.words_among(list(job_table.COLUMNS), job_table.ALIASES)
    add(
        "--columns", metavar="A,B", type=columns, help=f"show these: {', '.join(job_table.COLUMNS)}"
    )
    add(
        "--sort",
        metavar="A,B",
        type=columns,
        default=[],
        help="by these columns; sizes from the largest",
    )
    add("-r", "--reverse", action="store_true", help="in the opposite order")
    add("--all", action="store_true", help="a line for each running task of an array")
    add("--format", choices=("table", "text", "json", "csv"), default="table")


def run(arguments: argparse.Namespace) -> int:
    if arguments.columns and arguments.format in ("json", "csv"):
        raise UsageError("--columns is for the table; JSON and CSV always have the same ones")
    arguments.ids = [one for text in arguments.ids for one in job_ids.split(text)]
    arguments.user = [*(arguments.user or ()), *([_own_name()] if arguments.me else [])]
    since, until = past.period(arguments)
    assembly = Assembly(options.chosen(arguments))
    if (since, until) != (None, None):
        return _from_history(assembly, arguments, since, until)
    polls = _polls(assembly, arguments)
    listed = [poll for poll in polls if poll.jobs is not None]
    if polls and not listed and not any(poll.error for poll in polls):
        raise ReadError("the input lists nodes, not jobs; jobmond nodes shows those")
    rows = [Row(poll, with_run_time(job, poll.as_of)) for poll in listed for job in poll.jobs or ()]
    is_anonymous = arguments.from_ganglia and rows and not any(row.job.owner for row in rows)
    if is_anonymous and (arguments.user or arguments.account):
        raise ReadError("the head node keeps owners and accounts out of Ganglia; give the job's id")
    if arguments.ids:
        rows = _with_ids(assembly, arguments.ids, rows, polls)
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
        _print(
            assembly,
            arguments,
            chosen,
            polls,
            len(rows),
            job_table.coverage(measured, len(running), "running job"),
        )
    return one_poll.conclude(assembly, polls) or int(lacks_usage)


def _own_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        raise UsageError("this account has no name; give --user in place of --me") from None


def _polls(assembly: Assembly, arguments: argparse.Namespace) -> list[Poll]:
    try:
        if assembly.options.from_ganglia:
            pipelines = assembly.from_ganglia()
        else:
            # A plain list must work, without a warning, where no gmond runs.
            route = assembly.route(required=False)
            pipelines = assembly.for_listing(assembly.sources(), route, arguments.wasteful)
    except JobmondError as error:
        if arguments.ids and assembly.options.live and os.path.isfile(assembly.history_path):
            assembly.warnings += [str(error)] * isinstance(error, ReadError)
            return []  # a copy of the history, on a host without the scheduler
        raise
    return one_poll.for_each(pipelines, Pipeline.poll)


def _with_ids(
    assembly: Assembly, ids: Sequence[str], rows: Sequence[Row], polls: Sequence[Poll]
) -> list[Row]:
    ended = EndedJobs(assembly)
    found = {one: ended.with_id(one, rows, polls) for one in ids}
    for asked in [one for one in found if not found[one]]:
        advice = ["each file needs its own --input"] if os.path.isfile(asked) else ended.hindrances
        where = "" if ended.hindrances or assembly.options.inputs else ", or in the history"
        if omitted := sum(poll.omitted for poll in polls):
            advice = [f"the cap on Ganglia's records left out {counted(omitted, 'job')}"]
        message = "; ".join([f"no job {excerpt(asked)} is listed{where}", *advice[:1]])
        if not any(found.values()):
            one_poll.conclude(assembly, polls)
            raise ReadError(message)
        assembly.warnings.append(message)
    named = {
        (row.poll.backend, row.job.id, row.job.start_time): row
        for some in found.values()
        for row in some
    }
    return [
        _with_outlook(assembly, row) if row.job.state in WAITING and place < MOST_OUTLOOKS else row
        for place, row in enumerate(named.values())
    ]


def _with_outlook(assembly: Assembly, row: Row) -> Row:
    poll, backend = row.poll, assembly.backends.get_or_blank(row.poll.backend)
    return row._replace(outlook=outlook.of(row.job, poll.jobs or (), not poll.omitted, backend))


def _from_history(
    assembly: Assembly, arguments: argparse.Namespace, since: int | None, until: int | None
) -> int:
    chosen: list[Row] = []
    total = measured = 0
    rows = EndedJobs(assembly).in_period(since, until, sorted(options.names(arguments.user)))
    while some := list(itertools.islice(rows, 1000)):
        total += len(some)
        measured += sum(bool(row.job.measured_seconds) for row in some)
        for one in arguments.ids:
            chosen += _filtered(job_ids.named(some, one) or job_ids.parts_of(some, one), arguments)
        chosen += [] if arguments.ids else _filtered(some, arguments)
        if len(chosen) > MOST_LISTED:
            raise UsageError(
                f"over {MOST_LISTED:,} runs match; shorten the period, or add a filter"
            )
    chosen.sort(key=lambda row: row.job.end_time or math.inf)
    _print(assembly, arguments, chosen, [], total, job_table.coverage(measured, total, "run"))
    return one_poll.conclude(assembly, [])


def _print(
    assembly: Assembly,
    arguments: argparse.Namespace,
    chosen: list[Row],
    polls: Sequence[Poll],
    total: int,
    coverage: str,
) -> None:
    if arguments.wasteful:
        judge = Judge(assembly.config)
        chosen.sort(key=lambda row: -judge.cost(row.job))
    job_table.sort(chosen, arguments.sort, arguments.reverse)
    if arguments.format == "json":
        print(job_files.as_json(chosen, polls))
    elif arguments.format == "csv":
        print(job_files.as_csv(chosen), end="")
        for note in cluster_poll.notes_on_age(polls):
            warn(note)
    else:
        screen = Screen.of_stdout()
        cluster_poll.show(screen, _as_text(arguments, chosen, screen, total, coverage), polls)


def _as_text(
    arguments: argparse.Namespace, chosen: list[Row], screen: Screen, total: int, coverage: str
) -> str:
    is_period = past.period(arguments) != (None, None)
    is_one_id = len({(row.poll.backend, row.job.id) for row in chosen}) == 1
    if arguments.ids and is_one_id and not (is_period or arguments.columns):
        earlier = chosen[1 : 1 + MOST_EARLIER_RUNS]
        others = "\n\nEarlier runs with this id:\n"
        others += job_table.columns(earlier, job_table.OF_THE_PAST, screen)
        return job_detail.in_detail(chosen[0], screen) + (others if earlier else "")
    if not chosen:
        none = f"None of {counted(total, 'job')} matches." if total else "No jobs."
        return screen.prose(f"No job has a verdict. {coverage}" if arguments.wasteful else none)
    usual = (
        job_table.OF_WASTE
        if arguments.wasteful
        else job_table.OF_THE_PAST
        if is_period
        else job_table.USUAL
    )
    rows = chosen if arguments.all or arguments.ids or is_period else job_table.folded(chosen)
    if len(rows) < len(chosen) and arguments.sort:
        job_table.sort(rows, arguments.sort, arguments.reverse)
    table = job_table.columns(rows, arguments.columns or usual, screen, bool(arguments.columns))
    return (
        f"{table}\n\n{screen.prose(coverage if arguments.wasteful else job_table.by_state(chosen))}"
    )


def _filtered(rows: Sequence[Row], arguments: argparse.Namespace) -> list[Row]:
    users, accounts, queues = map(
        options.names, (arguments.user, arguments.account, arguments.queue)
    )
    hosts = common.hosts(arguments.host)
    return [
        row
        for row in rows
        if (not users or row.job.owner in users)
        and (not accounts or row.job.account in accounts)
        and (not queues or queues.intersection(row.job.queues))
        and (not arguments.state or _words_for(row.job) & set(arguments.state))
        and (not hosts or any({one, one.partition(".")[0]} & hosts for one in row.job.hosts))
        and (not arguments.wasteful or row.verdict)
    ]


def _words_for(job: Job) -> set[str | None]:
    return {job.state, job.outcome, "ending" if job.is_ending else None}


def _order(row: Row) -> tuple[int, str, list[str]]:
    state = STATES_IN_ORDER.index(row.job.state if row.job.state in STATES_IN_ORDER else "unknown")
    return state, row.poll.backend, hostlist.natural_order(row.job.id)
