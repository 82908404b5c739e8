"""What has happened to an alert: the unit of the log, the history and the messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jobmond.toolkit import hostlist
from jobmond.toolkit.terminal import moment, printable, shorten

KINDS = ("opened", "worsened", "closed")
CANNOT_POLL = "cannot be polled"


class Event(NamedTuple):
    time: int  # of the first poll that showed it
    backend: str
    event: str  # one of KINDS
    rule: str
    level: str
    subject: str
    text: str
    nodes: tuple[str, ...] = ()  # that have joined the alert, or left it
    since: int | None = None  # when the alert opened
    # For a closing that nobody saw, when it last held. It ended between then and `time`.
    last_seen: int | None = None

    @property
    def headline(self) -> str:
        """The text, and which of its nodes are the news."""
        has_joined = self.event == "worsened" and self.nodes
        return f"{self.text}; new: {label(self.nodes)}" if has_joined else self.text

    @property
    def sentence(self) -> str:
        """The headline, and for a closing that nobody saw, when that may have been."""
        if self.last_seen is None:
            return self.headline
        between = f"between {moment(self.last_seen)} and {moment(self.time)}"
        return f"{self.text} (at some time {between}, which jobmond could not watch)"

    def without_cause(self) -> Event:
        """Without a failed command's own words, which may quote a job."""
        if self.rule == "collector":
            return self._replace(text=re.sub(r" \(.*\)", "", self.text))
        return self._replace(text="".join(self.text.partition(CANNOT_POLL)[:2]))


def restored(fields: Mapping[str, Any]) -> Event:
    """From JSON. Raises ValueError or TypeError if the fields are no event."""
    event = Event(**fields)
    event = event._replace(nodes=tuple(event.nodes))
    times = event.time, event.since or 0, event.last_seen or 0
    if {*map(type, times)} != {int} or {*map(type, (*event[1:7], *event.nodes))} != {str}:
        raise ValueError("it is no alert")
    return event


def in_order(nodes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(nodes), key=hostlist.natural_order))


def label(nodes: Sequence[str]) -> str:
    """For nodes that are `in_order`. The number comes first, since a subject line may be cut."""
    folded = shorten(printable(hostlist.fold(nodes)), 120)
    return f"{len(nodes):,} nodes, {folded}" if len(nodes) > 3 else folded
