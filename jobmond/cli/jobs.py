"""`jobmond jobs`: what is running, or has run, in the terminal."""

from __future__ import annotations

import argparse
from collections.abc import Iterable

from jobmond.cli import Parser, common, filters, options, period
from jobmond.errors import UsageError
from jobmond.queries import job_ids, jobs, profiles
from jobmond.queries.periods import parse_future
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import warn
from jobmond.views import headline, job_files, job_table, no_answer
from jobmond.views.jobs import Layout, as_lines


def add_arguments(parser: Parser) -> None:
    parser.description = "Lists jobs, or shows one in detail, also after it has ended."
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="show these jobs, or a summary of these arrays")
    options.add_shared(parser, ganglia=True)
    filters.add_options(parser)
    period.add_options(parser, "list the history's runs,")
    what = "only jobs that have started and may still run then, as 'tomorrow 08:00' or +2d"
    add("--running-at", metavar="T", type=options.as_type(parse_future), help=what)
    columns = options.words_among(list(job_table.COLUMNS), job_table.ALIASES)
    shown, order = f"show these: {', '.join(job_table.COLUMNS)}", "sizes from the largest"
    add("--columns", metavar="A,B", type=columns, help=shown)
    add("--sort", metavar="A,B", type=columns, default=[], help=f"by these columns; {order}")
    add("-r", "--reverse", action="store_true", help="in the opposite order")
    add("--all", action="store_true", help="a line for each task of an array")
    add("--format", choices=("table", "text", "json", "csv"), default="table")


def run(arguments: argparse.Namespace) -> int:
    if arguments.columns and arguments.format in ("json", "csv"):
        raise UsageError("--columns is for the table; JSON and CSV always have the same ones")
    question = _question(arguments)
    if question.is_of_the_past and question.running_at is not None:
        raise UsageError("--running-at looks ahead, so it cannot go with a period")
    site, notices = common.begin(arguments)
    answer = profiles.settled(site, notices, question, jobs.answer(site, notices, question))
    if answer.rows is not None:
        job_table.sort(answer.rows, arguments.sort, arguments.reverse)
        if arguments.format == "json":
            _print(job_files.as_json(answer.rows, answer.polls, answer.arrays, question.running_at))
        elif arguments.format == "csv":
            _print(job_files.as_csv(answer.rows))
            for note in headline.notes_on_age(answer.polls):
                warn(note)
        elif answer.rows or not answer.lacks_usage:  # or else nobody knows that none is wasteful
            layout = Layout(
                arguments.columns or (), arguments.sort, arguments.reverse, arguments.all
            )
            screen = Screen.of_stdout()
            for line in as_lines(question, answer, layout, screen):
                print(line)
            if age := headline.with_age("", answer.polls, screen):
                print(f"\n{age}")
    elif arguments.format == "json":
        is_known = question.ids and not any(poll.error for poll in answer.polls)
        empty = ("jobs", "arrays") if is_known else ()
        print(no_answer.as_json(notices.failures, answer.polls, empty))
    return common.conclude(notices, answer.polls) or int(answer.lacks_usage)


def _print(pieces: Iterable[str]) -> None:
    for piece in pieces:
        print(piece, end="")


def _question(arguments: argparse.Namespace) -> jobs.Question:
    since, until = period.chosen(arguments)
    return jobs.Question(
        [job_id for text in arguments.ids for job_id in job_ids.split(text)],
        running_at=arguments.running_at,
        since=since,
        until=until,
        **filters.chosen(arguments)._asdict(),
    )
