"""Splits what `sacct -P` printed into rows, whatever its columns and its delimiter.

Slurm escapes nothing, so a field that users write may hold the delimiter or a newline.
"""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jobmond.backend import BadLine
from jobmond.errors import ReadError

Rows = Iterator[tuple[int, list[str]]]  # each with its line's number

MAX_LINES_OF_A_ROW = 1000
# Columns that users write, with the likeliest to hold a delimiter first.
FREE_TEXT = ("jobname", "constraints", "submitline", "comment", "workdir", "admincomment")
# What Open XDMoD has sites save, without a heading. Its earlier releases have no qos.
_XDMOD = (
    "jobid", "jobidraw", "cluster", "partition", "qos", "account", "group", "gid", "user", "uid",
    "submit", "eligible", "start", "end", "elapsed", "exitcode", "state", "nnodes", "ncpus",
    "reqcpus", "reqmem", "reqtres", "alloctres", "timelimit", "nodelist", "jobname",
)  # fmt: skip
_XDMOD_ROW = re.compile(
    r"\d[^|]*\|\d+\|(?P<names>(?:[^|]*\|){4,5})\d+\|[^|]*\|\d+\|\d{4}-[^|]{14,21}\|"
    r"(?:[^|]*\|){4}\d+:\d+\|[A-Z_]+"
)
# Names with one delimiter between them. Not blanks: sacct's aligned table cuts values short.
_NAME = r' *"?[A-Za-z]\w*"? *'
_HEADING = re.compile(rf'{_NAME}([^\w \n"]{{1,4}}|~\w+~)(?:{_NAME}\1)*(?:{_NAME}|"")?')
_TIME = re.compile(r"\d{4}-.{14,21}|\d{9,10}|Unknown|None|")
_FORMS = {
    **dict.fromkeys(("submit", "start", "end"), _TIME),
    **dict.fromkeys(("jobid", "jobidraw"), re.compile(r"\d\S*")),
    **dict.fromkeys(("elapsed", "elapsedraw", "ncpus", "alloccpus"), re.compile(r"[\d:K.-]*")),
    "state": re.compile(r"[A-Z_]+(?: by \d+)?"),
}


class Layout(NamedTuple):
    names: Sequence[str]  # in lower case
    delimiter: str
    is_padded: bool = False  # as by `column -t`
    is_quoted: bool = False  # as by a spreadsheet


def layout_of(line: str) -> Layout | None:
    """The layout of the table that begins with this line, if one does."""
    line = line.strip()
    if heading := _HEADING.fullmatch(line[:10_000]):
        names = [name.strip(' "') for name in line.lower().split(heading[1].lower())]
        layout = Layout(names, heading[1], " " in line, '"' in line)
        return layout if {"jobid", "jobidraw"} & set(names) else None
    if row := _XDMOD_ROW.match(line):
        has_qos = row["names"].count("|") == 5
        return Layout([name for name in _XDMOD if has_qos or name != "qos"], "|")
    return None


def split(lines: Iterable[str], bad_line: BadLine) -> tuple[Layout, Rows]:
    """The table's layout and rows. Text above the table is left out."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if layout := layout_of(line):
            is_row = line.lstrip()[0].isdecimal()  # XDMoD's table has no heading
            body = itertools.chain([(number, line)], numbered) if is_row else numbered
            return layout, _rows(layout, body, line.strip(), bad_line)
    raise ReadError("sacct's output has no heading")


def _rows(layout: Layout, body: Iterable[tuple[int, str]], heading: str, bad_line: BadLine) -> Rows:
    width = len(layout.names)
    too_few = f"it has fewer than {width} fields"
    begun: list[str] = []  # the fields of a row that a newline has interrupted
    begun_at = 0
    for number, line in body:
        fields = _fields(layout, line)
        if begun:
            if len(begun) + len(fields) - 1 <= width and number - begun_at < MAX_LINES_OF_A_ROW:
                fields = [*begun[:-1], f"{begun[-1]}\n{fields[0]}", *fields[1:]]
                number = begun_at
            else:
                bad_line(begun_at, too_few)
            begun = []
        if len(fields) == width:
            if line.strip() != heading or line[0].isdecimal():  # joined files repeat their heading
                yield number, fields
        elif len(fields) > width:
            if mended := _with_one_field_joined(layout, fields):
                yield number, mended
            else:
                bad_line(number, f"it has more than {width} fields")
        elif len(fields) > 1 or (line.strip() and layout.names[0] in FREE_TEXT):
            begun, begun_at = fields, number
        elif line.strip():
            bad_line(number, too_few)
    if begun:
        bad_line(begun_at, too_few)


def _fields(layout: Layout, line: str) -> list[str]:
    """sacct quotes nothing. A spreadsheet quotes every text, or those that hold its delimiter."""
    delimiter = layout.delimiter
    fields = line.split(delimiter)
    if '"' in line and len(delimiter) == 1:
        has_quoted_delimiter = delimiter != "|" and len(fields) > len(layout.names)
        if layout.is_quoted or has_quoted_delimiter:
            reader = csv.reader([line], delimiter=delimiter, skipinitialspace=layout.is_padded)
            with contextlib.suppress(csv.Error):
                fields = next(reader)
    return [field.strip() for field in fields] if layout.is_padded else fields


def _with_one_field_joined(layout: Layout, fields: list[str]) -> list[str] | None:
    """Joins the surplus fields into the first free-text column that leaves the others valid."""
    names = layout.names
    for place in (names.index(name) for name in FREE_TEXT if name in names):
        end = place + len(fields) - len(names) + 1
        row = [*fields[:place], layout.delimiter.join(fields[place:end]), *fields[end:]]
        if all(_FORMS[name].fullmatch(cell) for name, cell in zip(names, row) if name in _FORMS):
            return row
    return None
