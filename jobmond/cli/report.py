"""`jobmond report`: who used the cluster in a period, and what was wasted."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, common, options, output, period
from jobmond.config import settings
from jobmond.history.period import COLUMN_OF
from jobmond.queries import past
from jobmond.queries.report import Question, answer
from jobmond.views import report, report_page

FORMATS = ("text", "json", "csv", "html")


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Reports who used the cluster, and what was wasted, from the history. "
        "Without a period, for all that it holds."
    )
    options.add_shared(parser)
    period.add_options(parser, "report")
    parser.add_argument("--by", choices=list(COLUMN_OF), type=str.lower, default="user")
    output.add_options(parser, FORMATS)


def run(arguments: argparse.Namespace) -> int:
    destination = output.Output(arguments, FORMATS)
    since, until = period.chosen(arguments)
    site, notices = common.begin(arguments)
    destination.spare(site.own_files())
    is_page = destination.format == "html"  # which may well be handed on
    hides_owners = is_page and site.config[settings.HIDE_OWNERS]
    question = Question(
        since, until, past.chosen_backends(site), arguments.by, is_page, hides_owners
    )
    with past.history(site, notices) as history:
        figures = answer(history, question)
    if is_page:
        destination.write(report_page.render(figures, site.options.demo))
    elif destination.format == "csv":
        destination.write(report.as_csv(figures).removesuffix("\n"))
    elif destination.format == "json":
        destination.write(report.as_json(figures))
    else:
        destination.write(report.as_text(figures, destination.screen))
    return common.conclude(notices)
