"""Finds the live lsb.acct and its archives, which LSF numbers from the latest: lsb.acct.1."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Callable

from jobmond.errors import NotOffered, ReadError, excerpt, explain
from jobmond.toolkit.logs import Log
from jobmond_lsf import accounting

_START = re.compile(accounting.START.encode(), re.M)
_SHARED_FOLDER = re.compile(r"""^[ \t]*LSB_SHAREDIR[ \t]*=[ \t]*["']?([^\s"'#]+)""", re.M)


def usual_path(lsid: Callable[[], str]) -> str:
    """LSB_SHAREDIR/CLUSTER/logdir/lsb.acct. Raises NotOffered if lsf.conf does not tell."""
    conf = Path(os.environ.get("LSF_ENVDIR") or "/etc", "lsf.conf")
    try:
        folders = _SHARED_FOLDER.findall(conf.read_text("utf-8-sig", "replace"))
    except FileNotFoundError as error:
        raise NotOffered(f"there is no {conf}") from error
    except OSError as error:
        raise ReadError(f"cannot read {conf}: {explain(error)}") from None
    if not folders:
        raise NotOffered(f"{conf} does not set LSB_SHAREDIR")
    cluster = re.search(r"My cluster name is (\S+)", printed := lsid())
    if not cluster:
        raise ReadError(f"lsid names no cluster: it prints {excerpt(printed)}")
    return os.path.join(folders[-1], cluster[1], "logdir", "lsb.acct")


def logs(path: str) -> Iterator[Log]:
    """The latest first. Each is looked for only in its turn, as LSF may rename them meanwhile."""
    # For a while after it is archived, there may be no live file.
    if os.path.exists(path) or not os.path.exists(f"{path}.1"):
        yield Log(path, _times_in, _START.match)
    archives = (f"{path}.{number}" for number in itertools.count(1))
    for archive in itertools.takewhile(os.path.exists, archives):
        yield Log(archive, _times_in, _START.match)


def period(path: str, since: int, until: int, max_bytes: int) -> tuple[bytes, int | None]:
    """The records of that time, and the time of the first of all if that is after `since`."""
    parts: list[bytes] = []
    earliest = None
    for log in logs(path):
        # In this order, a file that LSF archives in between is read twice, and never missed.
        parts.append(log.period(since, until, max_bytes))
        begins = log.first_time()
        if sum(map(len, parts)) > max_bytes:
            raise ReadError(
                f"{path} and its archives have over {max_bytes >> 20} MiB for that time"
            )
        if begins and begins < since:
            return b"".join(reversed(parts)), None
        earliest = begins or earliest
    return b"".join(reversed(parts)), earliest


def records_of(path: str, number: str) -> bytes:
    """That job's records, near the ends of the live file and of the latest archive."""
    wanted = re.compile(accounting.START.encode() + rb"%s " % number.encode())
    return b"".join(log.near_the_end(wanted.match) for log in itertools.islice(logs(path), 2))


def _times_in(data: bytes) -> Iterator[int]:
    return (int(start[3]) for start in _START.finditer(data))
