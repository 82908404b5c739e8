r"""Text for people: safe to print, in aligned columns and familiar units.

>>> print(table([("a\nb", duration(90), size(3 << 29), counted(2, "core"), None)]))
a\nb  0:01:30  1.5 GiB  2 cores  -
"""

from __future__ import annotations

import sys
import time
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence

from jobmond.packed import Packed

__all__ = ["counted", "duration", "on_hold", "printable", "size", "table"]

UNKNOWN = "-"
WIDEST_ALIGNED = 200  # a longer cell pushes its own line out, and not all the others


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


def as_text(rows: Iterable[Sequence[object]]) -> Sequence[list[str]]:
    return Packed(
        [UNKNOWN if cell is None else printable(str(cell)) for cell in row] for row in rows
    )


def column_widths(cells: Sequence[list[str]], most: int = sys.maxsize) -> list[int]:
    """That of each column's widest cell, of those that are at most so wide."""
    widest = [0] * len(cells[0]) if cells else []
    for row in cells:
        widest = [new if old < new <= most else old for old, new in zip(widest, map(width_of, row))]
    return widest


def table(rows: Iterable[Sequence[object]], right: Container[int] = ()) -> str:
    """Aligned columns; `right` has the indexes of those aligned to the right. None is a dash."""
    return "\n".join(table_lines(rows, right))


def table_lines(rows: Iterable[Sequence[object]], right: Container[int] = ()) -> Iterator[str]:
    cells = as_text(rows)
    widths = column_widths(cells, WIDEST_ALIGNED)

    def pad(index: int, cell: str) -> str:
        gap = " " * (widths[index] - width_of(cell))
        return gap + cell if index in right else cell + gap

    def line(row: list[str]) -> str:
        if "".join(row).isascii():  # then each character is one column, which is far quicker
            return pattern.format(*row)
        return "  ".join(pad(*cell) for cell in enumerate(row))

    sides = (">" if index in right else "<" for index in range(len(widths)))
    pattern = "  ".join(f"{{:{side}{width or ''}}}" for side, width in zip(sides, widths))
    return (line(row).rstrip() for row in cells)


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
