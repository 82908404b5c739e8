"""`jobmond nodes`: which nodes are out, why and since when, with like nodes on one line."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.analysis.poll import Poll
from jobmond.analysis.usage import Stray
from jobmond.cli import Parser, cluster_poll, common, one_poll, options
from jobmond.cli.assembly import Assembly
from jobmond.errors import ReadError
from jobmond.model import Node
from jobmond.toolkit import hostlist
from jobmond.toolkit.numbers import known_sum
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, moment, span
from jobmond.views import json_objects

STATES = ("down", "offline", "unknown", "mixed", "allocated", "idle", "powered_down")  # as listed


class Row(NamedTuple):
    poll: Poll
    node: Node
    is_black_hole: bool
    has_strays: bool


def add_arguments(parser: Parser) -> None:
    parser.description = "Lists the nodes, first those that are out of service or fail jobs."
    add = parser.add_argument
    add("names", nargs="*", metavar="NODE", help="only these; ranges such as n[01-10] will do")
    options.add_shared(parser, ganglia=True)
    add("--queue", action="append", metavar="NAME", help="only the nodes of this queue; repeatable")
    add(
        "--state",
        action="extend",
        type=options.words_among(STATES, {"drained": "offline", "drain": "offline"}),
        help=f"only nodes in this state: {', '.join(STATES)}; repeatable",
    )
    add("--strays", action="store_true", help="list the processes of no job on those nodes")
    add("--all", action="store_true", help="a line for each node")
    add("--format", choices=("table", "text", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    names, queues = common.hosts(arguments.names), options.names(arguments.queue)
    assembly = Assembly(options.chosen(arguments))
    polls = cluster_poll.polls(assembly, asks=lambda collector: False)
    if all(poll.nodes is None for poll in polls):
        if status := one_poll.conclude(assembly, polls):
            return status
        raise ReadError("the input lists no nodes" if arguments.input else "no nodes are known")
    holes = {
        (poll.backend, one.subject)
        for poll in polls
        for one in poll.alerts
        if one.rule == "black_hole"
    }
    with_strays = {
        (poll.backend, one.node)
        for poll in polls
        for one in poll.overview.strays
        if not one.is_login
    }
    rows = [
        Row(
            poll, node, (poll.backend, node.name) in holes, (poll.backend, node.name) in with_strays
        )
        for poll in polls
        for node in poll.nodes or ()
        if (not names or names & {node.name, node.name.partition(".")[0]})
        and (not queues or queues.intersection(node.queues))
        and (not arguments.state or node.state in arguments.state)
    ]
    chosen = {(row.poll.backend, row.node.name) for row in rows}

    def strays_of(poll: Poll) -> list[Stray]:
        return [one for one in poll.overview.strays if (poll.backend, one.node) in chosen]

    screen = Screen.of_stdout()
    if arguments.format == "json":
        nodes = [
            {**json_objects.node_object(row.poll, row.node), "is_black_hole": row.is_black_hole}
            for row in rows
        ]
        print(
            json.dumps(
                {
                    "nodes": nodes,
                    "strays": json_objects.rows(polls, strays_of),
                    **json_objects.about(polls),
                }
            )
        )
    elif arguments.strays:
        cluster_poll.show(
            screen, _strays_table([one for poll in polls for one in strays_of(poll)], screen), polls
        )
    else:
        total = sum(len(poll.nodes or ()) for poll in polls)
        text = (
            as_table(rows, screen, arguments.all)
            if rows
            else f"None of {counted(total, 'node')} matches."
        )
        cluster_poll.show(screen, text, polls)
    return one_poll.conclude(assembly, polls)


def as_table(rows: Sequence[Row], screen: Screen, is_unfolded: bool) -> str:
    groups: dict[object, list[Row]] = {}
    for row in sorted(rows, key=_order):
        node = row.node
        likeness = (
            row.poll.backend,
            node.state,
            node.cores,
            node.gpus,
            _failed(node),
            _since(row),
            _note(row),
        )
        groups.setdefault((likeness, is_unfolded and node.name), []).append(row)
    heading = (
        "NODES",
        "COUNT",
        "STATE",
        "CORES",
        "FREE",
        "GPUS",
        "FREE",
        "FAILED",
        "SINCE",
        "NOTE",
    )
    lines = [heading, *map(_line, groups.values())]
    table = screen.table(
        lines, right={1, 3, 4, 5, 6, 7}, spare=[6, 5, 3, 4, 1], whole=(8,), wraps=[0, 9]
    )
    states = Counter(
        row.node.state for row in sorted(rows, key=lambda row: STATES.index(row.node.state))
    )
    summary = ", ".join(f"{number} {state.replace('_', ' ')}" for state, number in states.items())
    if any(row.node.jobs_failed for row in rows):
        summary += (
            ". FAILED is of the jobs that ended on each node in the last hour, as far as known."
        )
    return f"{table}\n\n{screen.prose(summary)}"


def _strays_table(strays: Sequence[Stray], screen: Screen) -> str:
    if not strays:
        return screen.prose("No strays are known. It takes the node backend to find them.")
    lines = [
        (
            one.node,
            one.owner,
            one.command,
            one.processes,
            span(one.age_seconds),
            "a login session" if one.is_login else f"left by job {one.job}" if one.job else "",
        )
        for one in strays
    ]
    return screen.table([("NODE", "USER", "COMMAND", "PROCESSES", "AGE", "NOTE"), *lines], {3, 4})


def _order(row: Row) -> tuple[object, ...]:
    node = row.node
    is_quiet = node.state not in STATES[:3] and not node.jobs_failed
    place = STATES.index(node.state)
    return (
        not row.is_black_hole,
        is_quiet,
        place,
        row.poll.backend,
        hostlist.natural_order(node.name),
    )


def _line(alike: Sequence[Row]) -> tuple[object, ...]:
    nodes, first = [row.node for row in alike], alike[0].node
    return (
        hostlist.fold([node.name for node in nodes]),
        len(nodes),
        first.state,
        *(
            known_sum(getattr(node, size) for node in nodes)
            for size in ("cores", "cores_free", "gpus", "gpus_free")
        ),
        _failed(first),
        _since(alike[0]),
        _note(alike[0]),
    )


def _since(row: Row) -> str:
    since = row.node.since
    is_recent = since and abs(row.poll.as_of - since) < 180 * 86400
    return moment(since, "%b %d %H:%M" if is_recent else "%Y-%m-%d") if since else ""


def _failed(node: Node) -> str | None:
    if node.jobs_failed is None:
        return None
    return f"{node.jobs_failed}/{node.jobs_ended}" if node.jobs_failed else "0"


def _note(row: Row) -> str:
    node = row.node
    is_emptying = node.state == "offline" and node.cores_used
    notes = (
        row.is_black_hole and "black hole",
        node.reason,
        is_emptying and "jobs are still running",
        node.cores_withheld and node.withheld_for,
        row.has_strays and "strays",
    )
    return "; ".join(str(note) for note in notes if note)
