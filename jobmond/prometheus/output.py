"""The output that keeps each poll in PROMETHEUS_FILE."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.output import Fault, Output
from jobmond.prometheus import text
from jobmond.prometheus.textfile import TextFile

FRESH_INTERVALS = 2  # for which a good poll's figures stand while the next poll hangs, as in gmond
ALIVE_INTERVALS = 3  # a daemon that has not written for so long is dead
PARTING_SECONDS = 2


class Prometheus(Output):
    name = "Prometheus"

    def __init__(self, file: TextFile, backend: Backend, is_daemon: bool) -> None:
        self._file, self._backend, self._config = file, backend.name, backend.config
        self._interval = interval = backend.config[settings.POLL_INTERVAL]
        # The daemon waits a moment, to log a fault at once. A command has to see the end.
        timeout = backend.config[settings.TIMEOUT]
        self._patience = min(interval / 10, 0.5) if is_daemon else timeout
        self._hang_seconds = interval if is_daemon else timeout
        self._lock = threading.Lock()
        self._figures: Sequence[text.Sample] = ()
        self._succeeded: float | None = None
        self._taken = 0.0  # monotonic
        self._is_closed = False

    def take(self, poll: Poll) -> Sequence[Fault]:
        figures, warnings = text.figures(poll, self._config)
        with self._lock:
            self._figures, self._taken = figures, time.monotonic()
            self._succeeded = self._succeeded if poll.error else time.time()
            self._put()
        self._file.wait(self._patience)
        faults = [Fault(warning, is_warning=True) for warning in warnings]
        failure = self._file.failure(self._hang_seconds)
        return [Fault(failure), *faults] if failure else faults

    def skip(self, seconds_since_good_poll: float) -> None:
        with self._lock:
            # By our own clock, since a poll may have come after those seconds were counted.
            if time.monotonic() - self._taken >= FRESH_INTERVALS * self._interval:
                self._figures = ()
            self._put()

    def close(self, is_reload: bool) -> None:
        """node_exporter would serve the last figures for ever."""
        with self._lock:
            self._figures = ()
            if is_reload:  # which is no failure, and may name another file
                self._file.put(self._backend, (), 0)
            else:
                self._put()
            self._is_closed = True
        self._file.wait(PARTING_SECONDS)

    def _put(self) -> None:
        if not self._is_closed:
            now, is_up = time.time(), bool(self._figures)
            health = text.health(self._backend, self._config, is_up, now, self._succeeded)
            until = now + ALIVE_INTERVALS * self._interval
            self._file.put(self._backend, [*health, *self._figures], until)
