"""Gives the demo's first poll the past that some alerts need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jobmond.analysis.analyst import Analyst
from jobmond.analysis.poll import Poll
from jobmond.demo.example import HOUR
from jobmond.model import Node
from jobmond.polling.collectors import Collected
from jobmond.polling.poller import Reading
from jobmond.toolkit import measures


class DemoAnalyst(Analyst):
    def analyse(self, reading: Reading, *others: Any, **named: Any) -> Poll:
        if reading.snapshot.nodes and not self.watch.is_watching(reading.as_of):
            self._replay_the_night(reading.snapshot.nodes, reading.as_of)
        if any(part.figures.get(measures.ACCOUNTING_QUEUE) for part in reading.collected):
            # That is why the scheduler's messages for it pile up.
            dead = Collected("", None, {}, [], outage="Connection refused", is_accounting=True)
            reading = reading._replace(collected=[*reading.collected, dead])
        return super().analyse(reading, *others, **named)

    def _replay_the_night(self, nodes: Sequence[Node], now: float) -> None:
        """The node that is down has come and gone, where the scheduler dates a closing.

        Where it does not, the closed node was closed in the night.
        """
        is_dated = any(node.since for node in nodes if node.state == "offline")
        state = "down" if is_dated else "offline"
        well = [Node(node.name, "idle") if node.state == state else node for node in nodes]
        for hours, listed in zip(range(9, 3, -1), (well, nodes) * (3 if is_dated else 1)):
            self.watch.see(listed, now - hours * HOUR)
