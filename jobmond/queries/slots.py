"""Bounds how many of one account's questions to the history run at once.

A slot is a lock on one byte of a file. The kernel frees it however its process ends.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import time
from collections.abc import Iterable, Iterator

from jobmond.errors import ReadError

SLOTS = 3  # one visitor's page may ask two questions at once
WAIT_SECONDS = 2


class Busy(ReadError):
    """No slot came free in time."""

    def __init__(self) -> None:
        super().__init__("the history is busy; try again in a moment")


@contextlib.contextmanager
def held(folders: Iterable[str]) -> Iterator[None]:
    """The file is in the first folder that will have it. If none will, there is no bound."""
    with contextlib.ExitStack() as closing:
        for folder in folders:
            with contextlib.suppress(OSError):
                descriptor = os.open(
                    os.path.join(folder, f".jobmond-questions-{os.geteuid()}"),
                    os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK,
                    0o600,
                )
                closing.callback(os.close, descriptor)
                if _is_private(os.fstat(descriptor)):
                    _take(descriptor)
                    break
        yield


def _is_private(file: os.stat_result) -> bool:
    """Whoever else can open it, if only to read, could hold its locks for good."""
    return stat.S_ISREG(file.st_mode) and file.st_uid == os.geteuid() and not file.st_mode & 0o077


def _take(descriptor: int) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        for slot in range(SLOTS):
            with contextlib.suppress(BlockingIOError, PermissionError):  # either means taken
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
                return
        time.sleep(0.05)
    raise Busy
