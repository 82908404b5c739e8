"""A period's outages as JSON, or as a table with like ones on one line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

from jobmond.history.spans import Span
from jobmond.history.victims import Victim
from jobmond.queries.outages import NodeTotal, Outages, Row
from jobmond.toolkit import hostlist
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, moment, span

HEADING = "NODES", "COUNT", "STATE", "FROM", "UNTIL", "OUT", "KILLED", "REASON"
MOST_IDS = 10  # in a cell
MOST_RANKS = 10
MOST_GAPS = 3
LEAST_APART = 120  # seconds between two outages that are not alike, unless polls are further apart


def as_object(row: Row) -> dict[str, Any]:
    outage = row.outage
    return {
        "backend": outage.backend,
        "node": outage.node,
        "state": outage.state,
        "reason": outage.reason,
        "since": outage.since if outage.is_since_known else None,
        "until": outage.until if outage.is_until_known else None,
        "jobs_killed": list(dict.fromkeys(run.id for run in row.killed)),
        "jobs_stranded": row.stranded,
        "is_ongoing": row.is_ongoing,
        "next_state": row.next_state,
        "known_since": outage.since,
        "known_until": outage.until,
        "began_after": None if outage.is_since_known else outage.began_after,
        "ended_before": None if outage.is_until_known else outage.ended_before,
        "seconds_out": row.seconds,
        "unwatched_seconds": row.unwatched_seconds,
        "is_folded": outage.is_folded,
        "times": outage.times,
    }


def victim_object(run: Victim) -> dict[str, Any]:
    return {"backend": run.backend, "id": run.id, "end_time": run.end_time}


def as_json(answer: Outages) -> str:
    keys = "backend", "node", "times", "seconds_out", "jobs_killed_count"
    return json.dumps(
        {
            "since": answer.since,
            "until": answer.until,
            "outages": list(map(as_object, answer.rows)),
            "out_most": [dict(zip(keys, total)) for total in answer.totals()],
            "killed_without_outage": list(map(victim_object, answer.unexplained)),
            "unwatched": [
                {"backend": backend, "since": since, "until": until}
                for backend, gaps in answer.unwatched.items()
                for since, until in gaps
            ],
        }
    )


def as_text(answer: Outages, screen: Screen, interval: int, is_unfolded: bool) -> str:
    """`interval` is that of the polls."""
    form = "%b %d %H:%M" if answer.until - _earliest(answer) < 300 * 86400 else "%Y-%m-%d %H:%M"
    parts = []
    if answer.rows:
        apart = max(LEAST_APART, 2 * interval)
        groups = [[row] for row in answer.rows] if is_unfolded else _folded(answer.rows, apart)
        lines = [_line(alike, form, None if is_unfolded else MOST_IDS) for alike in groups]
        table = screen.table([HEADING, *lines], {1, 5}, [1, 5], whole=(2,), wraps=[0, 3, 4, 6, 7])
        parts.append(table)
    totals = answer.totals()
    if len(totals) > 1 and len(groups) > 1:
        parts.append(_ranking(totals, screen))
    return "\n\n".join([*parts, screen.prose("\n".join(_sentences(answer, len(totals))))])


def _earliest(answer: Outages) -> int:
    return min([answer.since, *(row.outage.since for row in answer.rows[:1])])


def _folded(rows: Iterable[Row], apart: int) -> list[list[Row]]:
    kinds: dict[object, list[Row]] = {}
    for row in rows:
        outage = row.outage
        ends = outage.is_since_known, outage.is_until_known, row.is_ongoing, row.next_state
        kind = outage.backend, outage.state, outage.reason, ends, outage.is_folded
        kinds.setdefault((kind, bool(row.unwatched_seconds)), []).append(row)
    groups = [
        alike
        for kind in kinds.values()
        for together in _near(kind, lambda row: row.outage.since, apart)
        for alike in _near(together, lambda row: row.outage.until or 0, apart)
    ]
    return sorted(groups, key=lambda alike: min(row.outage.since for row in alike))


def _near(rows: Iterable[Row], time: Callable[[Row], int], apart: int) -> Iterator[list[Row]]:
    """Groups in which each follows soon on the one before, and no node comes twice."""
    group: dict[str, Row] = {}
    latest = 0
    for row in sorted(rows, key=time):
        if group and (time(row) - latest > apart or row.outage.node in group):
            yield list(group.values())
            group = {}
        group[row.outage.node], latest = row, time(row)
    yield list(group.values())


def _line(alike: Sequence[Row], form: str, most_ids: int | None) -> tuple[object, ...]:
    first, outage = alike[0], alike[0].outage
    since = _times([row.outage.since for row in alike], form)
    until = _times([row.outage.until or 0 for row in alike], form)
    is_exact = outage.is_since_known and (outage.is_until_known or first.is_ongoing)
    is_exact = is_exact and not first.unwatched_seconds
    seconds = sorted(row.seconds for row in alike)
    lengths = " to ".join(dict.fromkeys([span(seconds[0]), span(seconds[-1])]))
    killed = [run.id for row in alike for run in row.killed]
    return (
        _names(row.outage.node for row in alike),
        len(alike),
        outage.state,
        since if outage.is_since_known else f"before {since}",
        "still out" if first.is_ongoing else until if outage.is_until_known else f"after {until}",
        lengths if is_exact else f">{lengths}" if seconds[-1] else None,
        _ids(killed, most_ids),
        "; ".join(_remarks(alike, most_ids)),
    )


def _remarks(alike: Sequence[Row], most_ids: int | None) -> Iterator[str]:
    first = alike[0]
    if first.outage.reason:
        yield first.outage.reason
    if first.outage.is_folded:
        times = sorted({row.outage.times for row in alike})
        number = f"{times[0]} to {times[-1]}" if times[1:] else times[0]
        yield "folded: it kept changing" if times == [1] else f"folded: out {number} times"
    if first.next_state:
        is_same = first.next_state == first.outage.state
        yield "then for another reason" if is_same else f"then {first.next_state}"
    if first.unwatched_seconds:
        yield f"not watched for {span(max(row.unwatched_seconds for row in alike))} of it"
    if stranded := [job for row in alike for job in row.stranded]:
        yield f"jobs on it then: {_ids(stranded, most_ids)}"


def _times(times: Sequence[int], form: str) -> str:
    first, last = moment(min(times), form), moment(max(times), form)
    return first if first == last else f"{first} to {last.removeprefix(first[:-5])}"


def _names(nodes: Iterable[str]) -> str:
    return hostlist.fold(sorted(nodes, key=hostlist.natural_order))


def _ids(ids: Iterable[str], most: int | None) -> str:
    distinct = sorted(set(ids), key=hostlist.natural_order)
    more = len(distinct) - (most or len(distinct))
    return ", ".join(distinct[:most]) + (f" and {more:,} more" if more > 0 else "")


def _ranking(totals: Sequence[NodeTotal], screen: Screen) -> str:
    ranks: dict[tuple[str, int, str], list[str]] = {}
    for total in totals:
        ranks.setdefault((total.backend, total.times, span(total.seconds)), []).append(total.node)
    lines = [(_names(nodes), times, length) for (_, times, length), nodes in ranks.items()]
    heading = "OUT MOST", "TIMES", "IN THE PERIOD"
    return screen.table([heading, *lines[:MOST_RANKS]], {1, 2}, wraps=[0])


def _sentences(answer: Outages, nodes: int) -> Iterator[str]:
    period = f"From {moment(answer.since)} to {moment(answer.until)}"
    if nodes:
        killed = {(run.backend, run.id) for row in answer.rows for run in row.killed}
        were = "was" if nodes == 1 else "were"
        cost = (
            f"That killed {counted(len(killed), 'job')}"
            if killed
            else "No job is known to have died of it"
        )
        yield f"{period}, {counted(nodes, 'node')} {were} out. {cost}."
    else:
        what = " or ".join(sorted(answer.states))
        yield f"{period}, no outage was seen{what and f' in which a node was {what}'}."
        if answer.names:
            yield "A misspelt name gives the same answer: only nodes that were out are on record."
    if answer.unexplained:
        ids = _ids((run.id for run in answer.unexplained), MOST_IDS)
        yield f"Lost to a node's failure, for which no outage was seen: {ids}."
    if any(row.stranded for row in answer.rows):
        yield "The scheduler has not said that the outage killed the jobs that were on it then."
    if any(row.outage.is_folded for row in answer.rows):
        yield "Folded outages show their worst state, with its last reason."
    for backend, gaps in answer.unwatched.items():
        if gaps:
            yield _unknown_time(f"{backend}'s" if len(answer.unwatched) > 1 else "the", gaps)


def _unknown_time(whose: str, gaps: Sequence[Span]) -> str:
    """It names the longest gaps, so that a few restarts do not hide a lost week."""
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[:MOST_GAPS]
    times = [f"{span(until - since)} from {moment(since)}" for since, until in sorted(longest)]
    if others := len(gaps) - len(longest):
        total = span(sum(until - since for since, until in gaps))
        times.append(f"and {counted(others, 'shorter gap')}; {total} in all")
    return f"Outages may be missing where {whose} nodes were not watched: {', '.join(times)}."
