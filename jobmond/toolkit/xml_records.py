"""Reads a scheduler's XML as a stream, one record at a time.

Schedulers let users' control bytes and Latin-1 through, so that one job makes the whole listing
ill-formed. They do escape `<`, so the tags can be trusted to delimit the records.

>>> first, rest = split([b"<jobs><job><name>a & b</na", b"me></job></jobs>"], b"</job>")
>>> parse(first.partition(b"<job>")[2]).findtext("name"), rest
('a & b', b'</jobs>')
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from jobmond.errors import excerpt

__all__ = ["parse", "split"]

MAX_RECORD_BYTES = 4 << 20

_FORBIDDEN = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x0*1?[0-9a-fA-F]|0*[12]?[0-9]|0*3[01]);"
)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")


def split(pieces: Iterable[bytes], closing: bytes) -> Iterator[bytes]:
    """As `bytes.split` at a closing tag: the last part is what follows the last record."""
    rest = bytearray()
    for piece in pieces:
        searched = max(len(rest) - len(closing), 0)
        rest += piece
        end = rest.rfind(closing, searched)
        if end >= 0:
            yield from bytes(rest[:end]).split(closing)
            del rest[: end + len(closing)]
    yield bytes(rest)


def parse(content: bytes) -> ElementTree.Element:
    """What lies between a record's tags, as the children of one element. Raises ValueError."""
    if len(content) > MAX_RECORD_BYTES:
        raise ValueError(f"it is longer than {MAX_RECORD_BYTES >> 20} MiB")
    text = _BARE_AMPERSAND.sub("&amp;", _FORBIDDEN.sub("", content.decode(errors="replace")))
    try:
        return ElementTree.fromstring(f"<record>{text}</record>")
    except ElementTree.ParseError as error:
        raise ValueError(f"{excerpt(text.strip())} is not XML: {error}") from None
