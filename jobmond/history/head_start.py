"""Sums the days that an import has left behind, while it waits for more runs.

If a later run changes such a day after all, the day is summed again at the end.
"""

from __future__ import annotations

import sqlite3
from typing import Callable

from jobmond.history import retention, summed
from jobmond.history.file import transaction


class HeadStart:
    def __init__(self, history: sqlite3.Connection, most_bytes: int) -> None:
        self._history, self._most_bytes = history, most_bytes
        self._summed_until = 0.0

    def sum_until(self, settled: float, has_time: Callable[[], bool]) -> None:
        if retention.has_room_for_sums(self._history, self._most_bytes):
            summed.sum_missing(self._history, settled, has_time=has_time)
            self._summed_until = max(self._summed_until, settled)

    def give_way_to_runs(self) -> None:
        """If the import has filled the history since, its room is shared out anew."""
        if self._summed_until and not retention.has_room_for_sums(self._history, self._most_bytes):
            with transaction(self._history):
                summed.forget(self._history, 0, int(self._summed_until))
