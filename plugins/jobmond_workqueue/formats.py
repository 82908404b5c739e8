"""Records from the catalog's JSON, which is not strict, or from one record's table."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from jobmond.backend import Answer
from jobmond.errors import ReadError, excerpt
from jobmond.listing import cut_off, nonsense
from jobmond.model import Snapshot
from jobmond.network import parse_address

Record = dict[str, Any]

MAX_NESTING = 32  # real records have 4 levels
_JSON_START = re.compile(r"""^[ \t]*(?:\[\s*(?:\{|\][ \t]*$)|\{\s*")""", re.M)
_OURS = re.compile(
    r'"(lastheardfrom|workers|workers_connected)"|"(wq|vine)_\w+"|^\s*\[\s*\]\s*$', re.M
)
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_NOT_JSON = re.compile(rf"({_STRING})|-?\b(?:inf|nan)\b|\d{{40,}}")
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")
_MANGLED = re.compile(r"(?:\\uffffff[89a-f][0-9a-f])+")
_HTML_ROW = re.compile(
    r"<td[^<>]*>\s*(?:<b>)?(\w+)(?:</b>)?\s*(?:</td>\s*)?<td[^<>]*>(.*?)(?=\s*(?:</?t[dr]\b|</table|\Z))",
    re.I | re.S,
)
_PIPE_ROW = re.compile(r"^[ \t]*\|[ \t]*(\w+)[ \t]*\|(.*)\|[ \t]*$", re.M)
_MARKS = {"type", "lastheardfrom", "workers"}  # every record of cctools has one of these
_TEXT_FIELDS = ("name", "project", "owner", "address", "version")


def recognise(text: str) -> str | None:
    for kind, row in (("html", _HTML_ROW), ("table", _PIPE_ROW)):
        if {"lastheardfrom", "tasks_waiting"} & {key.lower() for key, _ in row.findall(text)}:
            return kind
    return "json" if _JSON_START.search(text) and _OURS.search(text) else None


def read_all(answers: Sequence[Answer], snapshot: Snapshot) -> list[Record]:
    """A manager that cannot be asked, or that answers nonsense, costs its own record."""
    records: list[Record] = []
    for answer in answers:
        if answer.kind == "failure":
            snapshot.skip(f"manager {answer.origin}", answer.text())
        elif answer.kind == "status":
            try:
                records += _own_status(answer, snapshot)
            except ReadError as error:
                snapshot.skip(f"manager {answer.origin}", error)
        elif answer.kind == "json":
            listed = list(_from_json(answer, snapshot))
            if listed and not any(one.keys() & _MARKS for one in listed):
                raise nonsense(answer.origin, answer.text())
            records += listed
        else:
            records.append(_from_table(answer))
    return records


def _own_status(answer: Answer, snapshot: Snapshot) -> list[Record]:
    """A manager does not name itself, so it goes by the address at which it was asked."""
    address = parse_address(answer.origin, 1)
    records = list(_from_json(answer, snapshot))
    return [
        {"type": "wq_master", "port": address.port, **one, "name": address.host} for one in records
    ]


def _from_json(answer: Answer, snapshot: Snapshot) -> Iterator[Record]:
    text = answer.text()
    start = _JSON_START.search(text) or re.match(r"\s*\[", text)
    if not start:
        raise nonsense(answer.origin, text)
    text = text[start.start() :].strip()
    try:
        whole = _decode(text)
        items = whole if isinstance(whole, list) else [whole]
    except ValueError:
        items = _line_by_line(text, answer.origin)
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            yield item
        else:
            cause = item if isinstance(item, ValueError) else f"{excerpt(str(item))} is no record"
            snapshot.skip(f"record {number} of {answer.origin}", cause)


def _line_by_line(text: str, origin: str) -> list[Any]:
    """The catalog puts each record on a line, so one that anybody spoilt need not cost the rest."""
    inside = re.fullmatch(r"\[(.*)\n\s*\][ \t]*(?:\n[^\]]*)?", text, re.S)
    if not inside:
        raise (
            nonsense(origin, text) if text.endswith("}]") and "\n" not in text else cut_off(origin)
        )
    items = []
    for line in filter(None, map(str.strip, inside[1].split("\n"))):
        try:
            items.append(_decode(line.removesuffix(",")))
        except ValueError as error:
            items.append(error)
    return items


def _decode(text: str) -> Any:
    """The first JSON value of the text."""
    depth = 0
    for opening, closing in _BRACKET.findall(text):
        depth += len(opening) - len(closing)
        if depth > MAX_NESTING:
            raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    text = _NOT_JSON.sub(lambda match: match[1] or "null", _MANGLED.sub(_unmangled, text))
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
        whole = "</table" in text.lower()
    else:
        rows = _PIPE_ROW.findall(text)
        whole = not re.search(r"^[ \t]*\|(.*[^|\s])?\s*\Z", text, re.M)
    record = _first_wins([(key.lower(), _cell(key.lower(), value.strip())) for key, value in rows])
    if not whole or not ("type" in record or "project" in record):
        raise cut_off(answer.origin)
    return record


def _cell(key: str, text: str) -> Any:
    if key in _TEXT_FIELDS or not re.fullmatch(r"[\[{].*|[-+.\deE]+", text, re.S):
        return text
    try:
        return _decode(text)
    except ValueError:
        return text
