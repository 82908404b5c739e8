"""The options that commands share."""

from __future__ import annotations

import argparse

from jobmond.assembly import Options
from jobmond.config import file, settings
from jobmond.errors import excerpt
from jobmond.toolkit.network import Address, parse_address


def add_shared(parser: argparse.ArgumentParser, saved_output: bool = True) -> None:
    add = parser.add_argument
    add("-c", "--config", metavar="FILE", help=f"the settings (default: {file.DEFAULT_PATH})")
    add("--backend", metavar="NAME", action="append", help="poll this backend; repeatable")
    add(
        "--target",
        metavar="HOST:PORT",
        action="append",
        type=_target,
        default=[],
        help="use this gmond, not those of the settings; repeatable",
    )
    add("--history", metavar="FILE", help="the history of jobs (default: HISTORY_FILE)")
    if saved_output:
        instead = parser.add_mutually_exclusive_group().add_argument
        instead(
            "--input",
            metavar="FILE",
            action="append",
            help="read saved output (- for standard input) or a recording; repeatable",
        )
        instead("--demo", action="store_true", help="read a made-up cluster, not a scheduler")
    parser.set_defaults(input=None, demo=False)


def chosen(arguments: argparse.Namespace) -> Options:
    return Options(
        config_path=arguments.config,
        backends=arguments.backend or (),
        targets=arguments.target,
        inputs=arguments.input or (),
        demo=arguments.demo,
        history_path=arguments.history,
    )


def _target(text: str) -> Address:
    try:
        return parse_address(text, settings.GMOND_PORT)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{excerpt(text)} is not HOST:PORT or [IPV6]:PORT"
        ) from None
