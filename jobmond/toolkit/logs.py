r"""Finds a period in a log that a scheduler appends to, without reading all its years.

>>> import tempfile
>>> with tempfile.NamedTemporaryFile("w") as file:
...     _ = file.write("".join(f"{second}\n" for second in range(100_000)))
...     file.flush()
...     log = Log(file.name, times_in=lambda data: map(int, data.split()))
...     found = log.period(50_000, 50_100, max_bytes=1 << 20).split()
>>> b"50000" in found, b"50100" in found, len(found) < 10_000
(True, True, True)
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, Callable

from jobmond.errors import NotOffered, ReadError, explain

__all__ = ["Log"]

BLOCK_BYTES = 1 << 14
SEARCHED_BYTES = 64 << 20  # for one job, at the file's end


class Log:
    """Records in about the order of their times, which `times_in` finds in some whole records.

    A record is a line for which `starts_record` holds, and the lines up to the next such one.
    Each method raises NotOffered where there is no such file, as before the first job has ended.
    """

    def __init__(
        self,
        path: str,
        times_in: Callable[[bytes], Iterable[int]],
        starts_record: Callable[[bytes], object] = lambda line: True,
    ) -> None:
        self.path = path
        self._times_in = times_in
        self._starts_record = starts_record

    def period(self, since: float, until: float | None, max_bytes: int) -> bytes:
        """The records of that time, and some around them."""
        with self._open() as file:
            size = file.seek(0, os.SEEK_END)
            first, last = self._offset_of(file, size, since), size
            if until is not None:  # up to the end of the probe that found a later time, and beyond
                probed = self._offset_of(file, size, until) + BLOCK_BYTES
                last = self._start_after(file, probed) + 2 * BLOCK_BYTES
            if min(last, size) - first > max_bytes:
                raise ReadError(f"{self.path} has over {max_bytes >> 20} MiB for that time")
            return _lines(file, self._start_after(file, first), self._start_after(file, last))

    def first_time(self) -> int | None:
        """That of its first record, if it has one."""
        with self._open() as file:
            return next(iter(self._times_in(self._block_after(file, 0))), None)

    def near_the_end(self, is_wanted: Callable[[bytes], object]) -> bytes:
        """Of the latest records, those whose first line is wanted."""
        found, is_kept = [], False
        with self._open() as file:
            file.seek(self._start_after(file, max(file.seek(0, os.SEEK_END) - SEARCHED_BYTES, 0)))
            for line in file:
                is_kept = bool(is_wanted(line)) if self._starts_record(line) else is_kept
                if is_kept and line.endswith(b"\n"):
                    found.append(line)
        return b"".join(found)

    @contextlib.contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "rb") as file:
                yield file
        except FileNotFoundError as error:  # `from error` has the poller look for it again soon
            raise NotOffered(f"there is no {self.path}") from error
        except OSError as error:
            raise ReadError(f"cannot read {self.path}: {explain(error)}") from None

    def _offset_of(self, file: BinaryIO, size: int, time: float) -> int:
        """A place before the first record of that time or later.

        A host that was cut off reports its jobs late, so a probe takes the latest in a whole block.
        """
        low, high = 0, size
        while high - low > BLOCK_BYTES:
            middle = (low + high) // 2
            if max(self._times_in(self._block_after(file, middle)), default=time) < time:
                low = middle
            else:
                high = middle
        return low

    def _block_after(self, file: BinaryIO, place: int) -> bytes:
        """At least one whole record, however long, unless the file ends first."""
        first = self._start_after(file, place)
        return _lines(file, first, self._start_after(file, first + BLOCK_BYTES))

    def _start_after(self, file: BinaryIO, place: int) -> int:
        """Where the next record starts, or else the file ends."""
        if not place:
            return 0
        file.seek(place)
        is_new_line = False
        while piece := file.readline(BLOCK_BYTES):
            if is_new_line and self._starts_record(piece):
                return file.tell() - len(piece)
            is_new_line = piece.endswith(b"\n")
        return file.tell()


def _lines(file: BinaryIO, first: int, last: int) -> bytes:
    """Drops a line that is still being written."""
    file.seek(first)
    data = file.read(max(last - first, 0))
    return data[: data.rfind(b"\n") + 1]
