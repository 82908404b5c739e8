"""Writes a file so that a reader or a crash finds the old one or the new one, never half of one;
and tells which files must not be written over.

>>> import tempfile
>>> with tempfile.TemporaryDirectory() as folder:
...     replace(f"{folder}/state", "{}")
...     os.listdir(folder)
['state']
"""

from __future__ import annotations

import contextlib
import os

__all__ = ["replace"]  # the others are no promise to plugins

DATABASE_ENDINGS = ("", "-wal", "-shm", "-journal")  # of an SQLite file, and of those beside it


def is_same(first: str, second: str) -> bool:
    """Also through links, and also if the file is yet to be made."""
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def is_of_a_database(path: str) -> bool:
    """Whether it is an SQLite file, as any history is, or has the name of one that goes with it."""
    real = os.path.realpath(path)
    for stem in filter(os.path.isfile, {real.removesuffix(end) for end in DATABASE_ENDINGS}):
        with contextlib.suppress(OSError), open(stem, "rb") as file:
            if file.read(16) == b"SQLite format 3\0":
                return True
    return False


def replace(path: str, text: str, mode: int = 0o600) -> None:
    """The file gets `mode`, whatever the umask. Raises OSError."""
    if is_of_a_database(path):
        raise OSError("it is a history, or another database")
    fresh = f"{path}.{os.getpid()}"
    with contextlib.suppress(FileNotFoundError):
        os.unlink(fresh)  # left by a crash
    try:
        descriptor = os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), mode)
            file.write(text + "\n")
        os.replace(fresh, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(fresh)
        raise
