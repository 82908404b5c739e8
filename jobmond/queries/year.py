"""How was the year? Up to 13 months, beside the period before them."""

from __future__ import annotations

import datetime
import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.config.setting import Config
from jobmond.errors import UsageError
from jobmond.history import capacity, days, filters
from jobmond.history.capacity import Cluster
from jobmond.history.lines import Line
from jobmond.history.period import COLUMN_OF
from jobmond.queries import report
from jobmond.queries.report import Question, Report

MOST_MONTHS = 13  # which any 366 days fit in
MOST_UNKNOWN = 0.02  # of a time, for it to count as known and to be compared
MOST_UNLIKE = 0.1
_Span = tuple[int, int]


class Month(NamedTuple):
    since: int  # its part of the period
    until: int
    line: Line | None  # None if no job is known to have run
    cluster: Cluster
    unknown: float  # a share of its time


class Year(NamedTuple):
    report: Report
    months: Sequence[Month]
    by: str  # whose largest groups are shown
    sizes: Report | None  # of the part of the period whose runs are still there
    before: Report
    unknown: float  # these two are shares of the periods' time
    unknown_before: float
    hides_owners: bool

    @property
    def is_comparable(self) -> bool:
        return max(self.unknown, self.unknown_before) <= MOST_UNKNOWN

    @property
    def has_like_waits(self) -> bool:
        """Runs that do not tell when they could have started seem to have waited longer."""
        totals = self.report.total, self.before.total
        now, before = (total.without_eligible_time / (total.runs or 1) for total in totals)
        return abs(now - before) <= MOST_UNLIKE


def answer(history: sqlite3.Connection, question: Question, config: Config) -> Year:
    """`by` says whose largest are shown. Where no job has an account, queues take their place."""
    if question.by not in COLUMN_OF:
        raise UsageError(f"the one page is by one of {', '.join(COLUMN_OF)}")
    (since, until), earlier = periods(question.since, question.until, int(time.time()))

    def ask(since: int, until: int, by: str, *also: str) -> Report:
        asked = question._replace(since=since, until=until, by=by, also=also, is_whole=True)
        asked = asked._replace(
            wants_days=False, digests_sent=None, may_be_empty=until <= earlier[1]
        )
        return report.answer(history, asked, config)

    def cluster_of(since: int, until: int) -> Cluster:
        return capacity.of_period(history, since, until, filters.of_backends(question.backends))

    whole = ask(since, until, question.by, "month", "size", "queue")
    has_names = any(line.name for line in whole.tables[question.by])
    by = question.by if has_names else "queue"
    sizes: Report | None = whole
    if "size" not in whole.tables:
        with_runs = max(since, whole.totals_until or 0)
        sizes = ask(with_runs, until, "size") if with_runs < until else None
    before = ask(*earlier, by)
    lines = {line.name: line for line in whole.tables["month"]}
    months = []
    for name, *month in days.in_units("month", since, until):
        cluster = cluster_of(*month)
        unknown = _unknown(whole, month[0], month[1], cluster)
        months.append(Month(month[0], month[1], lines.get(name), cluster, unknown))
    unknown = sum(month.unknown * (month.until - month.since) for month in months) / (until - since)
    return Year(
        whole._replace(since=since, until=until),
        months,
        by,
        sizes,
        before._replace(since=earlier[0], until=earlier[1]),
        unknown,
        _unknown(before, *earlier, cluster_of(*earlier)),
        question.hides_owners,
    )


def periods(since: int | None, until: int | None, now: int) -> tuple[_Span, _Span]:
    """The period, and the one before it. Without `since`, it has twelve months.

    One that begins with a month leaves out the month that is not over, so that it can be compared
    with totals. Half of 2026 then goes with the same half of 2025.
    """
    this_month = days.month_of(now)[0]
    end = this_month if until is None and since is None else until or now
    since = _months_on(end, -12) if since is None else since
    if since >= now:
        raise UsageError("that period has not begun")
    is_by_months = _begins_a_month(since)
    until = min(end, this_month if is_by_months and since < this_month and end >= now else now)
    if _month_number(until - 1) - _month_number(since) >= MOST_MONTHS:
        raise UsageError(f"one page holds at most {MOST_MONTHS} months; shorten the period")
    if not (is_by_months and _begins_a_month(until)):
        return (since, until), (max(2 * since - until, 0), since)
    back = _month_number(since) - _month_number(end if _begins_a_month(end) else until)
    return (since, until), (_months_on(since, back), _months_on(until, back))


def _unknown(figures: Report, since: int, until: int, cluster: Cluster) -> float:
    """At most: time that nobody watched may also be time that the totals cannot answer for."""
    left_out = sum(max(min(end, until) - max(begin, since), 0) for begin, end in figures.left_out)
    return (
        min((cluster.unknown_hours * 3600 + left_out) / (until - since), 1) if until > since else 1
    )


def _begins_a_month(moment: int) -> bool:
    return days.month_of(moment)[0] == moment


def _month_number(moment: int) -> int:
    day = datetime.date.fromtimestamp(moment)
    return 12 * day.year + day.month - 1


def _months_on(moment: int, months: int) -> int:
    """The start of the month that is so much later."""
    year, month = divmod(_month_number(moment) + months, 12)
    return max(days.month_named(f"{year}-{month + 1}")[0], 0)
