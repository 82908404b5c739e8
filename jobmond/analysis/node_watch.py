"""What the alerts remember of nodes between polls: when each was closed, and when it went out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jobmond.config import alert_settings
from jobmond.config.setting import Config
from jobmond.model import Node

MOST_NODES = 50_000  # that are remembered; those that were entered first give way
LONG_AGO = 0  # as the time of a closing that is no news
SEEN_STEP = 600  # seconds, so that the state's file does not change at every poll


def is_closed(node: Node) -> bool:
    """By an administrator or a health check, or after an error."""
    return (node.drained or node.state == "offline") and not node.is_out_by_plan


def is_out(node: Node) -> bool:
    return is_closed(node) or (node.state == "down" and not node.is_out_by_plan)


class NodeWatch:
    def __init__(self, config: Config) -> None:
        self._new_seconds = 60 * config[alert_settings.DRAINED_MINUTES]
        self._flapping_seconds = 60 * config[alert_settings.FLAPPING_MINUTES]
        self._flapping_times = config[alert_settings.FLAPPING_TIMES]
        self._seen: int | None = None  # roughly when the nodes were last listed
        self._out: dict[str, int | None] = {}  # when it was closed; None if it is only down
        self._departures: dict[str, list[int]] = {}  # when it went out, the last few times

    def is_watching(self, now: float) -> bool:
        """Not after a long pause, when what has changed may have changed long ago."""
        return self._seen is not None and now - self._seen <= self._new_seconds + SEEN_STEP

    def see(self, nodes: Sequence[Node], now: float) -> None:
        """A node that is not listed, or whose state is unknown, stays as it was."""
        time, is_watching = int(now), self.is_watching(now)
        self._seen = time - time % SEEN_STEP
        for node in nodes:
            if is_out(node):
                self._note_out(node, time, is_watching)
            elif self._out and node.state != "unknown" and not node.is_out_by_plan:
                self._out.pop(node.name, None)
        self._forget(time)

    def newly_closed(self, nodes: Sequence[Node], now: float) -> list[Node]:
        oldest = max(now - self._new_seconds, LONG_AGO)
        names = {name for name, time in self._out.items() if time and time > oldest}
        return [node for node in nodes if node.name in names and is_out(node)] if names else []

    def flapping(self, nodes: Sequence[Node]) -> list[Node]:
        often = self._flapping_times
        names = {name for name, times in self._departures.items() if len(times) >= often}
        return [node for node in nodes if node.name in names] if names else []

    def _note_out(self, node: Node, time: int, is_watching: bool) -> None:
        has_just_gone = is_watching and node.name not in self._out
        if has_just_gone and node.state != "powered_down":
            earlier = self._departures.get(node.name, [])
            self._departures[node.name] = [*earlier, time][-self._flapping_times :]
        if self._out.setdefault(node.name, None) is not None or not is_closed(node):
            return  # the first time stays, since a scheduler's own moves with each new reason
        # Whoever drains a node that is down knows of it. One that sleeps may be closed for that.
        if node.state == "powered_down" or (node.state == "down" and not has_just_gone):
            self._out[node.name] = LONG_AGO
        else:
            self._out[node.name] = min(node.since or (time if is_watching else LONG_AGO), time)

    def _forget(self, time: int) -> None:
        oldest = time - self._flapping_seconds
        self._departures = {
            name: recent
            for name, times in self._departures.items()
            if (recent := [went for went in times if oldest < went <= time + SEEN_STEP])
        }
        for remembered in (self._out, self._departures):
            for name in list(remembered)[:-MOST_NODES]:
                del remembered[name]

    def save_state(self) -> Mapping[str, Any] | None:
        if self._seen is None:
            return None
        return {"seen": self._seen, "out": self._out, "departures": self._departures}

    def restore_state(self, saved: Any) -> None:
        seen = int(saved["seen"])
        out = {name: None if time is None else int(time) for name, time in saved["out"].items()}
        departures = {name: list(map(int, times)) for name, times in saved["departures"].items()}
        self._seen, self._out, self._departures = seen, out, departures
