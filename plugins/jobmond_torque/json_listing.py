r"""`qstat -f -F json` and `pbsnodes -F json`, in PBS Pro and OpenPBS from 18.1.

Released versions print what is not JSON, such as a bare `005` or the escape `\,`. But they print
one attribute to a line, and escape newlines, so the listing is read by line. Indents tell where a
line belongs, and braces do not: a variable whose value is JSON is printed as that JSON.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Sequence

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond.toolkit.listing import cut_off, nonsense
from jobmond_torque.text_listing import SECRETS

_START = re.compile(r'^([ \t]*)\{\s*\n([ \t]+)"timestamp":[^\n]{1,99}\s*"pbs_version":', re.M)
_ON_ONE_LINE = re.compile(r'\{ ?"timestamp": ?\d+, ?"pbs_version":')
_NODES = re.compile(r'"pbs_server":\s*"[^"]*",\s*"nodes":')  # pbsnodes begins as qstat does
_ATTRIBUTE = re.compile(r'"([^"]*)":\s*(.*)')
MAX_DEPTH = 4  # that of a resource, as in Jobs, 7.head, Resource_List, ncpus

Path = tuple[str, ...]  # the keys that lead to a line, as in ("Jobs", "7.head", "queue")


def recognise(text: str) -> Sequence[str]:
    if not _START.search(_by_line(text), 0, 20_000):
        return ()
    return ["nodes-json" if _NODES.search(text, 0, 20_000) else "jobs-json"]


def job_records(answer: Answer) -> list[dict[str, str]]:
    """Under the dotted names of `qstat -f`."""
    return _records(answer, "Jobs", "Job_Id")


def node_records(answer: Answer) -> list[dict[str, str]]:
    return _records(answer, "nodes", "name")


def _records(answer: Answer, section: str, id_key: str) -> list[dict[str, str]]:
    records: list[dict[str, str]] = []
    for _, path, value in _lines(answer):
        if len(path) < 2 or path[0] != section or value is None:
            continue
        if len(path) == 2:
            records.append({id_key: path[1]})
        elif value != "{" and path[2] not in SECRETS:
            records[-1].setdefault(".".join(path[2:]), _text(value))
    return records


def _by_line(text: str) -> str:
    """Indents the listing again, if another program has put it all on one line."""
    if start := _ON_ONE_LINE.search(text, 0, 20_000):
        with contextlib.suppress(ValueError, RecursionError):
            listing = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
            return json.dumps(listing, indent=1)
    return text


def without_secrets(answer: Answer) -> str:
    kept = []
    with contextlib.suppress(ReadError):  # a listing that is cut off is the one worth recording
        for line, path, _ in _lines(answer):
            if len(path) < 3 or path[2] not in SECRETS:
                kept.append(line)
    return re.sub(r",(?=\s*\n\s*\})", "", "\n".join(kept)) + "\n"


def _lines(answer: Answer) -> Iterator[tuple[str, Path, str | None]]:
    """Each line, with its path and its value, which is None if it sets no attribute."""
    text = _by_line(answer.text())
    start = _START.search(text)
    if not start:
        raise nonsense(answer.origin, text)
    margin = len(start[1])
    step = max(len(start[2]) - margin, 1)
    path: Path = ()
    for line in text[start.start() :].split("\n"):
        content = line.lstrip(" \t")
        depth = (len(line) - len(content) - margin) // step
        if 0 < depth <= min(len(path) + 1, MAX_DEPTH) and (attribute := _ATTRIBUTE.match(content)):
            path = (*path[: depth - 1], attribute[1])
            yield line, path, attribute[2].rstrip().removesuffix(",")
        elif content:
            yield line, path[: max(depth, 0)], None
            if depth <= 0 and content.startswith("}"):
                return
    raise cut_off(answer.origin)


def _text(value: str) -> str:
    if not value.startswith('"'):
        return value
    try:
        return str(json.loads(value, strict=False)) if "\\" in value else value[1:-1]
    except ValueError:
        return re.sub(r"\\(.)", r"\1", value[1:-1])
