"""Reports as files: writes our JSON, and reads that and MAQAO's text."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any, Callable

from jobmond.errors import ReadError, UsageError, excerpt, explain
from jobmond.topology import maqao
from jobmond.topology.report import Node, Process, Run, Thread

FORMAT = "jobmond-topology"
VERSION = 1
MAX_BYTES = 64 << 20

Complain = Callable[[str], None]

_BRANCHES = {"list[Node]": Node, "list[Process]": Process, "list[Thread]": Thread}
_LEAVES = {"str": (str,), "bool": (bool,), "int": (int,), "float": (int, float)}
# At the start of a line, since a prompt or the job's own output may stand around a report.
_DOCUMENT = re.compile(r'^[ \t]*(?=\{\s*")', re.MULTILINE)


def to_json(runs: list[Run]) -> str:
    content = asdict(runs[0]) if len(runs) == 1 else {"runs": [asdict(run) for run in runs]}
    return json.dumps({"format": FORMAT, "version": VERSION, **content}, indent=1)


def load(paths: Iterable[str], complain: Complain) -> list[Run]:
    """The runs in the files, of which "-" is standard input. Skipped records go to `complain`."""
    return [run for path in paths for run in _load(path, complain)]


def refuse_losing(output: Path | None, kept: Iterable[Run] = ()) -> None:
    """`-o *.json` makes a measurement the output. One may be replaced only if `kept` has it all."""
    if output and output.is_file():
        with contextlib.suppress(ReadError):  # it is no report
            if _processes(_load(str(output.absolute()), lambda _: None)) - _processes(kept):
                cause = f"{output} holds a measurement, which would be lost"
                raise UsageError(f"{cause}; give -o another file, or remove this one first")


def _processes(runs: Iterable[Run]) -> set[tuple[str, str]]:
    nodes = (node for run in runs for node in run.nodes)
    return {(node.name, repr(process)) for node in nodes for process in node.processes}


def _load(path: str, complain: Complain) -> list[Run]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB, the limit for a report")
        text = data.decode("utf-8-sig", errors="replace")
        is_json = _DOCUMENT.search(text)
        if not is_json and re.search(r"(?m)^ID +PROCS +THREADS", text):
            advice = "save a report that can be read with -o FILE.json"
            raise ValueError(f"it is jobmond's text; {advice}")
        parse = _parse_json if is_json else maqao.parse
        runs = parse(text, lambda problem: complain(f"{path}: {problem}"))
    except FileNotFoundError:
        advice = "to watch something, give --job ID, --pid PID or -- COMMAND"
        raise ReadError(f"cannot read {path}: No such file; {advice}") from None
    except (OSError, ValueError) as error:
        raise ReadError(f"cannot read {path}: {explain(error)}") from None
    if not runs:
        raise ReadError(
            f"{path} holds no topology report that can be read; give the output of "
            "'jobmond topology --format json' or the text of MAQAO's Topology page, in UTF-8"
        )
    return runs


def _parse_json(text: str, complain: Complain) -> list[Run]:
    runs: list[Run] = []
    position = 0
    while start := _DOCUMENT.search(text, position):
        try:
            document, position = json.JSONDecoder().raw_decode(text, start.end())
        except RecursionError:
            raise ValueError("its JSON is nested too deeply for a report") from None
        except json.JSONDecodeError as error:
            raise ValueError(f"its JSON is broken or cut short at line {error.lineno}") from None
        if document.get("format") != FORMAT:
            continue
        if document.get("version") not in (VERSION, str(VERSION)):
            raise ValueError(
                f"it has format version {excerpt(str(document.get('version')))}, "
                f"and this jobmond reads {VERSION}; use the jobmond that wrote it"
            )
        runs += _records(Run, document.get("runs", [document]), complain)
    return runs


def _records(kind: type[Any], items: object, complain: Complain) -> list[Any]:
    label = kind.__name__.lower()
    if not isinstance(items, list):
        raise ValueError(f"a list of {label} records is no list")
    records = []
    for index, item in enumerate(items, 1):
        try:
            records.append(_record(kind, item, complain))
        except ValueError as error:
            complain(f"skipped {label} record {index}: {error}")
    return records


def _record(kind: type[Any], item: object, complain: Complain) -> Any:
    """Builds one of the report's dataclasses, checking each value against its annotation."""
    if not isinstance(item, dict):
        raise ValueError("it is no JSON object")
    values = {}
    for field in fields(kind):
        value, annotation = item.get(field.name), str(field.type)
        if annotation.startswith("int") and isinstance(value, float) and value.is_integer():
            value = int(value)  # some tools write every number with a point
        if value is None:
            if field.default is MISSING:
                raise ValueError(f"it has no {field.name}")
        elif annotation in _BRANCHES:
            values[field.name] = _records(_BRANCHES[annotation], value, complain)
        elif _fits(value, annotation):
            values[field.name] = value
        else:
            raise ValueError(f"its {field.name} is {excerpt(str(value))}")
    return kind(**values)


def _fits(value: Any, annotation: str) -> bool:
    has_the_type = type(value) in _LEAVES[annotation.removesuffix(" | None")]
    return has_the_type and (isinstance(value, str) or 0 <= value < 1e18)
