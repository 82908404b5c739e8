"""The filters that `jobs` and `report` share."""

from __future__ import annotations

import argparse
import os
import pwd
from typing import get_args

from jobmond.analysis import verdicts
from jobmond.cli import common, options
from jobmond.errors import UsageError
from jobmond.history.filters import Filters
from jobmond.model import JobState, Outcome

# `failed` takes in the outcomes that follow it, and `running` the jobs that are ending.
STATES = tuple(dict.fromkeys([*get_args(JobState), *get_args(Outcome), "ending"]))
OTHER_WORDS = {"pending": "queued", "pd": "queued", "q": "queued", "r": "running", "h": "held"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flags, what in (
        (("-u", "--user"), "of this owner"),
        (("--account",), "of this account"),
        (("--queue",), "in this queue"),
        (("--host",), "on this node"),
    ):
        add(*flags, action="append", metavar="NAME", help=f"only jobs {what}; repeatable")
    add("--me", action="store_true", help="only your own jobs")
    options.add_states(parser, "jobs", STATES, OTHER_WORDS)
    add(
        "--wasteful",
        action="store_true",
        help="only jobs with a verdict; in a list, the worst first",
    )
    what = f"likewise, with one of these: {', '.join(verdicts.KINDS)}; repeatable"
    names = options.as_type(verdicts.parse_names)
    add("--verdict", metavar="NAME", action="extend", type=names, default=[], help=what)


def chosen(arguments: argparse.Namespace) -> Filters:
    return Filters(
        options.names(arguments.user) | ({_own_name()} if arguments.me else set()),
        options.names(arguments.account),
        options.names(arguments.queue),
        common.hosts(arguments.host),
        set(arguments.state or ()),
        arguments.wasteful or bool(arguments.verdict),
        set(arguments.verdict),
    )


def _own_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        raise UsageError("this account has no name; give --user in place of --me") from None
