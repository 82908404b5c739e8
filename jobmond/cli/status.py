"""`jobmond status`: who holds the cluster and why jobs wait, on one screen."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, common, options
from jobmond.queries.polls import of_cluster
from jobmond.toolkit.screen import Screen
from jobmond.views import no_answer, status


def add_arguments(parser: Parser) -> None:
    parser.description = "Shows who holds the cluster, and why jobs wait."
    options.add_shared(parser, ganglia=True)
    parser.add_argument("--all", action="store_true", help="list every queue, user and account")
    parser.add_argument("--format", choices=("table", "text", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    site, notices = common.begin(arguments)
    polls = of_cluster(site, notices, needs=lambda collector: True).polls
    if not all(poll.error for poll in polls):
        if arguments.format == "json":
            print(status.as_json(polls))
        else:
            print(status.as_text(polls, Screen.of_stdout(), arguments.all))
    elif arguments.format == "json":
        print(no_answer.as_json(notices.failures, polls))
    return common.conclude(notices, polls)
