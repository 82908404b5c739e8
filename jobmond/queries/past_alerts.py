"""Which alerts opened and closed in a period?"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Collection
from typing import NamedTuple

from jobmond.analysis.alert_events import Event
from jobmond.history import alerts, spans
from jobmond.history.store import LATEST_TIME

LEAST_GAP = 600  # seconds without a poll that are worth a word


class PastAlerts(NamedTuple):
    events: list[Event]  # the earliest first
    since: int | None  # as it was asked
    has_earlier: bool
    unwatched_seconds: int  # of the period, from the history's first poll on
    first_time: int | None  # the time of the history's first alert


def in_period(
    history: sqlite3.Connection,
    period: tuple[int | None, int | None],
    backends: Collection[str],
    rules: Collection[str] = (),
    most: int = alerts.MOST_ROWS,
) -> PastAlerts:
    """The latest `most` of them. Without `backends` or `rules`, those of all."""
    since, until = period[0] or 0, LATEST_TIME if period[1] is None else period[1]
    events = alerts.newest(history, since, until, backends, rules, most + 1)
    # A poll that fails leaves no time watched, though the daemon does tell of it.
    rows = history.execute("SELECT backend, since, until FROM watched")
    polled = [(first, last + 1) for name, first, last in rows if name in backends or not backends]
    watched = spans.joined(polled, LEAST_GAP)
    [(first_alert,)] = history.execute(
        "SELECT min(time) FROM alerts WHERE typeof(time) = 'integer'"
    )
    known = max(since, watched[0][0] if watched else until), min(until, time.time())
    gaps = [last - first for first, last in spans.outside(known, watched)]
    unwatched = sum(gap for gap in gaps if gap > LEAST_GAP)
    latest = events[:most][::-1]
    return PastAlerts(latest, period[0], len(events) > most, int(unwatched), first_alert)
