"""The output that keeps each poll in the history. It writes in a thread of its own, so that a full,
locked or hanging disk delays no poll."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence

from jobmond.analysis.poll import Poll
from jobmond.analysis.recent import WINDOW_SECONDS
from jobmond.backend import Finding
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import explain
from jobmond.history import coverage, entries, file, health, lookup, retention, sightings, store
from jobmond.history.backlog import Backlog, Entry
from jobmond.history.watcher import Watcher
from jobmond.model import ENDED, Job
from jobmond.output import Fault, Output
from jobmond.toolkit import runs, threads
from jobmond.toolkit.terminal import counted, first_few

TIDY_SECONDS = 3600
EXAMINE_SECONDS = 600
HANG_SECONDS = 600
JUMP_SECONDS = 3600  # between two polls, after which every running job is written anew
MAX_GAP_INTERVALS = 3  # after a longer time between good polls, that time is unknown
_BAD_VALUE = (
    TypeError, ValueError, AttributeError, OverflowError,
    sqlite3.IntegrityError, sqlite3.InterfaceError, sqlite3.ProgrammingError,
)  # fmt: skip


class History(Output):
    """`take` waits for its write for up to `patience` seconds; with None, until it is done."""

    name = "the history"
    is_public = False

    def __init__(self, path: str, backend: str, config: Config, patience: float | None) -> None:
        self._path = path
        self._backend = backend
        self._config = config
        self._patience = patience
        self._watcher = Watcher(self._longest_gap())
        self._backlog = Backlog()
        self._wants_all = True
        self._last_as_of = 0.0
        self._collected_until: float | None = None
        self._thread: threading.Thread | None = None
        self._began = 0.0  # monotonic, as are the next three
        self._tidied = self._examined = float("-inf")
        self._failing_since: float | None = None
        self._faults: list[str] = []  # of the last write
        self._of_disk: list[Finding] = []
        self._of_content: list[Finding] = []
        self._notices: deque[str] = deque()  # each is told once
        self._news: deque[str] = deque()

    @property
    def memory(self) -> Backlog:
        return self._backlog

    def take(self, poll: Poll) -> Sequence[Fault]:
        if poll.jobs is not None:  # a failed poll ends nothing
            self._enqueue(poll)
        if self._backlog.first() and not (self._thread and self._thread.is_alive()):
            self._began = time.monotonic()
            self._thread = threads.start(self._write_guarded)
            self._thread.join(self._patience)
        notices = [self._notices.popleft() for _ in range(len(self._notices))]
        lines = first_few([*self._hindrances(), *notices])
        return [Fault(line, is_warning=True) for line in lines]

    def take_news(self) -> Sequence[str]:
        return [self._news.popleft() for _ in range(len(self._news))]

    def troubles(self) -> Sequence[Finding]:
        """A write may well fail once, as while an import holds the lock."""
        since, gap = self._failing_since, self._longest_gap()
        is_brief = self._faults and since and time.monotonic() - since < gap
        hindrances = [] if is_brief else map(health.critical, self._hindrances())
        return [*hindrances, *self._of_disk, *self._of_content]

    def unstored_runs(self) -> int:
        return self._backlog.ended_runs()

    def collected_until(self) -> float | None:
        """What could not be stored is thus asked for again."""
        now = time.time()
        # Writing will report a fault of the file.
        with contextlib.suppress(file.HistoryError), file.reading(self._path) as history:
            self._collected_until = lookup.collected_until(history, self._backend, now)
        oldest = now - self._config[settings.HISTORY_DAYS] * store.DAY
        return self._collected_until and max(self._collected_until, oldest)

    def recently_ended(self) -> Iterator[Job]:
        found: list[Job] = []

        def read() -> None:
            with contextlib.suppress(Exception):  # writing will report a fault of the file
                found[:] = recently_ended(self._path, self._backend)

        threads.start(read).join(self._patience)
        yield from found

    def _longest_gap(self) -> int:
        return MAX_GAP_INTERVALS * self._config[settings.POLL_INTERVAL]

    def _hindrances(self) -> list[str]:
        lines = list(self._faults)
        is_overdue = self._began + HANG_SECONDS < time.monotonic()
        if self._thread and self._thread.is_alive() and is_overdue:
            lines.append(f"writing the history {self._path} hangs; check its file system")
        if lost := self._backlog.lost_runs():
            given_up = f"the oldest are given up ({counted(lost, 'run')} so far)"
            lines.append(f"too many ended runs wait for the history; {given_up}")
        return lines

    def _enqueue(self, poll: Poll) -> None:
        has_jumped = abs(poll.as_of - self._last_as_of) > JUMP_SECONDS
        is_whole, self._wants_all = self._wants_all or has_jumped, False
        self._last_as_of = poll.as_of
        changes = self._watcher.changes(poll.jobs or (), int(poll.as_of), is_whole)
        entry = Entry(
            poll.as_of,
            self._longest_gap() + poll.seconds,
            poll.capacity,
            changes,
            is_whole,
            [(job.id, job.submit_time) for job in self._watcher.still_waiting],
            accounted=poll.accounted,
        )
        if self._backlog.add(entry, sightings.of(poll.nodes or (), poll.jobs or ())):
            self._wants_all = True

    def _write_guarded(self) -> None:
        try:
            try:
                self._write()
            except file.Damaged as error:
                self._notices.append(file.set_aside(self._path, error))
                self._write()
            self._faults, self._failing_since = [], None
        except Exception as error:
            self._failing_since = self._failing_since or time.monotonic()
            self._faults = [f"{explain(error)}; the feed goes on, and the jobs wait in memory"]
        with contextlib.suppress(OSError):  # then the write has failed too
            self._of_disk = list(health.of_disk(self._path))

    def _write(self) -> None:
        with file.writing(self._path, tell=self._news.append) as history:
            while entry := self._backlog.first():
                self._notices.extend(self._write_entry(history, entry))
                self._backlog.remove(entry)
            if time.monotonic() - self._tidied >= TIDY_SECONDS:
                self._tidied = time.monotonic()
                self._tidy(history)
            if time.monotonic() - self._examined >= EXAMINE_SECONDS:
                self._examined = time.monotonic()
                self._of_content = list(health.of_content(history, self._backend, time.time()))

    def _write_entry(self, history: sqlite3.Connection, entry: Entry) -> list[str]:
        try:
            with file.transaction(history):
                self._notice_new_file(history, entry)
                warnings = entries.write(history, self._backend, entry)
        except _BAD_VALUE as error:  # which would keep every later poll out
            if not entry.is_restored:
                raise
            return [f"a poll in the state folder is damaged, and is left out: {explain(error)}"]
        self._backlog.written_to = self._path
        if entry.lost:
            self._examined = float("-inf")
        return warnings

    def _notice_new_file(self, history: sqlite3.Connection, entry: Entry) -> None:
        if lookup.last_poll(history, self._backend) is not None:
            return
        if not entry.is_whole:
            self._wants_all = True
        was_ours = self._backlog.written_to == self._path
        if was_ours and not lookup.extent(history) and not health.files_set_aside(self._path):
            coverage.add_loss(history, self._backend, "emptied", entry.time)
            self._notices.append(f"the history {self._path} was deleted or emptied; it begins anew")
            self._examined = float("-inf")

    def _tidy(self, history: sqlite3.Connection) -> None:
        config, totals_days = self._config, self._config[settings.HISTORY_TOTALS_DAYS]
        kept_days, most = config[settings.HISTORY_DAYS], config[settings.HISTORY_MAX_MB]
        self._news.extend(retention.expire(history, self._backend, kept_days, totals_days))
        self._notices.extend(retention.tidy(history, time.time(), most << 20, totals_days > 0))


def recently_ended(path: str, backend: str) -> Iterator[Job]:
    """The jobs that tell of black holes. There are none if the history cannot be read."""
    now = int(time.time())
    with contextlib.suppress(file.HistoryError), file.reading(path) as history:
        for name, run in lookup.in_period(history, now - WINDOW_SECONDS, now + 1):
            if name == backend and run.state in ENDED:
                yield runs.to_job(run)
