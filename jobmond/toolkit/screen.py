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

from jobmond.toolkit.terminal import Cells, printable, width_of

__all__ = ["Screen"]

GAP = 2
READABLE = 14  # columns; before text is cut shorter, spare columns are left out
SHORTEST = 7  # columns; text is never cut shorter, even if the line is then too long


class Screen(NamedTuple):
    """Where text will be shown. With a width of None, there is no limit."""

    width: int | None = None

    @classmethod
    def of_stdout(cls) -> Screen:
        is_terminal = sys.stdout and sys.stdout.isatty()
        return cls(shutil.get_terminal_size().columns or 80) if is_terminal else cls()

    def prose(self, text: str, indent: str = "") -> str:
        """Each line of the text, wrapped. `indent` is for the lines that this adds."""
        lines = map(printable, text.split("\n"))
        if not self.width:
            return "\n".join(lines)
        wrapper = textwrap.TextWrapper(self.width, subsequent_indent=indent, break_on_hyphens=False)
        return "\n".join(map(wrapper.fill, lines))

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
        return "\n".join(self.table_lines(rows, right, spare, whole, wraps))

    def table_lines(
        self,
        rows: Iterable[Sequence[object]],
        right: Container[int],
        spare: Sequence[int],
        whole: Container[int],
        wraps: Container[int],
    ) -> Iterator[str]:
        cells = Cells(rows)
        if not self.width:
            return cells.lines(right)
        widths = {index: max(found) for index, found in cells.widths.items()}
        readable, shortest = dict(widths), dict(widths)  # two floors for each column's width
        for index, width in widths.items():
            if index not in right:
                readable[index] = min(width, 2 * READABLE if index in whole else READABLE)
                shortest[index] = READABLE if index in whole else SHORTEST
        for index in spare:
            if _length(readable) > self.width:
                del widths[index], readable[index]
        for floor in (readable, shortest):
            _shrink(widths, floor, self.width)
        if all(width == max(cells.widths[index]) for index, width in widths.items()):
            return cells.lines(right, left_out=cells.widths.keys() - widths.keys())
        lines = (line for row in cells.rows() for line in _lines(row, widths, wraps))
        right_places = {place for place, index in enumerate(widths) if index in right}
        return Cells(lines).lines(right_places)


def _length(widths: dict[int, int]) -> int:
    return sum(widths.values()) + GAP * (len(widths) - 1)


def _shrink(widths: dict[int, int], floor: dict[int, int], room: int) -> None:
    """Narrows the widest columns until all fit in `room`, but none below its floor."""
    widths.update({index: min(width, max(room, floor[index])) for index, width in widths.items()})
    while _length(widths) > room:
        above_floor = [index for index in widths if widths[index] > floor[index]]
        if not above_floor:
            break
        widths[max(above_floor, key=widths.__getitem__)] -= 1


def _lines(
    row: Sequence[str], widths: dict[int, int], wraps: Container[int]
) -> list[tuple[str, ...]]:
    cells = []
    for index, width in widths.items():
        pieces = _wrap(row[index], width) if index in wraps else [row[index]]
        cells.append([_cut(piece, width) for piece in pieces])
    return list(itertools.zip_longest(*cells, fillvalue=""))


def _wrap(text: str, width: int) -> list[str]:
    if width_of(text) <= width:
        return [text]
    if " " not in text and "," in text:  # a list of hosts
        return [piece.replace(" ", "") for piece in _wrap(text.replace(",", ", "), width)]
    is_wide = width_of(text) > len(text)  # textwrap counts characters, not columns
    return textwrap.wrap(text, width // 2 if is_wide else width, break_on_hyphens=False) or [""]


def _cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    text = text[: width - 3]
    while width_of(text) > width - 3:
        text = text[:-1]
    return text + "..."
