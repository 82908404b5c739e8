"""Torque's XML, read as a stream and parsed one record at a time.

Torque lets control bytes and Latin-1 through, so that one job's environment makes the whole
listing ill-formed. It does escape `<`, so its tags can be trusted to delimit the records.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from jobmond.backend import Answer
from jobmond.errors import excerpt
from jobmond.toolkit.listing import cut_off, nonsense

MAX_RECORD_BYTES = 4 << 20  # without the job's environment

_SECRETS = re.compile(rb"<(Variable_List|submit_args)>[^<]*</\1>")
_FORBIDDEN = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x0*1?[0-9a-fA-F]|0*[12]?[0-9]|0*3[01]);"
)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")


def recognise(text: str) -> Sequence[str]:
    if not re.search(r"<Data\s*/?>", text):
        return []
    nodes = "<Node>" in text
    jobs = "<Job>" in text or (not nodes and re.search(r"<Data\s*/>|<Data>\s*(</|<J|$)", text))
    return ["jobs-xml"] * bool(jobs) + ["nodes-xml"] * nodes


def records(answer: Answer, tag: bytes) -> Iterator[bytes]:
    """What lies inside each element of that name. No output at all is how old servers say none."""
    opening, closing = b"<%s>" % tag, b"</%s>" % tag
    rest, any_record = bytearray(), False
    for piece in answer.pieces():
        searched = max(len(rest) - len(closing), 0)
        rest += piece
        end = rest.rfind(closing, searched)
        if end >= 0:
            for record in bytes(rest[:end]).split(opening)[1:]:
                any_record = True
                yield without_secrets(record.partition(closing)[0])
            del rest[: end + len(closing)]
    closed = re.search(rb"</Data>|<Data\s*/>", rest)
    if opening in rest or (not closed and (any_record or b"<Data" in rest)):
        raise cut_off(answer.origin)
    if not any_record and rest.strip() and not re.search(rb"<Data\s*/>|<Data>\s*</Data>", rest):
        raise nonsense(answer.origin, rest[:400].decode(errors="replace"))


def without_secrets(data: bytes) -> bytes:
    return _SECRETS.sub(b"", data)


def attributes(record: bytes) -> dict[str, str]:
    """Nested elements get dotted names, as in `qstat -f`."""
    if len(record) > MAX_RECORD_BYTES:
        raise ValueError(f"it is longer than {MAX_RECORD_BYTES >> 20} MiB")
    text = _BARE_AMPERSAND.sub("&amp;", _FORBIDDEN.sub("", record.decode(errors="replace")))
    try:
        root = ElementTree.fromstring(f"<record>{text}</record>")
    except ElementTree.ParseError as error:
        raise ValueError(f"{excerpt(text.strip())} is not XML: {error}") from None
    found = {"Job_Id": (root.text or "").strip()}  # before 2.4.1 the id had no element
    for element in root:
        found[element.tag] = (element.text or "").strip()
        for inner in element:
            found[f"{element.tag}.{inner.tag}"] = (inner.text or "").strip()
    return found
