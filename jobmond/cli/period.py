"""The options of the commands that look back."""

from __future__ import annotations

import argparse

from jobmond.cli.options import as_type
from jobmond.errors import UsageError
from jobmond.queries.periods import parse_month, parse_period, parse_time, parse_year


def add_options(parser: argparse.ArgumentParser, what: str) -> None:
    add, moment, month = parser.add_argument, as_type(_checked), as_type(parse_month)
    add("--since", metavar="T", type=moment, help=f"{what} from a date, a time, or 7d or 12h ago")
    add("--until", metavar="T", type=moment, help="and before this one")
    add("--month", metavar="YYYY-MM", type=month, help="in place of those two; or 'last'")
    add("--year", metavar="YYYY", type=as_type(parse_year), help="likewise")


def chosen(arguments: argparse.Namespace) -> tuple[int | None, int | None]:
    since, until = parse_period(arguments.since, arguments.until)
    if arguments.month and arguments.year:
        raise UsageError("give --month or --year, and not both")
    if (arguments.month or arguments.year) and (since, until) != (None, None):
        flag = "--month" if arguments.month else "--year"
        raise UsageError(f"{flag} takes the place of --since and --until")
    if since is not None and until is not None and until <= since:
        raise UsageError("--until must be after --since; it is the first moment left out")
    return arguments.month or arguments.year or (since, until)


def _checked(text: str) -> str:
    """It stays text, since the day of a time such as 06:00 can depend on the other flag."""
    parse_time(text)
    return text
