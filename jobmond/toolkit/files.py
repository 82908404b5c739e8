"""Writes a file so that a reader or a crash finds the old one or the new one, never half of one.

>>> import tempfile
>>> with tempfile.TemporaryDirectory() as folder:
...     replace(f"{folder}/state", "{}")
...     os.listdir(folder)
['state']
"""

from __future__ import annotations

import contextlib
import os

__all__ = ["replace"]


def replace(path: str, text: str, mode: int = 0o600) -> None:
    """The file gets `mode`, whatever the umask. Raises OSError."""
    fresh = f"{path}.{os.getpid()}"
    with contextlib.suppress(FileNotFoundError):
        os.unlink(fresh)  # left by a crash
    try:
        with open(os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            os.fchmod(file.fileno(), mode)
            file.write(text + "\n")
        os.replace(fresh, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(fresh)
        raise
