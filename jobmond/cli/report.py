"""`jobmond report`: who used the cluster in a period, and what was wasted."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, common, filters, options, output, period
from jobmond.config import settings
from jobmond.history.period import GROUPINGS
from jobmond.queries import digest_effect, past, year
from jobmond.queries.report import Question, answer, parse_by
from jobmond.views import report, report_page, year_page

FORMATS = ("text", "json", "csv", "html")


class _Groupings(tuple[str, ...]):
    """As the choices of a flag, this allows a list of them too."""

    def __contains__(self, text: object) -> bool:
        return {word.strip() for word in str(text).lower().split(",")} <= set(self)


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Reports who used the cluster, and what was wasted, from the history. "
        "Without a period, for all that it holds."
    )
    options.add_shared(parser)
    period.add_options(parser, "report")
    what = f"a row for each of one or two of these: {', '.join(GROUPINGS)} (default: user)"
    choices = _Groupings(GROUPINGS)
    parser.add_argument("--by", metavar="A[,B]", action="append", choices=choices, help=what)
    filters.add_options(parser)
    what = "a year on one sheet of paper, as HTML; by default, the last 12 whole months"
    parser.add_argument("--one-page", action="store_true", help=what)
    output.add_options(parser, FORMATS)


def run(arguments: argparse.Namespace) -> int:
    destination = output.Output(arguments, FORMATS)
    if arguments.one_page:
        destination.demand("html", "--one-page")
    since, until = period.chosen(arguments)
    by, only = parse_by(arguments.by or ["account"] * arguments.one_page), filters.chosen(arguments)
    site, notices = common.begin(arguments)
    destination.spare(site.own_files())
    is_page = destination.format == "html"  # which may well be handed on
    hides_owners = is_page and site.config[settings.HIDE_OWNERS]
    question = Question(since, until, past.chosen_backends(site), by, is_page, hides_owners, only)
    with past.history(site, notices) as history:
        if arguments.one_page:
            page = year_page.render(year.answer(history, question, site.config), site.options.demo)
            destination.write(page)
            return common.conclude(notices)
        question = question._replace(digests_sent=digest_effect.digests_sent(site, notices))
        figures = answer(history, question, site.config)
    if is_page:
        destination.write(report_page.render(figures, site.options.demo))
    elif destination.format == "csv":
        destination.write(report.as_csv(figures).removesuffix("\n"))
    elif destination.format == "json":
        destination.write(report.as_json(figures))
    else:
        destination.write(report.as_text(figures, destination.screen))
    return common.conclude(notices)
