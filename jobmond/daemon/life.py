"""The daemon as a process: systemd's notices, the background, the pid file, and signals."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import select
import signal
import socket
import sys

from jobmond.errors import UsageError, explain
from jobmond.toolkit.numbers import parse_int

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8  # of glibc's mallopt


def tune_memory() -> None:
    # A poll makes objects for each job, but hardly any cycles. The search for those took a tenth of
    # its time.
    gc.set_threshold(50_000)
    # Once glibc has freed a listing, it puts the next ones on its heap, which then never shrinks.
    # Any fixed threshold ends that. One heap will do, since only one thread runs at a time.
    with contextlib.suppress(ImportError, OSError, AttributeError):  # it may be another C library
        import ctypes

        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 1 << 18)
        mallopt(M_ARENA_MAX, 1)


def under_systemd() -> bool:
    # A terminal of a desktop that systemd started has INVOCATION_ID too.
    return "NOTIFY_SOCKET" in os.environ or ("INVOCATION_ID" in os.environ and not os.isatty(2))


def notify(message: str) -> None:
    """Tells systemd, if it is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as to:
            name = "\0" + address[1:] if address.startswith("@") else address
            to.sendto(message.encode(), socket.MSG_DONTWAIT, name)


def watchdog_seconds() -> float:
    """How often systemd wants to hear that we are alive."""
    return (parse_int(os.environ.get("WATCHDOG_USEC")) or float("inf")) / 3e6


class PidFile:
    """Locked while the daemon lives, so that one left by a crash does not stop the next start."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another jobmond is running, and holds {path}") from None
        except OSError as error:
            raise UsageError(f"cannot write the pid file {path}: {explain(error)}") from None

    def write(self) -> None:
        os.ftruncate(self._file, 0)
        os.write(self._file, b"%d\n" % os.getpid())

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.path)
        os.close(self._file)


def go_into_background(pid_file: PidFile | None) -> None:
    """Returns in the new process. The old one exits once the pid file is written."""
    sys.stdout.flush()
    waiting, ready = os.pipe()
    if os.fork():
        os.close(ready)
        os.read(waiting, 1)
        os._exit(0)
    os.setsid()
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    if pid_file:
        pid_file.write()
    for descriptor in (nowhere, waiting, ready):
        os.close(descriptor)


class Signals:
    """Turns signals into something to wait for, so that none interrupts any work."""

    def __init__(self, *numbers: signal.Signals) -> None:
        self._arrived, announce = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(announce, warn_on_full_buffer=False)
        for number in numbers:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)  # those held back during start-up

    def wait(self, seconds: float) -> set[int]:
        ready, _, _ = select.select([self._arrived], [], [], max(seconds, 0))
        return set(os.read(self._arrived, 4096)) if ready else set()
