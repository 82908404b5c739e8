"""Survives a read that never returns.

The kernel makes a reader of a process's environment or command line wait while that process is
stuck, as on a dead file server. No timeout applies, so the read is left behind in its thread.
"""

from __future__ import annotations

import threading
from concurrent.futures import Future
from typing import Callable, TypeVar

from jobmond.errors import ReadError
from jobmond.toolkit import threads

PATIENCE_TICKS = 20  # for the first read that hangs; later ones get a fifth, as more are likely
TICK_SECONDS = 0.1
MAX_HUNG = 64  # each holds a thread

T = TypeVar("T")


class _LeftBehind(BaseException):
    """Ends a thread whose work another one has taken over."""


class Watchdog:
    def __init__(self, read: Callable[[str], str | None]) -> None:
        self.hung: set[str] = set()  # the paths whose reads have not returned
        self._read = read
        self._lock = threading.Lock()
        self._reading: list[str] | None = None  # a new list for each read, so `is` tells them apart

    def read(self, path: str) -> str | None:
        """None for a path whose last read still hangs."""
        if path in self.hung:
            return None
        self._reading = this_read = [path]
        text = self._read(path)
        with self._lock:
            if self._reading is not this_read:
                self.hung.discard(path)
                raise _LeftBehind
            self._reading = None
        return text

    def run(self, work: Callable[[], T]) -> T:
        """Runs `work` in a thread. If a `read` in it hangs, starts again and skips that path."""
        while len(self.hung) < MAX_HUNG:
            outcome: Future[T] = Future()
            if self._finishes(threads.start(_attempt, work, outcome)):
                return outcome.result(timeout=0)
        raise ReadError(f"{MAX_HUNG} reads hang, such as that of {min(self.hung.copy())}")

    def _finishes(self, thread: threading.Thread) -> bool:
        last, ticks = None, 0
        while thread.is_alive():
            thread.join(TICK_SECONDS)
            with self._lock:
                ticks = ticks + 1 if self._reading and self._reading is last else 0
                last = self._reading
                if last and ticks >= PATIENCE_TICKS / (5 if self.hung else 1):
                    self.hung.add(last[0])
                    self._reading = None
                    return False
        return True


def _attempt(work: Callable[[], T], outcome: Future[T]) -> None:
    try:
        outcome.set_result(work())
    except _LeftBehind:
        return
    except Exception as error:
        outcome.set_exception(error)
