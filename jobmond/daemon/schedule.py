"""When one backend is polled, and what is logged of its polls."""

from __future__ import annotations

import logging
import threading
import time
from typing import TYPE_CHECKING

from jobmond.config import settings
from jobmond.daemon.logs import Faults, log
from jobmond.errors import ReadTimeout
from jobmond.pipeline import Pipeline
from jobmond.toolkit import threads

if TYPE_CHECKING:
    from jobmond.daemon.telling import Teller

MAX_BACKOFF = 4  # intervals between polls of a scheduler that does not answer in time
ASKING_REMEDY = "raise BATCH_POLL_INTERVAL, or find what is slow with jobmond check"
SENDING_REMEDY = "raise BATCH_POLL_INTERVAL or SEND_RATE, or lower MAX_STRING_METRICS"


class Schedule:
    """Polls in a thread, so that a slow backend delays neither the others nor the daemon's end."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.teller: Teller | None = None  # of its alerts
        self._pipeline: Pipeline | None = None  # of the latest poll
        self._polling: threading.Thread | None = None
        self._skipping: threading.Thread | None = None
        self._backoff = 1
        self._rest = 0  # intervals still to leave out
        self._good_at = float("-inf")  # monotonic, of the last poll if that was a good one
        self._stopped = False
        self._failure = Faults(logging.ERROR, f"{name}: polls succeed again")
        self._problems = Faults(logging.WARNING, f"{name}: polls give no more warnings")
        self._slowness = Faults(logging.WARNING, f"{name}: polls fit the interval again")
        self._began = 0.0  # monotonic, of the latest poll
        self._is_sending = False
        self._has_polled = False
        self._output_faults: dict[str, Faults] = {}

    def tick(self, pipeline: Pipeline) -> None:
        """Starts this interval's poll, unless the last is still going or polls are backed off."""
        if self._polling and self._polling.is_alive():
            self._skip(pipeline)
            self._note_slowness(pipeline)
            if self.teller and not self._is_sending:
                self.teller.take_delay(self.name, time.monotonic() - self._began)
        elif self._rest:
            self._rest -= 1
            self._skip(pipeline)
        else:
            if self._pipeline not in (None, pipeline):
                self._end_commands()  # of the collectors that a reload has replaced
            self._pipeline, self._began, self._is_sending = pipeline, time.monotonic(), False
            self._polling = threads.start(self._poll, pipeline)

    def remind(self, pipeline: Pipeline) -> None:
        """For halfway between two ticks. If `up` waited for the next one, it might expire."""
        is_asking = self._polling and self._polling.is_alive() and not self._is_sending
        if is_asking and self._has_polled:
            self._skip(pipeline)

    def wake(self) -> None:
        """Ends a back-off, since new settings may be the cure for a timeout."""
        self._rest = 0

    def stop(self) -> None:
        self._stopped = True
        self._end_commands()

    def _end_commands(self) -> None:
        if self._pipeline:
            self._pipeline.backend.runner.close()

    def _note_slowness(self, pipeline: Pipeline) -> None:
        interval = pipeline.backend.config[settings.POLL_INTERVAL]
        if time.monotonic() - self._began > 0.9 * interval:  # a reload's tick may come early
            what = "sending" if self._is_sending else "a poll"
            remedy = SENDING_REMEDY if self._is_sending else ASKING_REMEDY
            cause = f"{what} goes on past the interval of {interval} s, so polls are missed"
            self._slowness.update([f"{self.name}: {cause}; {remedy}"])

    def _skip(self, pipeline: Pipeline) -> None:
        if not (self._skipping and self._skipping.is_alive()):
            self._skipping = threads.start(pipeline.skip, time.monotonic() - self._good_at)

    def _poll(self, pipeline: Pipeline) -> None:
        poll = pipeline.poll()
        if self._stopped:  # we ended its commands ourselves, so their failure means nothing
            return
        self._has_polled = self._is_sending = True
        timed_out = isinstance(poll.error, ReadTimeout)
        self._backoff = min(2 * self._backoff, MAX_BACKOFF) if timed_out else 1
        self._rest = self._backoff - 1
        self._good_at = float("-inf") if poll.error else time.monotonic()
        self._failure.update([poll.failure] if poll.failure else [])
        if self.teller:  # first, since an output may hang
            self.teller.take(poll)
        for output, faults in pipeline.deliver(poll).items():
            # A failed poll sends too little to show that a fault has ended.
            if faults or not poll.error:
                fresh = Faults(logging.ERROR, f"{self.name}: metrics reach {output} again")
                lines = [f"{self.name}: {fault.text}" for fault in faults]
                self._output_faults.setdefault(output, fresh).update(lines)
        for line in pipeline.take_news():
            log.info("%s", line)
        if not poll.error:
            unsaved = [f"{self.name}: {line}" for line in pipeline.save_state()]
            self._problems.update(poll.warnings + unsaved)
            if time.monotonic() - self._began < pipeline.backend.config[settings.POLL_INTERVAL]:
                self._slowness.update([])
        log.debug("%s: polled %d records in %.2f s", self.name, len(poll.jobs or ()), poll.seconds)
