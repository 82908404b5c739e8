"""No command writes over a file that it reads, or over a history."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Mapping

from jobmond.errors import UsageError
from jobmond.toolkit import files


def refuse(flag: str, path: str, precious: Mapping[str, str]) -> None:
    """`precious` says what each of some files or folders is. "-" is standard input."""
    if os.path.exists(path) and not os.path.isfile(path):  # a terminal or a pipe loses nothing
        return
    for other, what in precious.items():
        if _is_or_is_in(path, other):
            raise refusal(flag, path, what)
    if files.is_of_a_database(path):
        raise refusal(flag, path, "part of a history, or of another database")


def refuse_as_pid_file(path: str, precious: Mapping[str, str]) -> None:
    """It is emptied, and removed at the end, so it may hold nothing but an earlier process id."""
    refuse("--pidfile", path, precious)
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if not re.fullmatch(rb"[\d\s\0]{0,32}", file.read(33)):  # a crash may leave NULs
                raise refusal("--pidfile", path, "no pid file")


def refusal(flag: str, path: str, what: str) -> UsageError:
    return UsageError(f"{path} is {what}, and is left as it is; give {flag} another file")


def _is_or_is_in(path: str, other: str) -> bool:
    with contextlib.suppress(OSError):  # a file that is not there cannot be lost
        if other == "-":
            return os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(path))
        if os.path.isdir(other):  # a recording
            return any(files.is_same(path, os.path.join(other, name)) for name in os.listdir(other))
    return other != "-" and files.is_same(path, other)
