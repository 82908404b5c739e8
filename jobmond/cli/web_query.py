"""`jobmond web-query`: the history, as the jobs page may show it.

The question is a JSON object of the page's URL parameters. It comes on standard input, so no text
from a URL is ever an argument, and sudo can allow one fixed command line.
With --serve, it answers on systemd's socket instead, and also the questions of users' commands.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from jobmond.cli import Parser, common, options
from jobmond.config import settings
from jobmond.config.options import Options
from jobmond.errors import JobmondError, UsageError
from jobmond.queries import past, remote, slots
from jobmond.queries.public_history import PublicHistory, Question, parse_question
from jobmond.site import Site
from jobmond.views import past_alerts, report, report_page, web_answers, year_page

MOST_SECONDS = 20  # the page gives up sooner, but cannot stop a command of another account
NICENESS = 10  # this may be the scheduler's host
MOST_ROWS = 15_000  # of a report as a page; many more would pass the 8 MiB that PHP takes
MOST_BYTES = 50_000  # of a question


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Answers one question of the jobs page from the history, within the privacy settings. "
        """It reads JSON such as {"ask": "search", "user": "user01"} from standard input."""
    )
    options.add_shared(parser)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--serve", action="store_true", help=f"answer on the socket of {remote.UNIT}")
    instead("--relay", action="store_true", help="pass the question on to that socket; for ssh")


def run(arguments: argparse.Namespace) -> int:
    if arguments.serve:
        return _serve(options.chosen(arguments))
    if arguments.relay:
        return _relay(options.chosen(arguments))
    signal.alarm(MOST_SECONDS)
    os.nice(NICENESS)
    site, notices = common.begin(arguments)
    try:
        question = parse_question(sys.stdin.buffer.read(MOST_BYTES))
        with slots.held(_folders_for_slots(site)), past.history(site, notices) as history:
            print(json.dumps(answer(PublicHistory(site, notices, history), question)))
    except JobmondError as error:
        print(remote.refusal(error).decode())
        return error.exit_code
    return common.conclude(notices)


def _serve(chosen: Options) -> int:
    # Imported here, since the page's command starts anew for each question.
    from jobmond.cli import socket_answers
    from jobmond.daemon import answering

    os.nice(NICENESS)
    answerer = functools.partial(socket_answers.answer, chosen, answer)
    with answering.passed_socket() as listener:
        answering.Server(listener, answerer, answering.Limits()).run()
    return 0


def _relay(chosen: Options) -> int:
    signal.alarm(2 * remote.PATIENCE_SECONDS)  # for a question that never ends
    question = sys.stdin.buffer.read(remote.MOST_QUESTION_BYTES + 1)
    try:
        reply = remote.exchange(Site(chosen).config[settings.HISTORY_SOCKET], question)
    except JobmondError as error:
        reply = remote.refusal(error)
    sys.stdout.buffer.write(b"\n" + reply + b"\n")  # a line of its own, whatever a shell has said
    return 0


def answer(history: PublicHistory, question: Question) -> dict[str, Any]:
    ask = question.get("ask")
    if ask == "search":
        hidden = {"hides_owners": history.hides_owners, "hides_names": history.hides_names}
        return {**web_answers.runs(history.search(question)), **hidden}
    if ask == "job":
        return web_answers.runs(history.job(question))
    if ask == "waiting":
        return dict(zip(("why", "advice"), history.waiting(question)))
    if ask == "outages":
        return web_answers.node_outages(history.outages(question))
    if ask == "alerts":
        return past_alerts.for_the_page(history.alerts(question))
    if ask == "report" and "one_page" in question:
        return {"text": year_page.render(history.year(question), history.site.options.demo)}
    if ask == "report":
        figures = history.report(question, is_whole=True)
        if sum(map(len, figures.tables.values())) > MOST_ROWS:
            raise UsageError(f"that is over {MOST_ROWS:,} rows; add a filter, or take the CSV")
        return {"text": report_page.render(figures, history.site.options.demo)}
    if ask == "csv":
        figures = history.report(question, is_whole=False)
        return {"text": report.as_csv(figures), "name": report.csv_name(figures)}
    raise UsageError("'ask' has to be one of search, job, waiting, outages, alerts, report, csv")


def _folders_for_slots(site: Site) -> Iterator[str]:
    """The service's own comes first, since no other account can put a file in the way there."""
    if site.options.live:
        yield os.path.dirname(site.history_path)
    with contextlib.suppress(OSError):
        yield tempfile.gettempdir()
