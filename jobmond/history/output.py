"""The output that keeps each poll in the history. It writes in a thread of its own, so that a full,
locked or hanging disk delays no poll."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobmond.analysis.cluster import Capacity
from jobmond.analysis.poll import Poll
from jobmond.analysis.recent import WINDOW_SECONDS
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import explain
from jobmond.history import coverage, file, lookup, retention, store
from jobmond.history.watcher import Watcher
from jobmond.model import ENDED, Job, Run
from jobmond.output import Fault, Output
from jobmond.polling.collectors import Accounted
from jobmond.toolkit import runs, threads
from jobmond.toolkit.terminal import first_few

TIDY_SECONDS = 3600
HANG_SECONDS = 600
MAX_GAP_INTERVALS = 3  # after a longer time between good polls, that time is unknown
MAX_WAITING = 100_000  # runs and polls that are kept in memory while the file cannot be written


class _Entry(NamedTuple):
    time: float
    longest_gap: float
    capacity: Capacity
    runs: Sequence[Run]
    accounted: Sequence[Accounted]
    is_whole: bool  # it has every run that is going on


class History(Output):
    """`take` waits for its write for up to `patience` seconds; with None, until it is done."""

    name = "the history"
    is_public = False

    def __init__(self, path: str, backend: str, config: Config, patience: float | None) -> None:
        self._path = path
        self._backend = backend
        self._config = config
        self._patience = patience
        self._watcher = Watcher()
        self._waiting: deque[_Entry] = deque()
        self._lock = threading.Lock()  # for `_waiting`
        self._wants_all = True
        self._collected_until: float | None = None
        self._thread: threading.Thread | None = None
        self._began = 0.0  # monotonic, as is the next
        self._tidied = float("-inf")
        self._faults: list[str] = []  # of the last write
        self._notices: deque[str] = deque()  # each is told once
        self._news: deque[str] = deque()

    def take(self, poll: Poll) -> Sequence[Fault]:
        if poll.jobs is not None:  # a failed poll ends nothing
            self._enqueue(poll)
        if self._waiting and not (self._thread and self._thread.is_alive()):
            self._began = time.monotonic()
            self._thread = threads.start(self._write_guarded)
            self._thread.join(self._patience)
        lines = [*self._faults, *(self._notices.popleft() for _ in range(len(self._notices)))]
        is_overdue = self._began + HANG_SECONDS < time.monotonic()
        if self._thread and self._thread.is_alive() and is_overdue:
            lines.append(f"writing the history {self._path} hangs; check its file system")
        return [Fault(line, is_warning=True) for line in first_few(lines)]

    def take_news(self) -> Sequence[str]:
        return [self._news.popleft() for _ in range(len(self._news))]

    def collected_until(self) -> float | None:
        """What could not be stored is thus asked for again."""
        # Writing will report a fault of the file.
        with contextlib.suppress(file.HistoryError), file.reading(self._path) as history:
            self._collected_until = lookup.collected_until(history, self._backend)
        return self._collected_until and max(self._collected_until, self._oldest())

    def recently_ended(self) -> Iterator[Job]:
        found: list[Job] = []

        def read() -> None:
            with contextlib.suppress(Exception):  # writing will report a fault of the file
                found[:] = recently_ended(self._path, self._backend)

        threads.start(read).join(self._patience)
        yield from found

    def _enqueue(self, poll: Poll) -> None:
        is_whole, self._wants_all = self._wants_all, False
        entry = _Entry(
            poll.as_of,
            MAX_GAP_INTERVALS * self._config[settings.POLL_INTERVAL] + poll.seconds,
            poll.capacity,
            self._watcher.changes(poll.jobs or (), int(poll.as_of), is_whole),
            poll.accounted,
            is_whole,
        )
        with self._lock:
            size = sum(1 + len(entry.runs) for entry in self._waiting)
            while size > MAX_WAITING:
                size -= 1 + len(self._waiting.popleft().runs)
                self._wants_all = True
                if not self._notices:
                    self._notices.append("too much waits for the history; the oldest is given up")
            self._waiting.append(entry)

    def _write_guarded(self) -> None:
        try:
            try:
                self._write()
            except file.Damaged as error:
                self._notices.append(file.set_aside(self._path, error))
                self._write()
            self._faults = []
        except Exception as error:
            self._faults = [f"{explain(error)}; the feed goes on, and the jobs wait in memory"]
            with self._lock:
                self._waiting = deque(entry._replace(accounted=()) for entry in self._waiting)

    def _write(self) -> None:
        with file.writing(self._path, tell=self._news.append) as history:
            while self._waiting:
                entry = self._waiting[0]
                with file.transaction(history):
                    self._add(history, entry)
                with self._lock:
                    if self._waiting[0] is entry:
                        self._waiting.popleft()
            if time.monotonic() - self._tidied >= TIDY_SECONDS:
                self._tidied = time.monotonic()
                most = self._config[settings.HISTORY_MAX_MB]
                if removed := retention.tidy(history, time.time(), self._oldest(), most << 20):
                    self._notices.append(retention.size_warning(most, removed))

    def _add(self, history: sqlite3.Connection, entry: _Entry) -> None:
        backend = self._backend
        if lookup.last_poll(history, backend) is None and not entry.is_whole:
            self._wants_all = True  # the file is a new one
        vanished = store.open_runs_as_vanished(history, backend) if entry.is_whole else []
        accounted = [run for stretch in entry.accounted for run in stretch.runs]
        _, refused = store.add_runs(history, backend, [*vanished, *entry.runs, *accounted])
        for job_id, why in refused[:10]:
            self._notices.append(f"the history leaves out job {job_id}: {why}")
        coverage.add_poll(history, backend, entry.time, entry.capacity, entry.longest_gap)
        for since, until, _, is_complete in entry.accounted:
            if is_complete:
                coverage.add_accounted(history, backend, since, until, is_collected=True)

    def _oldest(self) -> float:
        return time.time() - self._config[settings.HISTORY_DAYS] * store.DAY


def recently_ended(path: str, backend: str) -> Iterator[Job]:
    """The jobs that tell of black holes. There are none if the history cannot be read."""
    now = int(time.time())
    with contextlib.suppress(file.HistoryError), file.reading(path) as history:
        for name, run in lookup.in_period(history, now - WINDOW_SECONDS, now + 1):
            if name == backend and run.state in ENDED:
                yield runs.to_job(run)
