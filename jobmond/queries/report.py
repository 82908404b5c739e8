"""Who used the cluster in a period, and what was wasted?"""

from __future__ import annotations

import functools
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jobmond.analysis.judge import Judge
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import UsageError, excerpt
from jobmond.history import days, lines, lookup, old_months, spans
from jobmond.history.capacity import Cluster
from jobmond.history.filters import Filters
from jobmond.history.lines import Line, Rates
from jobmond.history.old_months import OldMonth
from jobmond.history.period import COLUMN_OF, GROUPINGS, Day, Period
from jobmond.history.store import LATEST_TIME
from jobmond.model import Run
from jobmond.queries import digest_effect
from jobmond.toolkit.terminal import moment

FRESH_SECONDS = 300  # a history that is this young has no gap before the present
OF_OWNERS = ("user", "account")


class Question(NamedTuple):
    since: int | None
    until: int | None
    backends: Sequence[str]  # empty for all
    by: str  # one or two groupings, as `parse_by` gives them: "user", or "account,month"
    is_whole: bool = False  # with the days, and with the tables of `also`
    hides_owners: bool = False  # users and accounts then get numbers in place of their names
    filters: Filters = Filters()
    also: Sequence[str] = tuple(COLUMN_OF)  # each as `by`
    wants_days: bool = True  # if it is whole
    digests_sent: Mapping[str, Sequence[int]] | None = None  # when, by user
    may_be_empty: bool = False  # or else it is refused if all its period has to be left out


class Report(NamedTuple):
    since: int  # the period that the figures are for
    until: int
    tables: Mapping[str, Sequence[Line]]  # by `by`; the one that was asked for comes first
    total: Line
    cluster: Cluster  # never narrowed by the filters
    days: Sequence[Day]
    filters: Filters = Filters()
    rates: Rates = Rates()
    # The runs that ended before this are gone. Of them, only months by user, account and queue are
    # left, with rounded waits. So `days` begins here, and a table of `also` may be missing.
    totals_until: int | None = None
    left_out: Sequence[tuple[int, int]] = ()  # times that were asked for, and cannot be answered
    digests: digest_effect.Effect | None = None  # if any were sent, and there is no filter


def parse_by(texts: Iterable[str]) -> str:
    """
    >>> parse_by(["Account", "user, account"]), parse_by([])
    ('account,user', 'user')
    """
    words = list(dict.fromkeys(word.strip() for text in texts for word in text.lower().split(",")))
    if unknown := [word for word in words if word not in GROUPINGS]:
        raise UsageError(f"a report is by {', '.join(GROUPINGS)}, and not by {excerpt(unknown[0])}")
    if len(words) > 2 or sum(word in days.UNITS for word in words) > 1:
        raise UsageError("a report has one or two groupings, and only one of day, week and month")
    return ",".join(words) or "user"


def answer(history: sqlite3.Connection, question: Question, config: Config) -> Report:
    report = _figures(history, question, config)
    if any(question.filters) or not (sent := question.digests_sent):
        return report
    effect = digest_effect.of_period(history, sent, report.since, report.until, question.backends)
    return report._replace(digests=effect)


def _figures(history: sqlite3.Connection, question: Question, config: Config) -> Report:
    asked, old = _bounds(history, question)
    filters = question.filters
    since, until = old_months.answerable(old, *asked, _suits_totals(question.by, filters))
    left_out = _left_out(asked, since, until)
    if old and since >= until and not question.may_be_empty:
        raise UsageError(f"{why_left_out(*asked)}; ask for such a report, or a later period")
    since, until = min(since, asked[1]), max(min(since, asked[1]), until)
    old = [month for month in old if since <= month.since and month.until <= until]
    totals_until = old[-1].until if old else None
    rates = Rates(*(config[setting] for setting in settings.BILLING_RATES))
    has_verdict = functools.partial(_has_verdict, Judge(config), filters)
    wanted = dict.fromkeys([question.by, *(question.also if question.is_whole else ())])
    lists_days = question.is_whole and question.wants_days
    groupings = ",".join([*wanted, *(["day"] if lists_days else [])]).split(",")
    period = Period(
        history, since, until, question.backends, filters, rates, has_verdict, old, groupings
    )
    tables = {
        by: period.by(*by.split(",")) for by in wanted if not old or _suits_totals(by, filters)
    }
    return Report(
        since,
        until,
        _numbered(tables) if question.hides_owners else tables,
        period.total(),
        period.cluster(since, until),
        period.by_day(totals_until or 0) if lists_days else [],
        _nameless(filters) if question.hides_owners else filters,
        rates,
        totals_until,
        left_out,
    )


def why_left_out(since: int, until: int) -> str:
    return (
        f"runs between {moment(since)} and {moment(until)} are removed, and their totals serve "
        "only whole months, grouped or filtered by user, account and queue"
    )


def _suits_totals(by: str, filters: Filters) -> bool:
    return {*by.split(",")} <= {*COLUMN_OF, "month"} and filters.keys <= {*COLUMN_OF.values()}


def _left_out(asked: tuple[int, int], since: int, until: int) -> list[tuple[int, int]]:
    return [(int(begin), int(end)) for begin, end in spans.without([asked], [(since, until)])]


def _has_verdict(judge: Judge, filters: Filters, run: Run) -> bool:
    wanted = filters.verdicts
    return any(not wanted or verdict.name in wanted for verdict in judge.verdicts_of(run))


def _nameless(filters: Filters) -> Filters:
    hidden = frozenset(["(hidden)"])
    return filters._replace(users=filters.users and hidden, accounts=filters.accounts and hidden)


def _numbered(tables: Mapping[str, list[Line]]) -> dict[str, list[Line]]:
    """A user or an account has the same number in each table."""
    numbers: dict[str, dict[str, int]] = {by: {} for by in OF_OWNERS}

    def hidden(by: str, key: str | None) -> str | None:
        if by not in numbers or key is None:
            return key
        return f"{by} {numbers[by].setdefault(key, len(numbers[by]) + 1)}"

    def numbered(line: Line) -> Line:
        keys = {by: hidden(by, key) for by, key in line.keys.items()}
        return line._replace(name=lines.name_of(keys), keys=keys)

    return {by: list(map(numbered, table)) for by, table in tables.items()}


def _bounds(
    history: sqlite3.Connection, question: Question
) -> tuple[tuple[int, int], list[OldMonth]]:
    """The period, and those of its months that have totals of removed runs."""
    since, until = question.since, question.until
    old = old_months.of_period(history, since or 0, until or LATEST_TIME, question.backends)
    known = [*(lookup.extent(history) or ()), *(edge for month in old for edge in month[1:3])]
    now = int(time.time())
    since, until = _up_to_now(history, since, until, min(known or [now]), max(known or [now]))
    return (since, until), [month for month in old if month.since < until and month.until > since]


def _up_to_now(
    history: sqlite3.Connection, since: int | None, until: int | None, first: int, end: int
) -> tuple[int, int]:
    """What has not happened yet is left out, since it would count as unknown."""
    now = int(time.time())
    if polls := lookup.last_polls(history):  # what lies further ahead is from a wrong clock
        end = min(end, int(max(now, *polls.values())) + 1)
    if since is not None and until is not None and since > now:
        return since, until  # or else it would have no length, and no name
    present = end if end > now - FRESH_SECONDS else now
    until = end if until is None else min(until, present)
    since = min(first, until) if since is None else since
    return since, max(since, until)
