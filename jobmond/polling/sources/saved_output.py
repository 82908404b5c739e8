"""`--input`: output that somebody saved or pasted, recognised by its content."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import re
import sys
import zlib
from collections.abc import Sequence

from jobmond.backend import Answer, Backend
from jobmond.errors import ReadError, excerpt, explain
from jobmond.toolkit.runner import too_large

GZIP = b"\x1f\x8b"
ACCOUNTING = "(accounting)"  # the kind of an answer that is an accounting file
START = 1 << 16  # characters of a file, by which that is told
# Colour codes, a chat's code fences, and the carriage returns of Windows or of a terminal's log.
_NOT_CONTENT = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^```.*\n?|(?<!\r)\r+(?=\n)", re.M)
# "Job ID", a rule of dashes, or a line of words in capitals.
_TABLE_HEADING = re.compile(
    r"^[ \t]*(?:(?i:job ?id)\s|-{5,} -{5,}|(?:[A-Z][A-Z_/():]+[ \t]+){3}[A-Z][A-Z_/(): \t]+$)", re.M
)


def read_file(path: str, max_bytes: int) -> bytes:
    """Unpacks a file that is gzipped."""
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            data = file.read(max_bytes + 1)
        if data.startswith(GZIP) and len(data) <= max_bytes:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ReadError(f"cannot read {path}: {explain(error)}") from None
    if len(data) > max_bytes:
        raise too_large(path, max_bytes)
    return data


def demand_utf8(origin: str, data: bytes) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:200]:
        raise ReadError(
            f"{origin} is not UTF-8 text (is it UTF-16, or compressed, but not by gzip?); "
            "save it as UTF-8"
        )


def as_text(data: bytes) -> str:
    text = _NOT_CONTENT.sub("", data.decode("utf-8-sig", errors="replace"))
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    return text if "\n" in text else text.replace("\r", "\n")


def recognise(path: str, data: bytes, backends: Sequence[Backend]) -> tuple[Backend, list[Answer]]:
    origin = "standard input" if path == "-" else path
    demand_utf8(origin, data)
    text = as_text(data)
    for backend in backends:
        if kinds := backend.recognise(text):
            return backend, [Answer(kind, text.encode(), origin) for kind in kinds]
    for backend in backends:
        if backend.is_accounting(text[:START]):
            return backend, [Answer(ACCOUNTING, text.encode(), origin)]
    commands = "; ".join(backend.how_to_save for backend in backends if backend.how_to_save)
    raise ReadError(f"{origin} {what_it_is(text.strip())}. Save the output of: {commands}")


def what_it_is(text: str, expected: str = "job or node listing") -> str:
    if not text:
        return "is empty, which a command that failed leaves too"
    if re.search(r"<(!doctype html|html|title|body|p|h1)\b", text[:2000], re.I):
        words = re.sub(r"(<[^>]*>|\s)+", " ", text[:2000]).strip()
        return f"is a web page with no job in it: {excerpt(words)}"
    if _TABLE_HEADING.search(text[:2000]):
        return "is a summary table, which cuts values short"
    first_line = text[:200].partition("\n")[0]
    return f"is no {expected} that jobmond knows: it begins {excerpt(first_line)}"
