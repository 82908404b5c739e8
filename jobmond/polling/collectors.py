"""Runs a backend's collectors, each at its own interval, so that none can delay a poll."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Callable, NamedTuple

from jobmond.backend import Accounting
from jobmond.config import alert_settings, settings
from jobmond.errors import NotOffered, explain
from jobmond.model import Fact, Figures, Job, Measure, Run, Snapshot
from jobmond.polling import collector_settings
from jobmond.polling.sources.source import Source
from jobmond.toolkit import threads

MAX_AGE_INTERVALS = 3  # for how long a collector's last good result serves
ABSENT_SECONDS = 3600  # between questions for something that the site lacks
OVERLAP_SECONDS = 300  # accounting may get a job's record some time after its end
SHORTEST_WINDOW, LONGEST_WINDOW = 60, 6 * 3600  # seconds that one question to accounting covers
PING_PAUSE_SECONDS = 3  # before a command that polls once asks again


class Accounted(NamedTuple):
    """The runs that ended in a stretch of time."""

    since: int
    until: int
    runs: Sequence[Run]
    is_complete: bool


class Collected(NamedTuple):
    """What a collector adds to one poll."""

    name: str
    is_up: bool | None  # None while its first answer is awaited
    figures: Figures
    problems: list[str]
    facts: Sequence[Fact] = ()
    accounted: Sequence[Accounted] = ()  # each is given only once
    outage: str | None = None  # why it fails, if that is more than a hiccup
    is_accounting: bool = False
    is_absent: bool = False  # the site lacks what it asks for


class _Good(NamedTuple):
    time: float  # monotonic
    figures: Figures
    problems: list[str]
    facts: Sequence[Fact]


class Collection:
    """One collector over time."""

    most_wait: float = 5  # seconds, in a command that polls once

    def __init__(self, source: Source) -> None:
        assert source.collector
        backend = source.backend
        interval = backend.config[collector_settings.interval(backend.name, type(source.collector))]
        self.name = source.collector.name
        self.is_for_jobs = source.collector.is_for_jobs
        self.is_accounting = isinstance(source.collector, Accounting)
        self.streak: tuple[int, str] = 0, ""  # the failures in a row, and the last one's cause
        self._lasting_failures = backend.config[alert_settings.COLLECTOR_FAILURES]
        self._explains = source.collector.explains
        self._is_needed = True
        self._source = source
        self._poll_interval = backend.config[settings.POLL_INTERVAL]
        self._interval = max(interval, self._poll_interval)  # it is started by polls
        self._thread: threading.Thread | None = None
        self._started = float("-inf")
        self._good: _Good | None = None
        self._failure: str | None = None
        self._is_absent = False
        self._absent_seconds = ABSENT_SECONDS

    def start_if_due(self) -> None:
        if self._is_due() and not (self._thread and self._thread.is_alive()):
            self._started = time.monotonic()
            self._thread = threads.start(self._collect)

    def start_if_needed(self, jobs: Sequence[Job]) -> None:
        """The scheduler is spared the question while no job waits that it would explain."""
        self._is_needed = any(self._explains(job) for job in jobs if job.state == "queued")
        if self._is_needed:
            self.start_if_due()
            return
        self.streak = 0, ""
        if self._good and time.monotonic() - self._good.time > self._interval:
            self._good = None  # so that its age is no failure when it is next needed

    def _is_due(self) -> bool:
        pause = max(self._interval, self._absent_seconds if self._is_absent else 0)
        # The poll that is nearest to its time starts it, even if that is a moment early.
        return time.monotonic() + self._poll_interval / 2 >= self._started + pause

    def wait(self, seconds: float) -> None:
        """For a command that polls once, and so has no earlier result to use."""
        if self._thread:
            seconds = min(seconds, self.most_wait)
            self._thread.join(max(self._started + seconds - time.monotonic(), 0))
            if self._thread.is_alive():
                self._failure = "it did not answer in time"

    def latest(self) -> Collected:
        if self._is_absent or not self._is_needed:
            return Collected(self.name, None, {}, [], is_absent=self._is_absent)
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
            facts=good.facts if good else (),
            outage=self._outage(),
            is_accounting=self.is_accounting,
        )

    def _outage(self) -> str | None:
        failures, cause = self.streak
        if failures >= self._lasting_failures:
            return cause
        is_overdue = time.monotonic() - self._started > MAX_AGE_INTERVALS * self._interval
        return "it hangs" if is_overdue and self._thread and self._thread.is_alive() else None

    def _collect(self) -> None:
        try:
            snapshot = self._ask()
            # Made anew, so that a key that is no measure fails here and not in the poll.
            figures = {Measure(**key._asdict()): value for key, value in snapshot.figures.items()}
            problems, facts = list(snapshot.problems), tuple(snapshot.facts)
            self._good = _Good(time.monotonic(), figures, problems, facts)
            self._failure, self._is_absent, self.streak = None, False, (0, "")
        except NotOffered as error:
            # A file may appear at any time, and looking for it costs the scheduler nothing.
            is_a_file = isinstance(error.__cause__, FileNotFoundError)
            self._absent_seconds = 0 if is_a_file else ABSENT_SECONDS
            self._failure, self._is_absent, self.streak = None, True, (0, "")
        except Exception as error:
            self._failure, self._is_absent = explain(error), False
            self.streak = min(self.streak[0] + 1, self._lasting_failures), explain(error)

    def _ask(self) -> Snapshot:
        return self._source.question.read(*self._source.ask())


class PingCollection(Collection):
    """Whether accounting answers. A command that polls once has to ask again by itself."""

    most_wait = 8  # Nagios gives a check 10 s

    def __init__(self, source: Source, is_only_poll: bool) -> None:
        super().__init__(source)
        self._is_only_poll = is_only_poll
        if is_only_poll:
            self._lasting_failures = min(self._lasting_failures, 2)

    def wait(self, seconds: float) -> None:
        super().wait(seconds)
        if self._failure and self._thread and self._thread.is_alive():
            self.streak = self._lasting_failures, self._failure

    def _collect(self) -> None:
        super()._collect()
        if self._is_only_poll and self._failure and not self._outage():
            time.sleep(PING_PAUSE_SECONDS)
            super()._collect()

    def _ask(self) -> Snapshot:
        self._source.ask()
        return Snapshot()


class AccountingCollection(Collection):
    """Goes on from the time that `collected_until` gives, a window at a time."""

    most_wait = math.inf  # a history that only `--once` keeps would otherwise never catch up

    def __init__(self, source: Source, collected_until: Callable[[], float | None]) -> None:
        super().__init__(source)
        self._collected_until = collected_until
        self._window = LONGEST_WINDOW
        self._is_behind = False
        self._known = 0  # where the last question went on
        self._fresh: deque[Accounted] = deque(maxlen=1)  # a lost one is asked for again

    def latest(self) -> Collected:
        return super().latest()._replace(accounted=[self._fresh.pop()] if self._fresh else [])

    def _is_due(self) -> bool:
        return (self._is_behind and not self._fresh) or super()._is_due()

    def _ask(self) -> Snapshot:
        collector, now = self._source.collector, int(time.time())
        assert isinstance(collector, Accounting)
        known = min(int(self._collected_until() or now), now)
        since, until = known - OVERLAP_SECONDS, min(known + self._window, now)
        collector.since, collector.until = since, until
        was_behind, self._is_behind = self._is_behind, False
        window, self._window = self._window, max(self._window // 2, SHORTEST_WINDOW)
        try:
            snapshot = super()._ask()  # if that fails, the window may have been too much
        except NotOffered:
            self._window = window
            raise
        # Just after an outage, accounting may still be getting the records that waited for it.
        is_complete = not self._failure
        self._window = min(window + window // 4, LONGEST_WINDOW) if is_complete else window
        self._fresh.append(Accounted(since, until, snapshot.runs, is_complete))
        is_stuck = was_behind and known == self._known  # the history is not being written
        self._is_behind, self._known = until < now and not is_stuck, known
        return snapshot
