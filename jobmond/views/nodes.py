"""Nodes as JSON, or as a table with like nodes on one line."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.model import Node
from jobmond.queries.nodes import STATES, Row, strays_on
from jobmond.toolkit import hostlist
from jobmond.toolkit.numbers import known_sum
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, moment, size, span
from jobmond.views import json_objects
from jobmond.views.headline import with_age

HEADING = (
    "NODES",
    "COUNT",
    "STATE",
    "CORES",
    "FREE",
    "GPUS",
    "FREE",
    "MEM-FREE",
    "FAILED",
    "SINCE",
    "EMPTY-BY",
    "NOTE",
)
SIZES = ("cores", "cores_free", "gpus", "gpus_free")


def as_json(rows: Sequence[Row], polls: Sequence[Poll]) -> str:
    nodes = [
        {**json_objects.node_object(row.poll, row.node), "is_black_hole": row.is_black_hole}
        for row in rows
    ]
    strays = json_objects.rows(polls, lambda poll: strays_on(rows, poll))
    return json.dumps({"nodes": nodes, "strays": strays, **json_objects.about(polls)})


def as_text(rows: Sequence[Row], polls: Sequence[Poll], screen: Screen, is_unfolded: bool) -> str:
    if not rows:
        total = sum(len(poll.nodes or ()) for poll in polls)
        return with_age(f"None of {counted(total, 'node')} matches.", polls, screen)
    groups: dict[object, list[Row]] = {}
    for row in sorted(rows, key=_order):
        node = row.node
        likeness = node.state, node.cores, node.gpus, _failed(node), _since(row), _note(row)
        # One job without a limit must not hide when all the other nodes will be empty.
        key = row.poll.backend, likeness, _has_no_end(node), is_unfolded and node.name
        groups.setdefault(key, []).append(row)
    lines = [HEADING, *map(_line, groups.values())]
    # On a narrow terminal, EMPTY-BY comes before the free sizes only where somebody waits for it.
    is_awaited = is_unfolded or any(_is_draining(row.node) for row in rows)
    spare = [6, 5, 3, 1, 7, 4] if is_awaited else [6, 5, 3, 1, 10, 7, 4]
    table = screen.table(lines, {1, 3, 4, 5, 6, 7, 8}, spare=spare, whole=(9, 10), wraps=[0, 11])
    states = Counter(sorted((row.node.state for row in rows), key=STATES.index))
    summary = ", ".join(f"{number} {state.replace('_', ' ')}" for state, number in states.items())
    if any(row.node.jobs_failed for row in rows):
        summary += (
            ". FAILED is of the jobs that ended on each node in the last hour, as far as known."
        )
    return with_age(f"{table}\n\n{screen.prose(summary)}", polls, screen)


def strays_as_text(rows: Sequence[Row], polls: Sequence[Poll], screen: Screen) -> str:
    lines = []
    for stray in (stray for poll in polls for stray in strays_on(rows, poll)):
        origin = f"left by job {stray.job}" if stray.job else ""
        note = "a login session" if stray.is_login else origin
        age = span(stray.age_seconds)
        lines.append((stray.node, stray.owner, stray.command, stray.processes, age, note))
    if lines:
        heading = "NODE", "USER", "COMMAND", "PROCESSES", "AGE", "NOTE"
        text = screen.table([heading, *lines], {3, 4})
    else:
        text = screen.prose("No strays are known. It takes the node backend to find them.")
    return with_age(text, polls, screen)


def _order(row: Row) -> tuple[object, ...]:
    node, name = row.node, hostlist.natural_order(row.node.name)
    is_quiet = node.state not in STATES[:3] and not node.jobs_failed
    return not row.is_black_hole, is_quiet, STATES.index(node.state), row.poll.backend, name


def _line(alike: Sequence[Row]) -> tuple[object, ...]:
    nodes, first = [row.node for row in alike], alike[0]
    names = hostlist.fold([node.name for node in nodes])
    sizes = [known_sum(getattr(node, field) for node in nodes) for field in SIZES]
    memory = size(known_sum(node.memory_free_bytes for node in nodes))
    about = _failed(nodes[0]), _since(first), _empty_by(alike), _note(first)
    return names, len(nodes), nodes[0].state, *sizes, memory, *about


def _when(row: Row, time: int | None) -> str:
    is_near = time and abs(row.poll.as_of - time) < 180 * 86400
    return moment(time, "%b %d %H:%M" if is_near else "%Y-%m-%d") if time else ""


def _since(row: Row) -> str:
    return _when(row, row.node.since)


def _is_draining(node: Node) -> bool:
    return node.state == "offline" and node.is_empty is False


def _has_no_end(node: Node) -> bool:
    return not (node.is_empty or node.empty_by)


def _empty_by(alike: Sequence[Row]) -> str:
    """When the last of them is."""
    if _has_no_end(alike[0].node):
        return "unknown"
    return _when(alike[0], max(row.node.empty_by or 0 for row in alike)) or "now"


def _failed(node: Node) -> str | None:
    if node.jobs_failed is None:
        return None
    return f"{node.jobs_failed}/{node.jobs_ended}" if node.jobs_failed else "0"


def _booking(row: Row) -> str:
    until = row.node.free_until
    return f"{row.node.booked_for} from {moment(until, '%b %d %H:%M')}" if until else "planned"


def _note(row: Row) -> str:
    node = row.node
    notes = (
        row.is_black_hole and "black hole",
        node.reason,
        node.maintenance_until and f"reserved until {_when(row, node.maintenance_until)}",
        _is_draining(node) and "jobs are still running",
        node.cores_withheld and node.withheld_for,
        node.cores_free and node.booked_for and _booking(row),
        row.has_strays and "strays",
    )
    return "; ".join(str(note) for note in notes if note)
