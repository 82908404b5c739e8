"""Fits tables and sentences to a terminal's width. In a pipe or a file, nothing is cut.

>>> rows = [("ID", "NAME", "REMARK"), (7, "a-rather-long-name-indeed", "")]
>>> print(Screen(24).table(rows, spare=[2]))
ID  NAME
7   a-rather-long-nam...
"""

from __future__ import annotations

import itertools
import shutil
import sys
import textwrap
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from jobmond.toolkit import terminal
from jobmond.toolkit.terminal import UNKNOWN, printable, width_of

__all__ = ["Screen"]

GAP = 2
READABLE = 14  # columns; before text is cut shorter, spare columns are left out
SHORTEST = 7  # below this, a line that is too long is the lesser evil


class Screen(NamedTuple):
    """Where text will be shown. With a width of None, there is no limit."""

    width: int | None = None

    @classmethod
    def of_stdout(cls) -> Screen:
        is_terminal = sys.stdout and sys.stdout.isatty()
        return cls(shutil.get_terminal_size().columns or 80 if is_terminal else None)

    def prose(self, text: str, indent: str = "") -> str:
        """Each line of the text, wrapped. `indent` is for the lines that this adds."""
        lines = map(printable, text.split("\n"))
        return "\n".join(
            textwrap.fill(line, self.width, subsequent_indent=indent, break_on_hyphens=False)
            if self.width
            else line
            for line in lines
        )

    def table(
        self,
        rows: Iterable[Sequence[object]],
        right: Container[int] = (),
        spare: Sequence[int] = (),
        whole: Container[int] = (0,),
        wraps: Container[int] = (),
    ) -> str:
        """As `terminal.table`. Columns in `spare` may be left out, the first ones first.

        Those in `right` or `whole` are cut last. Those in `wraps` go on in further lines.
        """
        if not self.width:
            return terminal.table(rows, right)
        cells = [[UNKNOWN if one is None else printable(str(one)) for one in row] for row in rows]
        widths = dict(enumerate(max(map(width_of, column)) for column in zip(*cells)))
        least = {
            index: width if index in right else min(width, READABLE * (2 if index in whole else 1))
            for index, width in widths.items()
        }
        for index in spare:
            if _length(least) > self.width:
                del widths[index], least[index]
        shortest = {
            index: width if index in right else READABLE if index in whole else SHORTEST
            for index, width in widths.items()
        }
        for floor in (least, shortest):
            _shrink(widths, floor, self.width)
        lines = [line for row in cells for line in _lines(row, widths, wraps)]
        return terminal.table(lines, {place for place, one in enumerate(widths) if one in right})


def _length(widths: dict[int, int]) -> int:
    return sum(widths.values()) + GAP * (len(widths) - 1)


def _shrink(widths: dict[int, int], floor: dict[int, int], room: int) -> None:
    """Takes from the widest columns."""
    widths.update({index: min(width, max(room, floor[index])) for index, width in widths.items()})
    while _length(widths) > room and (wide := [one for one in widths if widths[one] > floor[one]]):
        widths[max(wide, key=widths.__getitem__)] -= 1


def _lines(
    row: Sequence[str], widths: dict[int, int], wraps: Container[int]
) -> Iterator[tuple[str, ...]]:
    cells = [
        [
            _cut(piece, width)
            for piece in (_wrap(row[index], width) if index in wraps else [row[index]])
        ]
        for index, width in widths.items()
    ]
    return itertools.zip_longest(*cells, fillvalue="")


def _wrap(text: str, width: int) -> list[str]:
    if width_of(text) <= width:
        return [text]
    if " " not in text and "," in text:  # a list of hosts
        return [piece.replace(" ", "") for piece in _wrap(text.replace(",", ", "), width)]
    is_wide = width_of(text) > len(text)  # textwrap counts characters
    return textwrap.wrap(text, width // (1 + is_wide), break_on_hyphens=False) or [""]


def _cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    text = text[: width - 3]
    while width_of(text) > width - 3:
        text = text[:-1]
    return text + "..."
