"""One backend's polls over time."""

from __future__ import annotations

import logging
import threading
import time

from jobmond.daemon.logs import Faults, log
from jobmond.errors import ReadTimeout
from jobmond.feed import Feed
from jobmond.outputs.ganglia.sender import Sender
from jobmond.toolkit import threads

MAX_BACKOFF = 4  # intervals between polls of a scheduler that does not answer in time


class Watch:
    """Works in threads of its own, so that a slow backend delays no other, nor the daemon's end."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._polling: tuple[threading.Thread, Feed] | None = None
        self._announcing: threading.Thread | None = None
        self._backoff = 1
        self._rest = 0  # intervals still to leave out
        self._good_at = float("-inf")  # monotonic, of the last poll if that was a good one
        self._stopped = False
        self._failure = Faults(logging.ERROR, f"{name}: polls succeed again")
        self._problems = Faults(logging.WARNING, f"{name}: every record is read again")
        self._sending = Faults(logging.ERROR, f"{name}: metrics reach Ganglia again")

    def tick(self, feed: Feed, sender: Sender) -> None:
        """Starts this interval's poll, unless the last is still going or the scheduler rests."""
        if self._polling and self._polling[0].is_alive():
            self._announce(feed, sender)
        elif self._rest:
            self._rest -= 1
            self._announce(feed, sender)
        else:
            self._polling = threads.start(self._poll, feed, sender), feed

    def wake(self) -> None:
        """New settings may be the cure for a timeout."""
        self._rest = 0

    def stop(self) -> None:
        self._stopped = True
        if self._polling:
            self._polling[1].backend.runner.close()

    def _announce(self, feed: Feed, sender: Sender) -> None:
        """`up` goes out at every interval. It is 1 while gmond still has a good poll's figures."""
        if not (self._announcing and self._announcing.is_alive()):
            good = time.monotonic() - self._good_at < sender.dmax
            self._announcing = threads.start(sender.send, feed.reporter.up(good))

    def _poll(self, feed: Feed, sender: Sender) -> None:
        poll, metrics = feed.report()
        if self._stopped:  # its commands were ended by us, which says nothing of the scheduler
            return
        failure = poll.failure
        timed_out = isinstance(poll.error, ReadTimeout)
        self._backoff = min(2 * self._backoff, MAX_BACKOFF) if timed_out else 1
        self._rest = self._backoff - 1
        self._good_at = float("-inf") if failure else time.monotonic()
        self._failure.update([failure] if failure else [])
        if not failure:
            self._problems.update(poll.problems)
        faults = feed.send(metrics, sender)
        # A failed poll's two packets are too few to show that a refusal has ended.
        if faults or not failure:
            self._sending.update([f"{self.name}: {fault.text}" for fault in faults])
        log.debug("%s: polled in %.2f s, sent %d metrics", self.name, poll.seconds, len(metrics))
