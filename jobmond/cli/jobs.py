"""`jobmond jobs`: what is running, in the terminal."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import get_args

from jobmond.cli import Parser, job_views, options
from jobmond.cli.job_views import Row
from jobmond.cli.outcome import conclude
from jobmond.efficiency import with_run_time
from jobmond.errors import ReadError, excerpt
from jobmond.feed import Feed
from jobmond.metrics.names import wire_id
from jobmond.metrics.report import STATES_BY_WORTH
from jobmond.model import Job, JobState
from jobmond.threads import side_by_side


def parser() -> argparse.ArgumentParser:
    parser = Parser(prog="jobmond jobs", description="Lists jobs, or shows one in detail.")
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
        action="append",
        type=str.lower,
        choices=get_args(JobState),
        metavar="STATE",
        help="only jobs in this state: %(choices)s; repeatable",
    )
    add("--wasteful", action="store_true", help="only jobs with a verdict, the worst first")
    add("--format", choices=("table", "text", "json", "csv"), default="table")
    return parser


def run(arguments: argparse.Namespace) -> int:
    setup = options.Setup(arguments)
    route = setup.route(required=False)
    # A plain list must work, without a word, where no gmond runs.
    sources = setup.sources(route.xml, gmond_expected=arguments.wasteful)
    with setup.polling():
        polls = list(side_by_side(Feed.poll, setup.feeds(sources, route, verdicts=True)).values())
    listed = [poll for poll in polls if poll.snapshot.jobs is not None]
    if not listed:
        if not any(poll.error for poll in polls):
            raise ReadError("the input lists nodes, not jobs; --dry-run shows those")
        return conclude(setup, polls)
    rows = [
        Row(poll, with_run_time(job, poll.as_of))
        for poll in listed
        for job in poll.snapshot.jobs or ()
    ]
    chosen = sorted((row for row in rows if _chosen(row.job, arguments)), key=_order)
    if arguments.id:
        chosen = _with_id(chosen, arguments.id)
        if not chosen:
            conclude(setup, polls)
            raise ReadError(f"no job {excerpt(arguments.id)} is listed")
    if arguments.wasteful:
        chosen.sort(key=lambda row: -row.wasted_core_hours)

    if arguments.format == "json":
        print(job_views.as_json(chosen, polls))
    elif arguments.format == "csv":
        print(job_views.as_csv(chosen), end="")
    elif arguments.id and len(chosen) == 1:
        print(job_views.in_detail(chosen[0]))
    elif arguments.wasteful:
        print(job_views.waste_table(chosen, rows))
    else:
        print(job_views.as_table(chosen))
    return conclude(setup, polls)


def _chosen(job: Job, arguments: argparse.Namespace) -> bool:
    def allows(asked: Sequence[str] | None, has: Sequence[str | None]) -> bool:
        return not asked or any(one in has for listed in asked for one in listed.split(","))

    hosts = [*job.hosts, *(host.partition(".")[0] for host in job.hosts)] if arguments.host else []
    return (
        allows(arguments.user, [job.owner])
        and allows(arguments.queue, job.queues)
        and allows(arguments.state, [job.state])
        and allows(arguments.host, hosts)
        and (not arguments.wasteful or "verdict" in dict(job.details))
    )


def _with_id(rows: Sequence[Row], asked: str) -> list[Row]:
    """By any of a job's ids, with or without the server; failing that, an array's parts."""
    names = {asked, re.sub(r"^(\d+(?:\[\d*\])?)\..*", r"\1", asked)}
    exact = [row for row in rows if names & {row.job.id, wire_id(row.job)}]
    return exact or [
        row for row in rows if names & {re.split(r"[_\[+]", row.job.id)[0], row.job.node_side_id}
    ]


def _order(row: Row) -> tuple[int, str, list[str]]:
    digits = [part.zfill(20) for part in re.split(r"(\d+)", row.job.id)]
    state = STATES_BY_WORTH.index(row.job.state if row.job.state in STATES_BY_WORTH else "unknown")
    return state, row.poll.backend, digits
