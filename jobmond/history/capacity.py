"""What the polls saw of the whole cluster in a period."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from jobmond.history import spans
from jobmond.history.claims import watched_columns
from jobmond.history.lines import hours
from jobmond.toolkit.numbers import percent

RESOURCES = ("cores", "memory", "gpus")
NEARLY_ALL = 0.95  # of a period has to be watched, for the polls' shares to be the period's
# What it takes to say that one resource ran out first.
LEAST_SECONDS, LEAST_SHARE = 12 * 3600, 0.5  # in which shortages were looked for, and of the period
LEAST_PERCENT, LEAD = 2, 1.5  # of that time it was short, and times as long as any other


class Cluster(NamedTuple):
    """From the nodes' figures at each poll. No filter of a report narrows these."""

    watched_hours: float
    unknown_hours: float  # that were not watched, and are not in any accounting either
    capacity_core_hours: float | None = None  # these two are of the time that was watched
    down_core_hours: float | None = None
    utilisation_percent: float | None = None  # these three are of the whole period, or unknown
    down_percent: float | None = None
    gpu_utilisation_percent: float | None = None
    shortage_watched_hours: float = 0.0  # in which polls told what waiting jobs were short of
    # For each of RESOURCES, the share of that time in which some waiting job was short of it.
    short_of_percent: Mapping[str, float] | None = None
    ran_out_first: str | None = None  # one of them, if the polls leave no doubt


def of_period(history: sqlite3.Connection, since: int, until: int, chosen: str) -> Cluster:
    """`chosen` is a condition on the backend."""
    values = {"since": since, "until": until}
    inside = "max(since, :since), min(until, :until)"
    overlaps = f"until > :since AND since < :until AND until > since AND {chosen}"
    watched: dict[str, list[spans.Span]] = {}
    sums = [0.0] * 9
    for backend, begin, end, first, last, *figures in history.execute(
        f"SELECT backend, {inside}, {watched_columns(history)} FROM watched WHERE {overlaps}"
        " AND until < :until + 7 * 86400",  # none is longer; this lets SQLite use the index
        values,
    ):
        watched.setdefault(backend, []).append((begin, end))
        share = (end - begin) / (last - first)
        sums = [total + figure * share for total, figure in zip(sums, figures)]
    known = {backend: list(times) for backend, times in watched.items()}
    query = f"SELECT backend, {inside} FROM accounted WHERE {overlaps}"
    for backend, begin, end in history.execute(query, values):
        known.setdefault(backend, []).append((begin, end))
    doubted = history.execute(f"SELECT {inside} FROM losses WHERE {overlaps}", values).fetchall()
    seconds_known = [_length(spans.without(times, doubted)) for times in known.values()]
    cores, used, down, gpus, gpus_used, compared, *short = sums
    seconds_watched = _length(span for times in watched.values() for span in times)
    is_whole = seconds_watched >= NEARLY_ALL * (until - since)
    shares = {name: percent(seconds, compared) or 0.0 for name, seconds in zip(RESOURCES, short)}
    compared = min(compared, seconds_watched)  # several backends are watched at once
    is_enough = compared >= max(LEAST_SECONDS, LEAST_SHARE * (until - since))
    return Cluster(
        hours(min(map(_length, watched.values()), default=0)),
        hours(until - since - min(seconds_known, default=0)),
        hours(cores) if cores else None,
        hours(down) if cores else None,
        percent(used, cores) if is_whole else None,
        percent(down, cores) if is_whole else None,
        percent(gpus_used, gpus) if is_whole else None,
        hours(compared),
        shares if compared else None,
        _scarcest(shares) if is_enough else None,
    )


def _scarcest(shares: Mapping[str, float]) -> str | None:
    first, second, _ = sorted(shares, key=shares.__getitem__, reverse=True)
    return first if shares[first] >= max(LEAST_PERCENT, LEAD * shares[second]) else None


def _length(times: Iterable[spans.Span]) -> float:
    """The seconds that they cover, counting overlaps once."""
    return sum(end - begin for begin, end in spans.joined(times))
