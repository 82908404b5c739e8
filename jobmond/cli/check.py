"""`jobmond check`: a line for each thing that has to work, with its remedy."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, options
from jobmond.queries import checks
from jobmond.toolkit.screen import Screen
from jobmond.views import nagios


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Tests the settings, the schedulers, the history and the way to Ganglia. "
        "Exits 0 if all is well, 1 on a warning, and 2 if something does not work."
    )
    options.add_shared(parser, saved_output=False)
    what = "send a test message through ALERT_MAIL and ALERT_COMMAND"
    parser.add_argument("--send-test", action="store_true", help=what)


def run(arguments: argparse.Namespace) -> int:
    findings = list(checks.findings(options.chosen(arguments), arguments.send_test))
    print(nagios.findings(findings, Screen.of_stdout()))
    return max(nagios.EXIT_CODES[finding.level] for finding in findings)
