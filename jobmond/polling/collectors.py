"""Runs a backend's collectors, each at its own interval, so that none can delay a poll."""

from __future__ import annotations

import threading
import time
from typing import NamedTuple

from jobmond.config import settings
from jobmond.errors import explain
from jobmond.model import Figures, Measure
from jobmond.polling import collector_settings
from jobmond.polling.sources.source import Source
from jobmond.toolkit import threads

MAX_AGE_INTERVALS = 3  # for how long a collector's last good result serves


class Collected(NamedTuple):
    """What a collector adds to one poll."""

    name: str
    is_up: bool | None  # None while its first answer is awaited
    figures: Figures
    problems: list[str]


class _Good(NamedTuple):
    time: float  # monotonic
    figures: Figures
    problems: list[str]


class Collection:
    """One collector over time."""

    def __init__(self, source: Source) -> None:
        assert source.collector
        backend = source.backend
        interval = backend.config[collector_settings.interval(backend.name, type(source.collector))]
        self.name = source.collector.name
        self._source = source
        self._poll_interval = backend.config[settings.POLL_INTERVAL]
        self._interval = max(interval, self._poll_interval)  # it is started by polls
        self._thread: threading.Thread | None = None
        self._started = float("-inf")
        self._good: _Good | None = None
        self._failure: str | None = None

    def start_if_due(self) -> None:
        # The poll that is nearest to its time starts it, even if that is a moment early.
        is_due = time.monotonic() + self._poll_interval / 2 >= self._started + self._interval
        if is_due and not (self._thread and self._thread.is_alive()):
            self._started = time.monotonic()
            self._thread = threads.start(self._collect)

    def wait(self, seconds: float) -> None:
        """For a command that polls once, and so has no earlier result to use."""
        if self._thread:
            self._thread.join(max(self._started + seconds - time.monotonic(), 0))
            if self._thread.is_alive():
                self._failure = "it did not answer in time"

    def latest(self) -> Collected:
        good, failure = self._good, self._failure  # its thread may replace them at any moment
        age = time.monotonic() - (good.time if good else self._started)
        if age > MAX_AGE_INTERVALS * self._interval:
            good, failure = None, failure or f"it has not answered for {age:.0f} s"
        problems = [*(good.problems if good else ()), *([failure] if failure else ())]
        return Collected(
            self.name,
            is_up=False if failure else True if good else None,
            figures=good.figures if good else {},
            problems=[f"collector {self.name}: {problem}" for problem in problems],
        )

    def _collect(self) -> None:
        try:
            snapshot = self._source.question.read(*self._source.ask())
            # Made anew, so that a key that is no measure fails here and not in the poll.
            figures = {Measure(**key._asdict()): one for key, one in snapshot.figures.items()}
            self._good = _Good(time.monotonic(), figures, list(snapshot.problems))
            self._failure = None
        except Exception as error:
            self._failure = explain(error)
