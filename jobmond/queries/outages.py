"""When were nodes out, why, and what did that kill?"""

from __future__ import annotations

import itertools
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jobmond.config import settings
from jobmond.history import outages, spans, victims
from jobmond.history.outages import Outage
from jobmond.history.output import MAX_GAP_INTERVALS
from jobmond.history.spans import Span
from jobmond.history.store import LATEST_TIME
from jobmond.history.victims import Victim, short_name
from jobmond.site import Site
from jobmond.toolkit import hostlist

FRESH_SECONDS = 180  # for which the last poll stands for the present, at least


class Row(NamedTuple):
    outage: Outage  # it has an end: if it goes on, the last poll
    is_ongoing: bool
    next_state: str | None  # if the node went straight on into another outage
    is_sequel: bool  # of such a one
    seconds: int  # for which the node is known to have been out
    seconds_in_period: int
    unwatched_seconds: int  # between its two ends; it may have been back then
    killed: Sequence[Victim]
    stranded: Sequence[str]  # jobs that it held when found down, and that are not known as killed


class NodeTotal(NamedTuple):
    backend: str
    node: str
    times: int  # a change of state or reason is not counted
    seconds: int
    jobs_killed: int


class Outages(NamedTuple):
    since: int
    until: int
    rows: Sequence[Row]  # the earliest first
    unexplained: Sequence[Victim]  # lost to a node's failure, for which no outage was seen
    unwatched: Mapping[str | None, Sequence[Span]]  # by backend; by None if none was watched
    names: Collection[str] = ()  # of the nodes that were asked for
    states: Collection[str] = ()

    def in_states(self, states: Collection[str]) -> Outages:
        """Without `states`, in any."""
        rows = [row for row in self.rows if not states or row.outage.state in states]
        return self._replace(rows=rows, states=states)

    def totals(self) -> list[NodeTotal]:
        """The node that was out longest comes first."""
        by_node: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            by_node.setdefault((row.outage.backend, row.outage.node), []).append(row)
        found = [
            NodeTotal(
                *key,
                sum(row.outage.times for row in rows) - sum(row.is_sequel for row in rows[1:]),
                sum(row.seconds_in_period for row in rows),
                sum(len(row.killed) for row in rows),
            )
            for key, rows in by_node.items()
        ]
        return sorted(found, key=lambda total: (-total.seconds, hostlist.natural_order(total.node)))


def in_period(
    history: sqlite3.Connection,
    since: int | None,
    until: int | None = None,
    names: Collection[str] = (),
    backends: Collection[str] = (),
    fresh_seconds: int = FRESH_SECONDS,
) -> Outages:
    """The outages that may have lasted into the period, each whole and with all that it killed.

    Without `names` or `backends`, those of all. The period ends now at the latest.
    """
    now = int(time.time()) + 1
    until = min(now, now if until is None else until)
    if since is None:
        since = history.execute("SELECT min(since) FROM nodes_watched").fetchone()[0] or 0
    period = min(since, until), until
    wanted: dict[str, list[str]] = {}
    for name in names:
        wanted.setdefault(short_name(name), []).append(name)

    def is_named(host: str) -> bool:
        alike = wanted.get(short_name(host), ())
        return not names or any(victims.is_same_host(host, name) for name in alike)

    # Rivals for a victim, and other parts of an outage, may lie outside the period and the names.
    named = outages.touching(history, *period, is_named)
    first = min([period[0], *(outage.began_after or outage.since for outage in named)])
    last = max([until, *(outage.ended_before or outage.until or now for outage in named)])
    reach = first - victims.LEEWAY, last + victims.LEEWAY
    lost = list(victims.in_period(history, *reach))
    lost = [run for run in lost if not names or any(map(is_named, run.hosts))]
    hosts = wanted.keys() | {short_name(host) for run in lost for host in run.hosts}
    stored = outages.touching(history, *reach, lambda node: not names or short_name(node) in hosts)

    rows, unexplained = [], []
    unwatched: dict[str | None, Sequence[Span]] = {}
    for backend in sorted(backends or _backends(history, period, named, lost)):
        watch = _Watch.of(history, backend, now - fresh_seconds)
        own = [outage for outage in stored if outage.backend == backend]
        found, others = _rows(own, [run for run in lost if run.backend == backend], watch, period)
        rows += [row for row in found if is_named(row.outage.node) and _may_touch(row, period)]
        unexplained += [run for run in others if period[0] <= run.end_time < until]
        end = min(until, watch.last_poll) if watch.is_fresh else until
        unwatched[backend] = spans.outside((period[0], end), watch.spans)
    rows.sort(key=lambda row: (row.outage.since, hostlist.natural_order(row.outage.node)))
    return Outages(*period, rows, unexplained, unwatched or {None: spans.joined([period])}, names)


def of_site(
    site: Site,
    history: sqlite3.Connection,
    since: int | None,
    until: int | None,
    names: Collection[str],
    backends: Collection[str],
) -> Outages:
    fresh_seconds = max(FRESH_SECONDS, MAX_GAP_INTERVALS * site.config[settings.POLL_INTERVAL])
    return in_period(history, since, until, names, backends, fresh_seconds)


class _Watch(NamedTuple):
    spans: Sequence[Span]
    last_poll: int
    is_fresh: bool

    @classmethod
    def of(cls, history: sqlite3.Connection, backend: str, fresh_since: int) -> _Watch:
        last = outages.last_poll(history, backend) or 0
        return cls(outages.watched(history, backend, 0, LATEST_TIME), last, last >= fresh_since)


def _backends(
    history: sqlite3.Connection, period: Span, named: Iterable[Outage], lost: Iterable[Victim]
) -> set[str]:
    query = "SELECT DISTINCT backend FROM nodes_watched WHERE until >= ? AND since <= ?"
    watched = {backend for (backend,) in history.execute(query, period)}
    return watched | {outage.backend for outage in named} | {run.backend for run in lost}


def _may_touch(row: Row, period: Span) -> bool:
    outage = row.outage
    earliest = outage.since if outage.is_since_known else outage.began_after or outage.since
    latest = outage.ended_before or outage.until or 0
    is_unfinished = outage.ended_before is None
    return earliest < period[1] and (row.is_ongoing or latest + is_unfinished > period[0])


def _rows(
    stored: Iterable[Outage], lost: Sequence[Victim], watch: _Watch, period: Span
) -> tuple[list[Row], list[Victim]]:
    """One backend's outages, and those of `lost`, in order of ending, that none of them killed."""
    by_host: dict[str, list[Outage]] = {}
    ongoing = set()
    for outage in _joined(stored, watch.last_poll):
        if outage.until is None:
            outage = outage._replace(until=max(watch.last_poll, outage.since))
            ongoing.add(outage)
        by_host.setdefault(short_name(outage.node), []).append(outage)
    killed: dict[Outage, list[Victim]] = {}
    unexplained = []
    last_deaths = {run.id: run.end_time for run in lost}
    for run in lost:
        for outage in (blamed := victims.to_blame(run, by_host)):
            killed.setdefault(outage, []).append(run)
        unexplained += [] if blamed else [run]

    def row(before: Outage | None, outage: Outage, after: Outage | None) -> Row:
        seconds = round(outage.seconds_out(watch.spans))
        whole = (outage.until or 0) - outage.since
        first = (outage.began_after or outage.since) - victims.LEEWAY
        held = outage.jobs.split("\n") if outage.jobs else ()
        return Row(
            outage,
            outage in ongoing and watch.is_fresh,
            after.state if after and outage.leads_to(after) else None,
            bool(before and before.leads_to(outage)),
            seconds,
            round(outage.seconds_out(watch.spans, period)),
            0 if outage.is_folded else whole - seconds,
            killed.get(outage, ()),
            [job for job in held if last_deaths.get(job, 0) < first],
        )

    rows = [
        row(*neighbours)
        for own in by_host.values()
        for neighbours in zip([None, *own], own, [*own[1:], None])
    ]
    return rows, unexplained


def _joined(stored: Iterable[Outage], last_poll: int) -> Iterator[Outage]:
    """Each node's in order. Merged histories may each have seen a part of the same outage."""
    in_order = sorted(stored, key=lambda outage: (outage.node, outage.since, outage.first_seen))
    for _, own in itertools.groupby(in_order, lambda outage: outage.node):
        current, *further = own
        for outage in further:
            end = last_poll if current.until is None else current.until
            overlaps = outage.since < end or (outage.since == end and not current.is_until_known)
            if overlaps and (current.state, current.reason) == (outage.state, outage.reason):
                current = _as_one(current, outage, last_poll)
            else:
                yield current
                current = outage
        yield current


def _as_one(earlier: Outage, later: Outage, last_poll: int) -> Outage:
    def reach(outage: Outage) -> tuple[int, bool, bool]:
        return outage.until or last_poll, outage.until is None, bool(outage.is_until_known)

    longer = max(earlier, later, key=reach)
    fuller = max(earlier, later, key=lambda outage: outage.folded_seconds or 0)
    is_vouched = later.since < later.first_seen and later.stamp == earlier.stamp
    vouched = earlier.vouched_until, later.vouched_until, is_vouched and later.first_seen
    return earlier._replace(
        until=longer.until,
        is_until_known=longer.is_until_known,
        ended_before=longer.ended_before,
        vouched_until=max(filter(None, vouched), default=None),
        times=fuller.times,
        folded_seconds=fuller.folded_seconds,
    )
