"""What a report can still know of the months whose runs are removed."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jobmond.history import bundles, days, filters, totals
from jobmond.history.store import LATEST_TIME
from jobmond.toolkit.terminal import moment


class OldMonth(NamedTuple):
    name: str
    since: int  # the part of the month in which removed runs ran; it cannot be divided
    until: int
    rows: Sequence[tuple[Any, ...]]  # each has a backend, bundles.KEYS and sums.FIGURES


def of_period(
    history: sqlite3.Connection, since: int, until: int, backends: Sequence[str]
) -> list[OldMonth]:
    """Those that reach into the period, in order. Without `backends`, of all."""
    first, last = days.month_of(max(since, 0))[0], days.month_of(max(until, 0))[1]
    found: dict[str, OldMonth] = {}
    for _, bundle in totals.near(history, first, last):
        for month in _months_of(bundle) if bundle.backend in backends or not backends else ():
            other = found.get(month.name, month._replace(rows=[]))
            bounds = min(month.since, other.since), max(month.until, other.until)
            found[month.name] = OldMonth(month.name, *bounds, [*other.rows, *month.rows])
    return [
        month for _, month in sorted(found.items()) if month.since < until and month.until > since
    ]


def missing_from_list(
    history: sqlite3.Connection, since: int | None, until: int | None, backends: Sequence[str]
) -> list[str]:
    """A warning, if a list of that period's runs would lack removed ones."""
    reaching_in = f"last >= ? AND first < ? AND {filters.of_backends(backends)}"
    query = f"SELECT max(last) + 1 FROM totals WHERE {reaching_in}"
    [(end,)] = history.execute(query, [since or 0, until or LATEST_TIME])
    remedy = "jobmond report has their totals by month"
    return [f"runs that ended before {moment(end)} are removed; {remedy}"] if end else []


def _months_of(bundle: bundles.Bundle) -> Iterator[OldMonth]:
    """A month keeps its name and its sums if the time zone changes, and takes the new bounds."""
    for name, groups in bundles.months_of(bundle).items():
        begin, end = days.month_named(name)
        since = min(max(bundle.first, begin), end - 1)
        until = max(min(bundle.last + 1, end), since + 1)
        rows = [(bundle.backend, *keys, *figures) for keys, figures in groups.items()]
        yield OldMonth(name, since, until, rows)


def answerable(
    months: Sequence[OldMonth], since: int, until: int, are_of_use: bool
) -> tuple[int, int]:
    """The part of the period that lacks no removed run. It may be empty."""
    if months and not are_of_use:
        return months[-1].until, until
    if months and months[0].since < since:
        since = days.month_named(months[0].name)[1] if months[1:] else months[0].until
    if months and months[-1].until > until:
        until = days.month_named(months[-1].name)[0]
    return since, until
