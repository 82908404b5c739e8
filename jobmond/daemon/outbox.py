"""The events that wait for one destination, and when to try to hand them over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jobmond.analysis.alert_events import Event, restored

MOST_WAITING = 1000
# These are numbers of poll intervals.
QUIET = 4.5  # without a further event, after which a burst is over
LONGEST_BURST = 12
LONGEST_PAUSE = 30  # between two tries


class Outbox:
    """Times are on the monotonic clock. With `most_tries` of None, it tries for ever."""

    def __init__(self, gathers: bool, most_tries: int | None) -> None:
        self.given_up = 0  # since the last success
        self._gathers, self._most_tries = gathers, most_tries
        self._waiting: list[Event] = []
        self._tries: dict[Event, int] = {}
        self._first = self._last = self._failed_at = float("-inf")
        self._failures = 0

    def add(self, events: Sequence[Event], now: float) -> None:
        if events:
            self._first, self._last = self._first if self._waiting else now, now
            self._waiting += events
            self._give_up(self._waiting[:-MOST_WAITING])

    def due(self, now: float, interval: float) -> list[Event]:
        """All that waits, if its time has come."""
        time = min(self._last + QUIET * interval, self._first + LONGEST_BURST * interval)
        pause = min(2 ** min(self._failures - 1, 10), LONGEST_PAUSE) * interval
        is_due = (now >= time or not self._gathers) and now >= self._failed_at + pause
        return list(self._waiting) if is_due else []

    def succeed(self, events: Sequence[Event], now: float) -> None:
        self._remove(events)
        self.given_up, self._first = 0, now
        self.forgive()

    def fail(self, events: Sequence[Event], now: float) -> int:
        """Returns how many of them are given up."""
        self._failures, self._failed_at = self._failures + 1, now
        if self._most_tries is None:
            return 0
        self._tries = {event: self._tries.get(event, 0) + 1 for event in events}
        spent = [event for event in events if self._tries[event] >= self._most_tries]
        self._give_up(spent)
        return len(spent)

    def forgive(self) -> None:
        """The next try need not wait, as after new settings."""
        self._failures, self._failed_at = 0, float("-inf")

    def clear(self) -> None:
        self._waiting, self.given_up = [], 0

    def save_state(self) -> Any:
        return {"waiting": [event._asdict() for event in self._waiting], "given_up": self.given_up}

    def restore_state(self, saved: Any) -> None:
        self._waiting, self.given_up = list(map(restored, saved["waiting"])), int(saved["given_up"])

    def _give_up(self, events: Sequence[Event]) -> None:
        self._remove(events)
        self.given_up += len(events)

    def _remove(self, events: Sequence[Event]) -> None:
        gone = set(events)
        self._waiting = [event for event in self._waiting if event not in gone]
