"""Torque's XML, in which one job's environment can make the whole listing ill-formed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from jobmond.backend import Answer
from jobmond.toolkit import xml_records
from jobmond.toolkit.listing import cut_off, nonsense

_SECRETS = re.compile(rb"<(Variable_List|submit_args)>[^<]*</\1>")


def recognise(text: str) -> Sequence[str]:
    if not re.search(r"<Data\s*/?>", text):
        return []
    nodes = "<Node>" in text
    jobs = "<Job>" in text or (not nodes and re.search(r"<Data\s*/>|<Data>\s*(</|<J|$)", text))
    return [kind for kind, is_there in (("jobs-xml", jobs), ("nodes-xml", nodes)) if is_there]


def records(answer: Answer, tag: bytes) -> Iterator[bytes]:
    """The content of each element of that name. Old servers print nothing if there is none."""
    opening, closing = b"<%s>" % tag, b"</%s>" % tag
    parts = xml_records.split(answer.pieces(), closing)
    rest, any_record = next(parts), False
    for following in parts:
        for record in rest.split(opening)[1:]:
            any_record = True
            yield without_secrets(record)
        rest = following
    closed = re.search(rb"</Data>|<Data\s*/>", rest)
    has_begun = any_record or b"<Data" in rest
    if opening in rest or (has_begun and not closed):
        raise cut_off(answer.origin)
    if not any_record and rest.strip() and not re.search(rb"<Data\s*/>|<Data>\s*</Data>", rest):
        raise nonsense(answer.origin, rest[:400].decode(errors="replace"))


def without_secrets(data: bytes) -> bytes:
    return _SECRETS.sub(b"", data)


def attributes(record: bytes) -> dict[str, str]:
    """Nested elements get dotted names, as in `qstat -f`."""
    root = xml_records.parse(record)
    values = {"Job_Id": (root.text or "").strip()}  # before 2.4.1 the id had no element
    for element in root:
        values[element.tag] = (element.text or "").strip()
        for inner in element:
            values[f"{element.tag}.{inner.tag}"] = (inner.text or "").strip()
    return values
