"""Which nodes are out, fail their jobs, or have processes of no job?"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence, Set
from typing import NamedTuple

from jobmond.analysis.poll import Poll
from jobmond.analysis.usage import Stray
from jobmond.model import Node

STATES = ("down", "offline", "unknown", "mixed", "allocated", "idle", "powered_down")  # as listed


class Filters(NamedTuple):
    """An empty one lets every node through."""

    names: Set[str]
    queues: Set[str]
    states: Collection[str]

    def matches(self, node: Node) -> bool:
        return (
            (not self.names or not self.names.isdisjoint({node.name, node.name.partition(".")[0]}))
            and (not self.queues or not self.queues.isdisjoint(node.queues))
            and (not self.states or node.state in self.states)
        )


class Row(NamedTuple):
    poll: Poll
    node: Node
    is_black_hole: bool
    has_strays: bool


def matching(polls: Sequence[Poll], filters: Filters) -> Iterator[Row]:
    for poll in polls:
        holes = {alert.subject for alert in poll.alerts if alert.rule == "black_hole"}
        with_strays = {stray.node for stray in poll.overview.strays if not stray.is_login}
        for node in filter(filters.matches, poll.nodes or ()):
            yield Row(poll, node, node.name in holes, node.name in with_strays)


def strays_on(rows: Sequence[Row], poll: Poll) -> list[Stray]:
    names = {row.node.name for row in rows if row.poll is poll}
    return [stray for stray in poll.overview.strays if stray.node in names]
