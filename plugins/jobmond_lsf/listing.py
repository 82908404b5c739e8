"""Splits the output of bjobs, bhosts or lshosts into records: JSON, or text with a heading."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Union

from jobmond.backend import Answer
from jobmond.errors import ReadError, excerpt
from jobmond.toolkit.listing import cut_off, nonsense

JOBS, HOSTS, SIZES = "bjobs", "bhosts", "lshosts"
LOST = "lost_and_found"  # no host: it holds the jobs of hosts that have left the configuration
NO_JOBS = re.compile(r"^[ \t]*No (?:unfinished )?job found", re.M)

Record = dict[str, str]  # by field, in capitals; without the fields that are unknown
Raw = Union[Record, str]  # or the text of one that cannot be read

_DECODER = json.JSONDecoder(strict=False)
_COMMAND = re.compile(r'\{\s*"COMMAND"\s*:\s*"(bjobs|bhosts|lshosts)"')
_RECORDS = re.compile(r'"RECORDS"\s*:\s*\[')
_NEXT = re.compile(r"[\s,]*(?![\s,\]])")  # does not match where the records end
_USUAL_RECORD = re.compile(r'\{\n(?: *".*",?\n)* *\}')
_RECORD_END = re.compile(r"^[ \t]*\}", re.M)
_FIELD_LINE = re.compile(r'^[ \t]*"([A-Z_]+)": ?"(.*)",?[ \t]*$', re.M)
_HEADING = re.compile(r"^(?=.*\b(?:JOBID|HOST_NAME)\b)[\w%/|;^, \t]{1,2000}$", re.M)
_DELIMITER = re.compile(r"[|;^,\t]")
_WITHOUT_HEADING = re.compile(r"^ *\d+([|;^])(?:PEND|RUN|DONE|EXIT)\1", re.M)


def recognise(text: str) -> Sequence[str]:
    if commands := _COMMAND.findall(text):
        return list(dict.fromkeys(commands))
    if heading := _HEADING.search(text):
        names = set(re.findall(r"\w+", heading[0]))
        # A table of jobs needs a delimiter other than blanks, which its times and names hold.
        if {"JOBID", "STAT"} <= names and _DELIMITER.search(heading[0]):
            return [JOBS]
        if {"HOST_NAME", "STATUS"} <= names:
            return [HOSTS]
        return [SIZES] if "ncpus" in names else []
    if _WITHOUT_HEADING.search(text):
        raise ReadError("the output of bjobs does not name its fields; save it without -noheader")
    return [JOBS] if NO_JOBS.search(text[:2000]) else []


def records(answer: Answer) -> Iterator[Raw]:
    """`Cannot connect to LSF. Please wait ...` may come before good output."""
    text = answer.text()
    for start in _COMMAND.finditer(text):
        if start[1] == answer.kind:
            return _of_json(text, start.end(), answer.origin)
    if heading := _HEADING.search(text):
        return _of_table(heading, text[heading.end() :])
    if answer.kind == JOBS and NO_JOBS.search(text):
        return iter(())
    raise nonsense(answer.origin, text)


def checked(raw: Raw, key: str) -> Record:
    """Raises ValueError unless it is a record with that field."""
    if isinstance(raw, str) or key not in raw:
        raise ValueError(f"{excerpt(str(raw))} has no {key}")
    return raw


def _of_json(text: str, place: int, origin: str) -> Iterator[Raw]:
    """Decodes one record at a time, which saves memory, and a bad job name spoils only its own."""
    opening = _RECORDS.search(text, place)
    if not opening:
        if re.match(r'\s*,\s*"(JOBS|HOSTS)"\s*:\s*0\s*\}', text[place : place + 200]):
            return
        raise cut_off(origin)
    place = opening.end()
    while following := _NEXT.match(text, place):
        fields, place = _decoded(text, following.end(), origin)
        yield _known(fields) if isinstance(fields, dict) else str(fields)


def _decoded(text: str, start: int, origin: str) -> tuple[object, int]:
    """The record that starts there, and its end."""
    usual = _USUAL_RECORD.match(text, start)
    with contextlib.suppress(ValueError, RecursionError):
        # Decode only the record if possible: a JSON error is slow, as it counts all earlier lines.
        if usual:
            return _DECODER.decode(usual[0]), usual.end()
        return _DECODER.raw_decode(text, start)
    end = _RECORD_END.search(text, start)
    if not end:
        raise cut_off(origin)
    # A quote or a backslash that LSF has not escaped. Each field has a line of its own.
    return dict(_FIELD_LINE.findall(text, start, end.end())), end.end()


def _of_table(heading: re.Match[str], body: str) -> Iterator[Raw]:
    delimiter = _DELIMITER.search(heading[0])
    mark = delimiter[0] if delimiter else None
    names = [name.strip() for name in heading[0].split(mark)]
    for line in filter(str.strip, body.split("\n")):
        cells = line.split(mark, len(names) - 1)  # the last may hold the delimiter
        yield _known(dict(zip(names, cells))) if len(cells) == len(names) else line


def _known(fields: dict[str, object]) -> Record:
    return {
        key.upper(): text
        for key, value in fields.items()
        if isinstance(value, (str, int)) and (text := str(value).strip()) not in ("", "-")
    }
