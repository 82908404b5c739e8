r"""Text for people: safe to print, in aligned columns and familiar units.

>>> print(table([("a\nb", duration(90), size(3 << 29), counted(2, "core"), None)]))
a\nb  0:01:30  1.5 GiB  2 cores  -
"""

from __future__ import annotations

import itertools
import sys
import time
import unicodedata
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence

__all__ = ["counted", "duration", "on_hold", "printable", "size", "table"]

UNKNOWN = "-"
WIDEST_ALIGNED = 200  # a longer cell pushes its own line out, and not all the others
BLOCK_ROWS = 500


def printable(text: str) -> str:
    r"""Shows control characters as escapes, such as \n, so that users' text stays text."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def warn(message: str) -> None:
    print(f"jobmond: {printable(message)}", file=sys.stderr)


def first_few(lines: Sequence[str], most: int = 10) -> Sequence[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more like it"]


def counted(number: int, noun: str) -> str:
    """The number with its noun, in the plural where it has to be."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def table(rows: Iterable[Sequence[object]], right: Container[int] = ()) -> str:
    """Aligned columns; `right` has the indexes of those aligned to the right. None is a dash."""
    return "\n".join(Cells(rows).lines(right))


class Cells:
    """A table's text. It goes column by column, and is kept compressed, as tables can be long."""

    def __init__(self, rows: Iterable[Sequence[object]]) -> None:
        self.widths: dict[int, set[int]] = {}  # of the cells in each column
        self._blocks: list[bytes] = []
        rows = iter(rows)
        while block := list(itertools.islice(rows, BLOCK_ROWS)):
            columns = [self._measured(*column) for column in enumerate(zip(*block))]
            self._blocks.append(zlib.compress("\n".join(columns).encode(), 1))

    def _measured(self, index: int, column: Sequence[object]) -> str:
        """The cells with tabs between them, which no printable text holds."""
        texts = [UNKNOWN if cell is None else str(cell) for cell in column]
        whole = "".join(texts)
        texts = texts if whole.isprintable() else list(map(printable, texts))
        self.widths.setdefault(index, set()).update(
            map(len if whole.isascii() else width_of, texts)
        )
        return "\t".join(texts)

    def _each_block(self) -> Iterator[list[str]]:
        return (zlib.decompress(block).decode().split("\n") for block in self._blocks)

    def rows(self) -> Iterator[Sequence[str]]:
        for columns in self._each_block():
            yield from zip(*(column.split("\t") for column in columns))

    def lines(self, right: Container[int], left_out: Container[int] = ()) -> Iterator[str]:
        widths = {
            index: max((width for width in found if width <= WIDEST_ALIGNED), default=0)
            for index, found in self.widths.items()
            if index not in left_out
        }
        for columns in self._each_block():
            padded = (_padded(columns[index], widths[index], index in right) for index in widths)
            yield from map(str.rstrip, map("  ".join, zip(*padded)))


def _padded(column: str, width: int, is_right: bool) -> list[str]:
    pad, cells = str.rjust if is_right else str.ljust, column.split("\t")
    if column.isascii():  # then each character is one column, which is far quicker
        return [pad(cell, width) for cell in cells]
    return [pad(cell, width + len(cell) - width_of(cell)) for cell in cells]


def width_of(text: str) -> int:
    """The columns that it takes on a terminal."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.combining(char) > 0 for char in text)


def duration(seconds: float | None) -> str:
    """H:MM:SS, with as many hours as it takes."""
    if seconds is None:
        return UNKNOWN
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def span(seconds: float | None) -> str:
    """A length of time, roughly, as in "3.5 h"."""
    if seconds is None:
        return UNKNOWN
    for unit, length, least in (("days", 86400, 3), ("h", 3600, 1)):
        if seconds >= least * length:
            return f"{seconds / length:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


def moment(epoch: float | None, form: str = "%Y-%m-%d %H:%M") -> str:
    """A local date and time."""
    return UNKNOWN if epoch is None else time.strftime(form, time.localtime(min(epoch, 2**37)))


def size(size_bytes: float | None) -> str:
    """In the largest unit of 1,024 that fits."""
    if size_bytes is None:
        return UNKNOWN
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size_bytes < 1024 or unit == "PiB":
            break
        size_bytes /= 1024
    return f"{size_bytes:.1f}".removesuffix(".0") + f" {unit}"


def on_hold(remedy: str) -> tuple[str, str]:
    """For `why_it_waits`, where the scheduler does not say whose hold it is.

    >>> on_hold("run myq --release 17")[1]
    'If its owner did that, run myq --release 17; or ask the administrator.'
    """
    return "It has been put on hold.", f"If its owner did that, {remedy}; or ask the administrator."
