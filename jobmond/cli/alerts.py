"""`jobmond alerts`: what has gone wrong, as a plugin for Nagios and its kin; and what did."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence

from jobmond.cli import Parser, common, options, period
from jobmond.config import alert_settings
from jobmond.errors import JobmondError, UsageError
from jobmond.notices import Notices
from jobmond.queries import alerts
from jobmond.site import Site
from jobmond.toolkit.screen import Screen
from jobmond.views import nagios


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Says what has gone wrong. Exits 0 if nothing has, 1 on a warning, 2 if it is critical, "
        "and 3 if it cannot tell. With a period, it lists the alerts that opened and closed."
    )
    parser.on_error = _give_up
    options.add_shared(parser, ganglia=True)
    period.add_options(parser, "list the alerts that opened and closed")
    rules = options.words_among(alert_settings.RULE_NAMES)
    for flag, what in (
        ("--rule", f"apply only this rule: {', '.join(alert_settings.RULE_NAMES)}"),
        ("--skip", "leave this rule out"),
    ):
        parser.add_argument(
            flag, metavar="RULE", action="extend", type=rules, help=f"{what}; repeatable"
        )
    parser.add_argument("--format", choices=("table", "text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    asked = period.chosen(arguments)
    site, notices = common.begin(arguments)
    if asked != (None, None):
        return _look_back(arguments, site, notices, asked)
    health = alerts.health(site, notices, arguments.rule or (), arguments.skip or ())
    if arguments.format == "json":
        print(nagios.alerts_as_json(health, notices.failures))
    else:
        print(nagios.alerts_as_text(health, notices.failures))
    common.conclude(notices, health.polls)
    return nagios.EXIT_CODES[health.level]


def _look_back(
    arguments: argparse.Namespace,
    site: Site,
    notices: Notices,
    asked: tuple[int | None, int | None],
) -> int:
    # Imported here, since Nagios asks often, and only about the present.
    from jobmond.queries import past, past_alerts, remote
    from jobmond.views import past_alerts as view

    if site.options.inputs or site.options.from_ganglia:
        raise UsageError("past alerts are only in a history; leave out --input and --from-ganglia")
    chosen = arguments.rule or alert_settings.RULE_NAMES
    if not (rules := [rule for rule in chosen if rule not in (arguments.skip or ())]):
        raise UsageError("every rule is turned off")
    backends = past.chosen_backends(site)
    if service := remote.service_for(site):
        only = rules if arguments.rule or arguments.skip else ()  # it may know of further ones
        parts = {"since": asked[0], "until": asked[1], "backends": backends, "rules": only}
        print(service.written("alerts", notices, arguments.format, Screen.of_stdout(), **parts))
        return common.conclude(notices)
    with past.history(site, notices) as history:
        found = past_alerts.in_period(history, asked, backends, rules)
    if arguments.format == "json":
        print(view.as_json(found, notices.failures))
    else:
        print(view.as_text(found, Screen.of_stdout()))
    return common.conclude(notices)


def _give_up(error: JobmondError, words: Sequence[str]) -> int:
    """The words themselves may be what is wrong, so they are searched and not parsed."""
    if re.search(r"(?<!\S)--fo\w*[ =]json(?!\S)", " ".join(words)):
        print(nagios.unknown_as_json(str(error)))
    else:
        print(f"jobmond UNKNOWN: {nagios.plain(str(error))}")
    return nagios.EXIT_CODES["unknown"]
