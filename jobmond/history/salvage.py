"""Reads what a damaged history still holds, page by page.

SQLite stops at the first bad page, and finds nothing below it. But each leaf of a table holds whole
rows, and their shapes tell the tables apart. See https://sqlite.org/fileformat.html.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import struct
from collections.abc import Iterator
from typing import IO, Any, get_args

from jobmond.analysis.cluster import OUT_OF_SERVICE
from jobmond.history import alerts
from jobmond.history.claims import WATCHED_COLUMNS, WATCHED_WIDTH
from jobmond.history.file import transaction
from jobmond.history.outages import Outage
from jobmond.model import JobState

MAGIC = b"SQLite format 3\0"
USUAL_PAGE = 4096  # bytes
FIRST_WIDTH = 39  # the columns that `runs` has in format 1
OUTAGE_WIDTH = len(Outage._fields) + 2  # with `poll_row` and `imports`
_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # by type
_CONSTANTS = {0: None, 8: 0, 9: 1}
_STATES = get_args(JobState)
_NONSENSE = (ValueError, LookupError, struct.error)


def salvage(path: str, into: sqlite3.Connection) -> bool:
    """Fills a blank history, and returns whether that has all runs. `path` has to be a copy."""
    expected = count_rows(path, "runs")
    [(width,)] = into.execute("SELECT count(*) FROM pragma_table_info('runs')")
    places = set()
    with open(path, "rb") as file, transaction(into):
        for place, row in _Pages(file).rows():
            shape = tuple(map(type, row[:3]))
            with contextlib.suppress(sqlite3.IntegrityError):
                if len(row) >= FIRST_WIDTH and shape == (str, str, str) and row[2] in _STATES:
                    values = (row + [None] * width)[:width]
                    into.execute(f"INSERT INTO runs VALUES (?{', ?' * (width - 1)})", values)
                    places.add(place)
                elif alerts.is_row(row):
                    into.execute(f"INSERT INTO alerts VALUES (?{', ?' * (len(row) - 1)})", row)
                elif len(row) == OUTAGE_WIDTH and row[2] in OUT_OF_SERVICE:
                    into.execute(f"INSERT INTO outages VALUES (?{', ?' * (len(row) - 1)})", row)
                elif len(row) == 8 and shape == (str, str, str) and isinstance(row[-1], bytes):
                    into.execute(f"INSERT INTO totals VALUES (?{', ?' * 7})", row)
                elif len(row) == 5 and shape == (str, int, int):
                    columns = "rowid, backend, since, until, poll_row, imports"
                    insert = f"INSERT INTO nodes_watched ({columns}) VALUES (?{', ?' * 5})"
                    into.execute(insert, [place, *row])
                elif len(row) in (8, 1 + WATCHED_WIDTH) and _are_numbers(row[1:]):
                    columns = f"rowid, backend, {WATCHED_COLUMNS}"
                    insert = f"INSERT INTO watched ({columns}) VALUES (?, ?{', ?' * WATCHED_WIDTH})"
                    into.execute(insert, [place, *row, *[0] * (1 + WATCHED_WIDTH - len(row))])
                elif len(row) == 4 and _are_numbers(row[1:]):
                    into.execute("INSERT INTO accounted VALUES (?, ?, ?, ?)", row)
                elif len(row) == 3 and shape == (int, str, str):
                    into.execute("INSERT INTO clusters VALUES (?, ?, ?)", row)
        file.seek(60)
        has_totals = int.from_bytes(file.read(4), "big") not in (1, 2)  # by the file's format
    [(saved,)] = into.execute("SELECT count(*) FROM totals")
    return expected == len(places) and (not has_totals or saved == count_rows(path, "totals"))


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, (int, float)) for value in values)


def count_rows(path: str, table: str) -> int | None:
    """None if the table is damaged. This also moves what waits in the -wal file into the file."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as copy:
        try:
            copy.execute("PRAGMA writable_schema = ON")  # or it refuses a file that is cut short
            copy.execute("PRAGMA wal_checkpoint")
            # From the table itself, and with the rows that zeros have turned into NULLs.
            [(count,)] = copy.execute(
                f"SELECT count(coalesce(backend, 0)) FROM {table} NOT INDEXED"
            )
            return int(count)
        except (sqlite3.DatabaseError, UnicodeError):
            return None


class _Pages:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, header = file, file.read(100)
        size = _number(header, 16, 2)
        is_sound = header.startswith(MAGIC) and size in [2**power for power in range(9, 16)]
        self._size = size if is_sound else USUAL_PAGE
        self._count = -(-os.fstat(file.fileno()).st_size // self._size)
        self._free = self._free_from(_number(header, 32, 4)) if is_sound else set()

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Each row that can be read, with its rowid."""
        for number in range(2, self._count + 1):
            page = self._page(number)
            if number in self._free or not page.startswith(_TABLE_LEAF):
                continue
            for cell in range(min(_number(page, 3, 2), self._size // 4)):
                with contextlib.suppress(*_NONSENSE):
                    yield self._cell(page, _number(page, 8 + 2 * cell, 2))

    def _page(self, number: int) -> bytes:
        self._file.seek((number - 1) * self._size)
        return self._file.read(self._size)

    def _free_from(self, trunk: int) -> set[int]:
        """The pages that are not in use. They may still hold rows that were deleted."""
        free: set[int] = set()
        while 0 < trunk <= self._count and trunk not in free:
            page = self._page(trunk)
            if (leaves := _number(page, 4, 4)) > self._size // 4 - 2:
                break
            free.update([trunk], (_number(page, 8 + 4 * leaf, 4) for leaf in range(leaves)))
            trunk = _number(page, 0, 4)
        return free

    def _cell(self, page: bytes, at: int) -> tuple[int, list[Any]]:
        length, at = _varint(page, at)
        place, at = _varint(page, at)
        local, most = length, self._size - 35
        if length > most:  # the rest is in a chain of further pages
            least = (self._size - 12) * 32 // 255 - 23
            local = least + (length - least) % (self._size - 4)
            local = local if local <= most else least
        record, following = page[at : at + local], _number(page, at + local, 4)
        seen = set()
        while local < length and len(record) < length and following not in seen:
            if not 1 < following <= self._count:
                break
            seen.add(following)
            further = self._page(following)
            record, following = record + further[4:], _number(further, 0, 4)
        if len(record) < length:
            raise ValueError("it is cut short")
        return place, _values(record[:length])


def _values(record: bytes) -> list[Any]:
    header_end, at = _varint(record, 0)
    values: list[Any] = []
    begin = header_end
    while at < header_end:
        kind, at = _varint(record, at)
        if kind in _CONSTANTS:
            values.append(_CONSTANTS[kind])
            continue
        is_text, is_long = kind >= 13 and kind % 2, kind >= 12
        end = begin + ((kind - 12) // 2 if is_long else 8 if kind == 7 else _INTEGER_BYTES[kind])
        data, begin = record[begin:end], end
        if is_text and b"\0" in data:
            raise ValueError("it has been overwritten")
        if is_text:
            values.append(data.decode())
        elif is_long:
            values.append(data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(int.from_bytes(data, "big", signed=True))
    if begin != len(record):
        raise ValueError("it is no row")
    return values


def _number(data: bytes, at: int, length: int) -> int:
    return int.from_bytes(data[at : at + length], "big")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and the place after it."""
    number = 0
    for place in range(at, at + 8):
        number = number << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return number, place + 1
    number = number << 8 | data[at + 8]
    return number - (number >> 63 << 64), at + 9
