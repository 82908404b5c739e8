r"""Text for people: safe to print, in aligned columns and familiar units.

>>> print(table([("a\nb", duration(90), size(3 << 29), counted(2, "core"), None)]))
a\nb  0:01:30  1.5 GiB  2 cores  -
"""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Container, Iterable, Sequence

__all__ = ["counted", "duration", "printable", "size", "table"]

UNKNOWN = "-"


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
    cells = [[UNKNOWN if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells)]

    def pad(index: int, cell: str) -> str:
        gap = " " * (widths[index] - _width(cell))
        return gap + cell if index in right else cell + gap

    return "\n".join("  ".join(pad(*cell) for cell in enumerate(row)).rstrip() for row in cells)


def _width(text: str) -> int:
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


def size(size_bytes: float | None) -> str:
    """In the largest unit of 1,024 that fits."""
    if size_bytes is None:
        return UNKNOWN
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size_bytes < 1024 or unit == "PiB":
            break
        size_bytes /= 1024
    return f"{size_bytes:.1f}".removesuffix(".0") + f" {unit}"
