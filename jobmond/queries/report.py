"""Who used the cluster in a period, and what was wasted?"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jobmond.history import lookup
from jobmond.history.period import COLUMN_OF, Cluster, Day, Line, Period

FRESH_SECONDS = 300  # a history that is this young has no gap before the present


class Question(NamedTuple):
    since: int | None
    until: int | None
    backends: Sequence[str]  # empty for all
    by: str
    is_whole: bool = False  # with every other grouping too, and the days
    hides_owners: bool = False  # users and accounts then get numbers in place of their names


class Report(NamedTuple):
    since: int
    until: int
    tables: Mapping[str, Sequence[Line]]  # by grouping; the one that was asked for comes first
    total: Line
    cluster: Cluster
    days: Sequence[Day]


def answer(history: sqlite3.Connection, question: Question) -> Report:
    since, until = _bounds(history, question.since, question.until)
    period = Period(history, since, until, question.backends)
    lines, total = period.by(question.by)
    tables = {question.by: lines}
    if question.is_whole:
        tables.update({by: period.by(by)[0] for by in COLUMN_OF if by != question.by})
    if question.hides_owners:
        tables.update({by: _numbered(by, tables[by]) for by in tables.keys() - {"queue"}})
    days = period.by_day() if question.is_whole else []
    return Report(since, until, tables, total, period.cluster(since, until), days)


def _numbered(by: str, lines: list[Line]) -> list[Line]:
    if not any(line.name for line in lines):
        return lines
    return [line._replace(name=f"{by} {place}") for place, line in enumerate(lines, 1)]


def _bounds(history: sqlite3.Connection, since: int | None, until: int | None) -> tuple[int, int]:
    """What has not happened yet is left out, since it would count as unknown."""
    now = int(time.time())
    first, end = lookup.extent(history) or (now, now)
    if polls := lookup.last_polls(history):  # what lies further ahead is from a wrong clock
        end = min(end, int(max(now, *polls.values())) + 1)
    present = end if end > now - FRESH_SECONDS else now
    until = end if until is None else min(until, present)
    since = min(first, until) if since is None else since
    return since, max(since, until)
