"""The cap on strings: which jobs get a record, so that gmond never holds more than twice the cap.

gmond keeps a record for minutes after its job has gone, so the cap on one poll's strings is not
enough. Those that it may still hold are counted too.
"""

from __future__ import annotations

import base64
import json
import math
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from jobmond.model import ENDED, HOLDING, Job

HELD_PER_CAP = 2
SPARE_NAMES = 8  # for lists of nodes, which are sent even when gmond is full


class StringBudget:
    """Backends share the cap on strings. Each has an equal part, and what the others leave.

    `kept_seconds` is how long gmond may keep a string after it was last sent.
    """

    def __init__(self, cap: int | None, backends: Sequence[str], kept_seconds: int = 0) -> None:
        self.cap = cap
        self.used = dict.fromkeys(backends, (cap or 0) // len(backends))
        self.held = {backend: HeldNames(kept_seconds) for backend in backends}
        self.lock = threading.Lock()  # for one backend's whole choice of records

    def allowance(self, backend: str) -> float:
        """How many strings the backend may send in one poll."""
        if self.cap is None:
            return math.inf
        others = sum(self.used.values()) - self.used[backend]
        return max(self.cap // len(self.used), self.cap - others)

    def most_held(self, backend: str) -> float:
        """How many of its strings gmond may hold, those of earlier polls included."""
        if self.cap is None:
            return math.inf
        for held in self.held.values():
            held.forget_deleted()
        part = self.cap // len(self.held)
        others = sum(
            max(len(held.until), part) for name, held in self.held.items() if name != backend
        )
        return HELD_PER_CAP * self.cap - others - min(SPARE_NAMES, self.cap // 10)


class HeldNames:
    """The names of one backend's strings that gmond may still hold."""

    def __init__(self, kept_seconds: int) -> None:
        self._kept_seconds = kept_seconds
        self.until: dict[str, int] = {}  # the time by which gmond has deleted each

    def note(self, names: Iterable[str]) -> None:
        step = max(self._kept_seconds // 6, 1)  # coarse, so that the state file changes seldom
        deleted = math.ceil((time.time() + self._kept_seconds) / step) * step
        self.until.update(dict.fromkeys(names, deleted))

    def forget_deleted(self) -> None:
        now = time.time()
        latest = int(now) + 2 * self._kept_seconds  # a later time means that the clock was set back
        times = set(self.until.values())
        if times and not now < min(times) <= max(times) <= latest:
            self.until = {name: min(end, latest) for name, end in self.until.items() if end > now}

    def save_state(self) -> str:
        """Compressed, since it is written at most polls and its names are much alike."""
        return base64.b64encode(zlib.compress(json.dumps(self.until).encode(), 1)).decode()

    def restore_state(self, saved: Any) -> None:
        until = json.loads(zlib.decompress(base64.b64decode(saved)))
        self.until = {name: int(end) for name, end in until.items()}


def kept_from(state: str) -> float:
    """The share of the room past the cap that jobs in this state leave for more important ones."""
    return 0 if state == "running" else 0.75 if state in ENDED else 0.25


def by_claim(state: str, jobs: Sequence[Job]) -> list[Job]:
    """Jobs of one state, with the best claim to a record first.

    Of those that hold nodes, that is the longest-running. Of the others, each owner gets a turn,
    so that one user's thousands cannot push out everybody else's.
    """
    if state in HOLDING:
        return sorted(jobs, key=lambda job: job.start_time or math.inf)
    turns: Counter[str | None] = Counter()

    def turn(job: Job) -> int:
        turns[job.owner] += 1
        return turns[job.owner]

    return sorted(jobs, key=turn)
