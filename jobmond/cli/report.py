"""`jobmond report`: who used the cluster in a period, and what was wasted."""

from __future__ import annotations

import argparse
import gc
import sqlite3

from jobmond.cli import Parser, common, filters, options, output, period
from jobmond.config import settings
from jobmond.history.period import GROUPINGS
from jobmond.queries import digest_effect, past, remote, year
from jobmond.queries.report import Question, answer, parse_by, why_left_out
from jobmond.site import Site
from jobmond.toolkit.screen import Screen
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
    backends, form, screen = past.chosen_backends(site), destination.format, destination.screen
    if service := remote.service_for(site):
        asked = {"since": since, "until": until, "backends": backends, "by": by, **only._asdict()}
        destination.write(
            service.written("report", notices, form, screen, one_page=arguments.one_page, **asked)
        )
        return common.conclude(notices)
    gc.set_threshold(common.GC_THRESHOLD)
    with past.history(site, notices) as history:
        sent = None if arguments.one_page else digest_effect.digests_sent(site, notices)
        question = Question(since, until, backends, by, filters=only, digests_sent=sent)
        text, notes = written(site, history, question, form, screen, arguments.one_page)
    notices.warnings.extend(notes)
    destination.write(text)
    return common.conclude(notices)


def written(
    site: Site,
    history: sqlite3.Connection,
    question: Question,
    form: str,
    screen: Screen,
    is_one_page: bool,
) -> tuple[str, list[str]]:
    """The report in one of FORMATS, and warnings for which that has no place.

    The history's service writes its users' reports here too.
    """
    is_page = form == "html"  # which may well be handed on
    hides_owners = is_page and site.config[settings.HIDE_OWNERS]
    question = question._replace(is_whole=is_page, hides_owners=hides_owners)
    if is_one_page:
        return year_page.render(year.answer(history, question, site.config), site.options.demo), []
    figures = answer(history, question, site.config)
    if is_page:
        return report_page.render(figures, site.options.demo), []
    if form == "csv":
        lacks = [f"the period is cut short: {why_left_out(*part)}" for part in figures.left_out]
        return report.as_csv(figures).removesuffix("\n"), lacks
    return report.as_json(figures) if form == "json" else report.as_text(figures, screen), []
