"""The options that commands share."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from typing import Callable

from jobmond.config.options import DEFAULT_CONFIG, Options
from jobmond.errors import UsageError, excerpt


def add_shared(
    parser: argparse.ArgumentParser, saved_output: bool = True, ganglia: bool = False
) -> None:
    add = parser.add_argument
    add("-c", "--config", metavar="FILE", help=f"the settings (default: {DEFAULT_CONFIG})")
    add("--backend", metavar="NAME", action="append", help="poll this backend; repeatable")
    what = "use this gmond, not those of the settings; repeatable"
    add("--target", metavar="HOST:PORT", action="append", type=_target, default=[], help=what)
    add("--history", metavar="FILE", help="the history of jobs (default: HISTORY_FILE)")
    if saved_output:
        instead = parser.add_mutually_exclusive_group().add_argument
        what = "read saved output (- for standard input) or a recording; repeatable"
        instead("--input", metavar="FILE", action="append", help=what)
        instead("--demo", action="store_true", help="read a made-up cluster, not a scheduler")
        if ganglia:
            what = "read the daemon's records from gmetad or gmond, and ask no scheduler"
            instead("--from-ganglia", action="store_true", help=what)
    parser.set_defaults(input=None, demo=False, from_ganglia=False)


def add_states(
    parser: argparse.ArgumentParser, what: str, states: Sequence[str], aliases: Mapping[str, str]
) -> None:
    text = f"only {what} in this state: {', '.join(states)}; repeatable"
    parser.add_argument("--state", action="extend", type=words_among(states, aliases), help=text)


def chosen(arguments: argparse.Namespace) -> Options:
    return Options(
        config_path=arguments.config,
        backends=arguments.backend or (),
        targets=arguments.target,
        inputs=arguments.input or (),
        demo=arguments.demo,
        history_path=arguments.history,
        from_ganglia=arguments.from_ganglia,
    )


def _target(text: str) -> object:
    # Imported here, so that --version and --help load nothing but the flags.
    from jobmond.config.settings import GMOND_PORT
    from jobmond.toolkit.network import parse_address

    try:
        return parse_address(text, GMOND_PORT)
    except ValueError:
        cause = f"{excerpt(text)} is not HOST:PORT or [IPV6]:PORT"
        raise argparse.ArgumentTypeError(cause) from None


def names(lists: Sequence[str] | None) -> set[str]:
    """Of a repeatable option, each of whose values may be a list with commas."""
    return {name for listed in lists or () for name in listed.split(",")}


def words_among(
    known: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Callable[[str], list[str]]:
    """The type of an option that takes some of these words, with commas."""

    def convert(text: str) -> list[str]:
        typed = [word.strip() for word in text.lower().split(",")]
        words = [(aliases or {}).get(word, word) for word in typed]
        if not set(words) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}")
        return words

    return convert


def as_type(parse: Callable[[str], object]) -> Callable[[str], object]:
    """So that an error names its flag."""

    def convert(text: str) -> object:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
