"""Records from the catalog's JSON, which is not strict, or from one record's table."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from jobmond.backend import Answer
from jobmond.errors import ReadError, excerpt
from jobmond.model import Snapshot
from jobmond.toolkit.listing import cut_off, nonsense
from jobmond.toolkit.numbers import parse_int

Record = dict[str, Any]

TYPES = ("wq_master", "wq_manager", "vine_manager")  # not factories, makeflows or the catalog
MAX_NESTING = 32  # real records have 4 levels
_JSON_START = re.compile(r"""^[ \t]*(?:\[\s*(?:\{|\][ \t]*$)|\{\s*")""", re.M)
_OF_CCTOOLS = re.compile(
    r'"(lastheardfrom|workers|workers_connected)"|"(wq|vine)_\w+"|^[ \t]*\[\s*\][ \t]*$', re.M
)
_LINE_BY_LINE = re.compile(r"[ \t]*\[[ \t]*\n(?=\s*\{\"[^\n]*\},?[ \t]*\n)")
_LAST_LINE = re.compile(r"\n[ \t]*\]")
_LINE = re.compile(r"\S.*")
_ENDLESS_NUMBER = re.compile(r"\d{40}")
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'  # an unclosed one matches too, which keeps this linear
_NOT_JSON = re.compile(rf"({_STRING})|-?\b(?:inf|nan)\b|\d{{40,}}")
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")
_MANGLED = re.compile(r"(?:\\uffffff[89a-f][0-9a-f])+")
_HTML_ROW = re.compile(
    r"<td[^<>]*>\s*(?:<b>)?(\w+)(?:</b>)?\s*(?:</td>\s*)?<td[^<>]*>(.*?)(?=(?:</?t[dr]\b|</table|\Z))",
    re.I | re.S,
)
_PIPE_ROW = re.compile(r"^[ \t]*\|[ \t]*(\w+)[ \t]*\|(.*)\|[ \t]*$", re.M)
_MARKS = {"type", "lastheardfrom", "workers"}  # every record of cctools has one of these
_TEXT_FIELDS = ("name", "project", "owner", "address", "version")


def recognise(text: str) -> str | None:
    for kind, row in (("html", _HTML_ROW), ("table", _PIPE_ROW)):
        if {"lastheardfrom", "tasks_waiting"} & {key.lower() for key, _ in row.findall(text)}:
            return kind
    return "json" if _JSON_START.search(text) and _OF_CCTOOLS.search(text) else None


def read_all(answers: Sequence[Answer], snapshot: Snapshot) -> Iterator[Record]:
    """Every answer's records. A manager that cannot be asked, or answers nonsense, is skipped."""
    for answer in answers:
        if answer.kind == "failure":
            snapshot.skip(f"manager {answer.origin}", answer.text())
        elif answer.kind == "status":
            try:
                yield from _own_status(answer, snapshot)
            except ReadError as error:
                snapshot.skip(f"manager {answer.origin}", error)
        elif answer.kind == "json":
            yield from _from_json(answer, snapshot)
        else:
            yield _from_table(answer)


def _own_status(answer: Answer, snapshot: Snapshot) -> list[Record]:
    """A manager does not name itself, so it goes by the address at which it was asked."""
    host, _, port = answer.origin.rpartition(":")
    usual = {"type": "wq_master", "port": parse_int(port)}
    return [{**usual, **record, "name": host} for record in _from_json(answer, snapshot)]


def _from_json(answer: Answer, snapshot: Snapshot) -> Iterator[Record]:
    number = good = 0
    for number, item in enumerate(_items(answer), 1):
        if isinstance(item, dict) and item.keys() & _MARKS:
            good += 1
            yield item
        else:
            cause = item if isinstance(item, ValueError) else "it is no record of cctools"
            snapshot.skip(f"record {number} of {answer.origin}", cause)
    if number and not good:
        raise nonsense(answer.origin, answer.text())


def _items(answer: Answer) -> Iterator[Any]:
    """The list's items, with an error in place of each one that cannot be read."""
    text = answer.text()
    start = _JSON_START.search(text) or re.match(r"\s*\[", text)
    if not start:
        raise nonsense(answer.origin, text)
    # The catalog puts each record on a line, so a broken one costs only itself.
    opening = _LINE_BY_LINE.match(text, start.start())
    if opening and (end := _LAST_LINE.search(text, opening.end())):
        for line in _LINE.finditer(text, opening.end(), end.start()):
            try:
                yield _decode(line[0])
            except ValueError as error:
                yield error
        return
    try:
        decoded = _decode(text[start.start() :].strip())
    except json.JSONDecodeError as error:
        at_the_end = error.pos >= len(error.doc) - 40 or error.msg.startswith("Unterminated")
        raise cut_off(answer.origin) if at_the_end else nonsense(answer.origin, text) from None
    except ValueError as error:
        raise ReadError(f"{answer.origin}: {error}") from None
    yield from decoded if isinstance(decoded, list) else [decoded]


def _decode(text: str) -> Any:
    """The first JSON value of the text."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        depth = 0
        for bracket in _BRACKET.finditer(text):
            depth += bool(bracket[1]) - bool(bracket[2])
            if depth > MAX_NESTING:
                raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    text = _MANGLED.sub(_unmangled, text)
    if "inf" in text or "nan" in text or _ENDLESS_NUMBER.search(text):
        text = _NOT_JSON.sub(lambda match: match[1] or "null", text)
    return json.JSONDecoder(object_pairs_hook=_first_wins, strict=False).raw_decode(text)[0]


def _unmangled(match: re.Match[str]) -> str:
    r"""The catalog prints each byte of UTF-8 with its sign extended, as in \uffffffc3."""
    return bytes.fromhex(match[0].replace("\\uffffff", "")).decode(errors="replace")


def _first_wins(pairs: list[tuple[str, Any]]) -> Record:
    """The catalog's own `address` and `lastheardfrom` come first; a sender's would be forged."""
    return dict(reversed(pairs))


def _from_table(answer: Answer) -> Record:
    text = answer.text()
    if answer.kind == "html":
        rows = [(key, html.unescape(value)) for key, value in _HTML_ROW.findall(text)]
        complete = "</table" in text.lower()
    else:
        rows = _PIPE_ROW.findall(text)
        complete = not re.search(r"^[ \t]*\|(.*[^|\s])?\s*\Z", text, re.M)
    cells = [(key.lower(), value.strip(" \t\n|")) for key, value in rows]
    record = _first_wins([(key, _cell(key, value)) for key, value in cells])
    if not complete or not ("type" in record or "project" in record):
        raise cut_off(answer.origin)
    if record.get("type", TYPES[0]) not in TYPES:
        kind = excerpt(str(record["type"]))
        raise ReadError(f"{answer.origin} has the type {kind}, not a manager's")
    return record


def _cell(key: str, text: str) -> Any:
    if key in _TEXT_FIELDS or not re.fullmatch(r"[\[{].*|[-+.\deE]+", text, re.S):
        return text
    try:
        return _decode(text)
    except ValueError:
        return text
