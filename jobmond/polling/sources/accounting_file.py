"""A scheduler's accounting file, of any length: plain or gzipped, and told by its content."""

from __future__ import annotations

import codecs
import contextlib
import functools
import gzip
import io
import itertools
import os
import sys
import zlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Optional, cast

from jobmond.backend import Backend
from jobmond.errors import ReadError, explain
from jobmond.model import Run
from jobmond.polling.sources.saved_output import GZIP, START, as_text, demand_utf8, what_it_is
from jobmond.toolkit.terminal import counted

MAX_LINE = 4 << 20  # characters
MAX_EXAMPLES = 3  # of bad lines

Record = tuple[Optional[str], Run]  # with its cluster's name, if the file tells it


@dataclass
class Flaws:
    count: int = 0  # of bad records
    examples: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def add(self, cause: str) -> None:
        self.count += 1
        if self.count <= MAX_EXAMPLES:
            self.examples.append(cause)


class AccountingFile(contextlib.AbstractContextManager["AccountingFile"]):
    """Read as a stream, so only once. `-` is standard input."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.is_piped_in = path == "-"
        self.flaws = Flaws()  # that reading has met, maybe in another process
        self._refused = Flaws()  # of the records that were read
        try:
            raw = io.FileIO(sys.stdin.fileno(), closefd=False) if path == "-" else io.FileIO(path)
            self._raw = io.BufferedReader(raw)
            is_gzipped = self._raw.peek(2).startswith(GZIP)
        except OSError as error:
            raise ReadError(f"cannot read {self.name}: {explain(error)}") from None
        self._file = cast(IO[bytes], gzip.open(self._raw) if is_gzipped else self._raw)  # noqa: SIM115
        # Its path, if the same bytes can be read from there again.
        is_plain = not (self.is_piped_in or is_gzipped) and os.path.isfile(path)
        self.plain_path = path if is_plain else None

    def __exit__(self, *_: object) -> None:
        self._raw.close()

    @functools.cached_property
    def first_bytes(self) -> bytes:
        try:
            return self._read()
        except ReadError as error:
            raise ReadError(f"{self.name}: {error}") from None

    def reader_among(self, backends: Sequence[Backend]) -> Backend | None:
        demand_utf8(self.name, self.first_bytes)
        return next((backend for backend in backends if backend.is_accounting(self.start)), None)

    @property
    def start(self) -> str:
        return as_text(self.first_bytes)

    def records(self, reader: Backend) -> Generator[Record, None, None]:
        try:
            yield from reader.read_clusters(
                self._lines(), lambda number, cause: self.flaws.add(f"line {number}: {cause}")
            )
        except ReadError as error:
            raise ReadError(f"{self.name}: {error}") from None
        finally:
            self.flaws.doubts = reader.take_doubts()

    def pieces(self) -> Iterator[bytes]:
        return itertools.chain([self.first_bytes], iter(self._read, b""))

    def refusal(self) -> ReadError:
        """For a file that no backend takes."""
        what = what_it_is(self.start.strip(), "accounting file")
        return ReadError(f"{self.name} {what}; see 'man jobmond' for the files that it reads")

    def bad_record(self, cause: str) -> None:
        self._refused.add(cause)

    @property
    def bad_lines(self) -> int:
        return self.flaws.count + self._refused.count

    def warnings(self) -> list[str]:
        doubts = [f"{self.name}: {doubt}" for doubt in self.flaws.doubts]
        if not self.bad_lines:
            return doubts
        causes = (self.flaws.examples + self._refused.examples)[:MAX_EXAMPLES]
        examples = "; ".join(causes) + "; ..." * (self.bad_lines > MAX_EXAMPLES)
        return [*doubts, f"{self.name}: skipped {counted(self.bad_lines, 'bad line')} ({examples})"]

    def share_read(self) -> float | None:
        size = os.fstat(self._raw.fileno()).st_size
        return self._raw.tell() / size if size and self._raw.seekable() else None

    def _read(self) -> bytes:
        try:
            return self._file.read(START)
        except (OSError, EOFError, zlib.error) as error:
            raise ReadError(f"it cannot be read to its end: {explain(error)}") from None

    def _lines(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
        rest = ""
        for piece in self.pieces():
            *lines, rest = (rest + newlines.decode(piece)).split("\n")
            if len(rest) > MAX_LINE:
                raise ReadError(f"it has a line of over {MAX_LINE:,} characters")
            yield from lines
        yield from (rest + newlines.decode(b"", final=True)).split("\n")
