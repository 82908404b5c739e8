"""`jobmond alerts`: what has gone wrong, as a plugin for Nagios and its kin."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, common, options
from jobmond.config import alert_settings
from jobmond.errors import JobmondError
from jobmond.queries import alerts
from jobmond.views import nagios


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Says what has gone wrong. Exits 0 if nothing has, 1 on a warning, 2 if it is critical, "
        "and 3 if it cannot tell."
    )
    parser.on_error = _give_up
    options.add_shared(parser, ganglia=True)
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
    site, notices = common.begin(arguments)
    health = alerts.health(site, notices, arguments.rule or (), arguments.skip or ())
    if arguments.format == "json":
        print(nagios.alerts_as_json(health))
    else:
        print(nagios.alerts_as_text(health, notices.failures))
    common.conclude(notices, health.polls)
    return nagios.EXIT_CODES[health.level]


def _give_up(error: JobmondError) -> int:
    print(f"jobmond UNKNOWN: {nagios.plain(str(error))}")
    return nagios.EXIT_CODES["unknown"]
