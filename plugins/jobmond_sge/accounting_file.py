"""Finds a period in the live accounting file. qacct would read all its years to do so."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from jobmond.config.setting import Config
from jobmond.errors import NotOffered, ReadError, explain
from jobmond_sge import accounting, settings

DEBIANS_ROOT = "/var/lib/gridengine"  # its commands set SGE_ROOT by themselves
BLOCK_BYTES = 1 << 14
SEARCHED_BYTES = 64 << 20  # for one job, at the file's end: about 250,000 records


class AccountingFile:
    """Raises NotOffered where there is no such file, as before the first job has ended."""

    def __init__(self, config: Config) -> None:
        self._named = config[settings.ACCOUNTING_FILE]

    @property
    def path(self) -> str:
        root, cell = os.environ.get("SGE_ROOT"), os.environ.get("SGE_CELL")
        classic = os.path.join(root or DEBIANS_ROOT, cell or "default", "common", "accounting")
        # A site that has been upgraded has both, and writes to the one that it has chosen.
        existing = filter(os.path.exists, (classic, classic + ".jsonl"))
        return self._named or max(existing, key=os.path.getmtime, default=classic)

    def period(self, since: float, until: float | None, max_bytes: int) -> bytes:
        """The lines of the jobs that ended then, and some around them."""
        with self._open() as file:
            size = file.seek(0, os.SEEK_END)
            first = _offset_of(file, size, since)
            last = size if until is None else _offset_of(file, size, until) + 3 * BLOCK_BYTES
            if min(last, size) - first > max_bytes:
                raise ReadError(f"{self.path} has over {max_bytes >> 20} MiB for that time")
            return _whole_lines(file, first, last)

    def lines_with(self, number: str) -> bytes:
        """The lines near the end of the file that may be about that job."""
        in_colons, in_json = f":{number}:".encode(), f'"job_number":{number},'.encode()
        with self._open() as file:
            file.seek(max(file.seek(0, os.SEEK_END) - SEARCHED_BYTES, 0))
            return b"".join(line for line in file if in_colons in line or in_json in line)

    @contextlib.contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "rb") as file:
                yield file
        except FileNotFoundError as error:  # `from error` has the poller look for it again soon
            raise NotOffered(f"there is no {self.path}") from error
        except OSError as error:
            raise ReadError(f"cannot read {self.path}: {explain(error)}") from None


def _offset_of(file: BinaryIO, size: int, time: float) -> int:
    """A place before the first job that ended at that time or later.

    A host that was cut off reports its jobs late, so a probe takes the latest end in a whole block.
    """
    low, high = 0, size
    while high - low > BLOCK_BYTES:
        middle = (low + high) // 2
        ends = _ends(_whole_lines(file, middle, middle + BLOCK_BYTES))
        if max(ends, default=time) < time:
            low = middle
        else:
            high = middle
    return low


def _ends(data: bytes) -> Iterator[int]:
    lines = data.decode(errors="replace").split("\n")
    return filter(None, (entry.end_time for entry in accounting.entries(lines, lambda *_: None)))


def _whole_lines(file: BinaryIO, first: int, last: int) -> bytes:
    """Drops the lines that are cut by `first` or `last`, or are still being written."""
    file.seek(first)
    data = file.read(last - first)
    start = data.find(b"\n") + 1 if first else 0
    return data[start : data.rfind(b"\n") + 1]
