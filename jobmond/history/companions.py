"""The -wal and -shm files, which SQLite makes beside a history even to read it.

They get the history's mode and the account of whoever opens it, and may outlast both. Root gives
them to the history's owner.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil

ENDINGS = ("-wal", "-shm")
COPY_ATTEMPTS = 5


def would_be_foreign(path: str) -> bool:
    """Whether this account's reading might leave files that the history's owner cannot write."""
    is_stranger = os.geteuid() not in (0, os.stat(path).st_uid)
    return is_stranger and os.access(os.path.dirname(os.path.realpath(path)), os.W_OK)


def make_writable(path: str) -> None:
    """Mends what it can. Raises OSError, which names the file that stands in the way."""
    real = os.path.realpath(path)
    for name in (real, *(real + ending for ending in ENDINGS)):
        if _is_barred(name) and name != real:
            with contextlib.suppress(OSError):
                _mend(name, real)
        if _is_barred(name):
            mode = "write-only" if os.access(name, os.W_OK) else "read-only"
            raise OSError(f"{name} is {mode} for this account; check its owner and mode")


def copy(path: str, target: str) -> None:
    """Copies the history and its log as they were at one moment, without opening it in SQLite."""
    real = os.path.realpath(path)
    for _ in range(COPY_ATTEMPTS):
        before = _versions(real)
        for ending in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(target + ending)  # of the attempt before
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(real + ending, target + ending)
        if _versions(real) == before:
            return
    raise OSError("it keeps changing")


def _is_barred(name: str) -> bool:
    # Another process may make or remove it at any moment.
    rights = os.R_OK | os.W_OK
    return os.path.exists(name) and not os.access(name, rights) and os.path.exists(name)


def _mend(name: str, history: str) -> None:
    if os.stat(name).st_uid == os.geteuid():
        os.chmod(name, os.stat(history).st_mode & 0o777)
        return
    with open(history, "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while anybody has it open
        if name.endswith("-shm") or not os.path.getsize(name):  # it holds no runs
            os.unlink(name)


def _versions(path: str) -> dict[str, tuple[int, int, int]]:
    versions = {}
    for ending in ("", "-wal"):
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path + ending)
            versions[ending] = status.st_ino, status.st_size, status.st_mtime_ns
    return versions
