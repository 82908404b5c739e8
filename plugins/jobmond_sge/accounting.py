"""The accounting, in its three forms: lines with colons, lines of JSON, and `qacct -j`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jobmond.backend import BadLine
from jobmond.errors import excerpt
from jobmond.toolkit.numbers import parse_int
from jobmond_sge import values

_NUMBER = r"\d{1,20}(?:\.\d*)?"
# The name and the category are users' text, and may hold colons. Univa has further fields: a job's
# class, who deleted it, its peak resident and proportional sizes, and then some that are not read.
_COLONS = re.compile(
    r"[ \t]*(?P<queue>[^:\n]*):(?P<host>[^:\n]*):[^:\n]*:(?P<owner>[^:\n]*):(?P<name>.{0,512}?):"
    r"(?P<number>\d{1,20}):[^:\n]*:-?\d+:(?P<submit>\d{1,20}):(?P<start>\d{1,20}):"
    r"(?P<end>\d{1,20}):(?P<failed>\d{1,9}):(?P<status>-?\d{1,10}):"
    rf"(?P<wall>{_NUMBER}):(?:[^:\n]*:){{17}}"
    r"(?P<project>[^:\n]*):[^:\n]*:(?P<environment>[^:\n]*):(?P<slots>\d{1,9}):(?P<task>\d{1,20}):"
    rf"(?P<cpu>{_NUMBER}):[^:\n]*:[^:\n]*:(?P<category>.*?):{_NUMBER}:(?P<part>[^:\n]*):"
    rf"(?P<virtual>{_NUMBER}):\d+:\d+"
    rf"(?::[^:\n]*:[^:\n]*:(?P<resident>{_NUMBER}):{_NUMBER})?(?=:|\s*$)",
    re.A | re.M,
)
# What may stand before a record: a time in the reporting file, or grep's line number or file name.
_PREFIX = re.compile(r"^\d+$|/|accounting")
_JSON = re.compile(r'^[ \t]*\{.*"job_number":.*"qname":', re.M)
_QACCT = re.compile(r"^[ \t]*={20,}\s+qname\s", re.M)
_NONE = ("", "NONE", "undefined")


class Entry(NamedTuple):
    """One record. A time of 0 means that there is none."""

    number: str
    task: int  # 0 outside arrays
    part: str | None  # set for a parallel job's further task, which has a record of its own
    name: str
    owner: str
    project: str | None
    queue: str
    host: str
    submit_time: int
    start_time: int
    end_time: int
    failed: int
    exit_status: int
    wall_seconds: float  # as its host has reported
    environment: str | None
    slots: int
    cpu_seconds: float
    peak_virtual_bytes: float
    peak_resident_bytes: float  # 0 where the release does not measure it
    category: str  # the request, in qsub's flags


def recognise(start: str) -> bool:
    lines = start.split("\n", 50)[:50]
    return any(map(_colon_record, lines)) or bool(_JSON.search(start) or _QACCT.search(start))


def entries(lines: Iterable[str], bad_line: BadLine) -> Iterator[Entry]:
    block: dict[str, str] | None = None  # the record of qacct that is being read
    began = 0  # the number of its first line
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if text.startswith("====="):
            yield from _of_qacct(block, began, bad_line)
            block, began = {}, number
        elif block is not None:
            key, _, value = text.replace("\t", " ").partition(" ")
            block.setdefault(key, value.strip())
        elif len(text) > 1 and not text.startswith("#"):
            try:
                yield _of_line(text)
            except ValueError as error:
                bad_line(number, error)
    yield from _of_qacct(block, began, bad_line)


def _of_line(text: str) -> Entry:
    """One line of the accounting file, in either form. Raises ValueError."""
    if match := _colon_record(text):
        return _of_colons(match)
    try:
        return _of_json(text)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise ValueError(f"{excerpt(text)} is no accounting record") from None


def _colon_record(text: str) -> re.Match[str] | None:
    """A prefix shifts the first fields, and must not pass for a colon in the name."""
    match = _COLONS.match(text)
    return None if match and ":" in match["name"] and _PREFIX.search(match["queue"]) else match


def without_command(line: str) -> str:
    """Newer releases keep the whole qsub command, whose arguments may be secrets."""
    if match := _COLONS.match(line):
        return match[0]
    return re.sub(r'"submit_cmd_line":"(?:[^"\\]|\\.)*"', '"submit_cmd_line":""', line)


def _of_colons(match: re.Match[str]) -> Entry:
    return Entry(
        match["number"],
        int(match["task"]),
        _or_none(match["part"]),
        match["name"],
        match["owner"],
        _or_none(match["project"]),
        match["queue"],
        match["host"],
        _epoch(match["submit"]),
        _epoch(match["start"]),
        _epoch(match["end"]),
        int(match["failed"]),
        int(match["status"]),
        float(match["wall"]),
        _or_none(match["environment"]),
        int(match["slots"]),
        float(match["cpu"]),
        float(match["virtual"]),
        float(match["resident"] or 0),
        match["category"],
    )


def _of_json(text: str) -> Entry:
    record = json.loads(text)
    usage = record["usage"].get("eusage") or record["usage"]["usage"]
    return Entry(
        str(int(record["job_number"])),
        int(record.get("task_number", 0)),
        _or_none(record.get("pe_taskid")),
        str(record["job_name"]),
        str(record["owner"]),
        _or_none(record.get("project")),
        str(record["qname"]),
        str(record["hostname"]),
        _epoch(record["submission_time"]),
        _epoch(record["start_time"]),
        _epoch(record["end_time"]),
        int(record["failed"]),
        int(record["exit_status"]),
        float(record["usage"]["rusage"]["ru_wallclock"]),
        _or_none(record.get("granted_pe")),
        int(record["slots"]),
        values.amount(f"{usage['cpu']:f}"),
        values.amount(f"{usage.get('maxvmem', 0):f}"),
        values.amount(f"{usage.get('maxrss', 0):f}"),
        str(record.get("category") or ""),
    )


def _of_qacct(block: dict[str, str] | None, line: int, bad_line: BadLine) -> Iterator[Entry]:
    if not block or not {"qname", "jobnumber"} & block.keys():  # qacct ends with a table of totals
        return
    try:
        times = block["qsub_time"], block["start_time"], block["end_time"]
        submit, start, end = (values.instant(text, in_utc=False) or 0 for text in times)
        yield Entry(
            str(int(block["jobnumber"])),
            parse_int(block["taskid"]) or 0,
            _or_none(block.get("pe_taskid")),
            block["jobname"],
            block["owner"],
            _or_none(block["project"]),
            block["qname"],
            block["hostname"],
            submit,
            start,
            end,
            int(block["failed"].split()[0]),
            int(block["exit_status"].split()[0]),
            values.amount(block["ru_wallclock"]),
            _or_none(block["granted_pe"]),
            int(block["slots"]),
            values.amount(block["cpu"]),
            values.amount(block["maxvmem"]),
            values.count(block.get("maxrss")) or 0,
            block.get("category", ""),
        )
    except KeyError as error:
        bad_line(line, f"the record has no {error.args[0]}")
    except (ValueError, IndexError) as error:
        bad_line(line, error)


def _or_none(text: object) -> str | None:
    return None if text is None or text in _NONE else str(text)


def _epoch(number: str | int) -> int:
    """Univa counts milliseconds, and Open Cluster Scheduler microseconds."""
    time = int(number)
    if time > 10**14:
        return time // 1_000_000
    return time // 1000 if time > 10**11 else time
