"""Keeps a node that was just resumed from being reported as down."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond.analysis.alert_endings import members
from jobmond.analysis.alerts import Alert
from jobmond.model import Node

AWAIT_PING = 2  # polls for which a node that was resumed may be down without that being news


class Resumes:
    """Slurm calls a node that was resumed or undrained not responding, until its next ping.

    Such a node is down, and has lost the scheduler's time that it had while it was out.
    """

    def __init__(self) -> None:
        self._polls: dict[str, int] = {}  # by node, since it was last out with such a time
        self._postponed = 0  # polls in a row

    def sifted(self, alerts: Sequence[Alert], nodes: Sequence[Node]) -> list[Alert]:
        """The text and the level of `nodes_down` count those nodes, so all of it waits.

        Not for long, though, or resuming one node after another would hide a real failure.
        """
        resumed = self._just_resumed(nodes)
        self._postponed = self._postponed + 1 if resumed else 0
        sifted = []
        for alert in alerts:
            if alert.rule != "nodes_down" or resumed.isdisjoint(members(alert)):
                sifted.append(alert)
            elif self._postponed > AWAIT_PING:
                others = tuple(name for name in members(alert) if name not in resumed)
                sifted += [alert._replace(members=others)] if others else []
        return sifted

    def _just_resumed(self, nodes: Sequence[Node]) -> set[str]:
        before, self._polls = self._polls, {}
        for node in nodes:
            if node.since:
                self._polls[node.name] = 0
            elif node.state == "down" and before.get(node.name, AWAIT_PING) < AWAIT_PING:
                self._polls[node.name] = before[node.name] + 1
        return {name for name, polls in self._polls.items() if polls}
