"""`squeue -O` and `sinfo -O`, with a token after each field.

Slurm escapes nothing, and a job's name may hold any byte, so only a token that users cannot
know beforehand keeps the fields apart.
"""

from __future__ import annotations

import base64
import functools
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Callable, Generic, TypeVar

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond.model import Job
from jobmond.toolkit.listing import cut_off, nonsense
from jobmond.toolkit.memo import Memo
from jobmond_slurm import clock, states

_FIRST_SQUEUE = (
    "JobID", "JobArrayID", "State", "Reason", "Partition", "UserName", "Account", "QOS",
    "PriorityLong", "NumNodes", "NumCPUs", "NumTasks", "MinMemory", "tres-alloc",
    "tres-per-job", "tres-per-node", "tres-per-task", "tres-per-socket",
    "SubmitTime", "StartTime", "EndTime", "TimeLimit", "NodeList", "exit_code", "Name",
)  # fmt: skip
# Only the last field changes merely because time passes, so the rest of a record can be cached.
_SECOND_SQUEUE = (
    *_FIRST_SQUEUE, "Dependency", "EligibleTime", "ReqNodes", "Feature",
    "RestartCnt", "WorkDir", "STDERR", "STDOUT", "TimeUsed",
)  # fmt: skip
SQUEUE = (
    *_SECOND_SQUEUE[:-1], "cpus-per-task", "mem-per-tres", "Licenses", "Reservation", "SchedNodes",
    "TimeUsed",
)  # fmt: skip
_FIRST_SINFO = ("NodeList", "StateComplete", "CPUsState", "Memory", "AllocMem", "Gres", "GresUsed")
_SECOND_SINFO = (*_FIRST_SINFO, "Reason", "Timestamp", "PartitionName")
SINFO = (
    *_SECOND_SINFO, "Features", "Available", "Root", "Time", "Size", "MaxCPUsPerNode",
    "OverSubscribe",
)  # fmt: skip

# A saved listing, or a recording of format 1, does not name its fields, so their number tells.
# A change to SQUEUE or SINFO has to keep the earlier layout here.
_WIDE_SQUEUE = (
    "JobID", "JobArrayID", "ArrayJobID", "ArrayTaskID", "HetJobID", "HetJobOffset", "State",
    "Reason", "Partition", "UserName", "UserID", "Account", "QOS", "NumNodes", "NumCPUs",
    "NumTasks", "MinMemory", "tres-alloc", "tres-per-job", "tres-per-node", "tres-per-task",
    "SubmitTime", "StartTime", "EndTime", "TimeLimit", "TimeUsed", "NodeList", "BatchHost",
    "exit_code", "Name", "Comment", "WorkDir",
)  # fmt: skip
_WIDE_SINFO = (
    "NodeList", "Partition", "StateLong", "StateComplete", "CPUsState", "Memory", "AllocMem",
    "CPUsLoad", "Gres", "GresUsed", "Reason",
)  # fmt: skip
SLACK_SECONDS = 3  # between squeue's printing and the poll's time; a longer gap only costs CPU
# In 30,000 bytes or more, Python prepares its search anew for each token that it replaces.
SLICE_BYTES = 27_000
# Stands in for a record, which is as big as its job. With 64 bits and 10,000 jobs, two are taken
# for each other once in a million years of polls.
_fingerprint = hash if sys.hash_info.width >= 64 else None
Parsed = TypeVar("Parsed")
Parser = Callable[[bytes], Parsed]
Layouts = Mapping[int, Sequence[str]]  # the names of the fields, by their number
Listing = tuple[Sequence[str], Iterable[bytes]]  # the names of the fields, and the records
_EVERY_SQUEUE = (_FIRST_SQUEUE, (*_FIRST_SQUEUE, "TimeUsed"), _SECOND_SQUEUE, SQUEUE, _WIDE_SQUEUE)
_EVERY_SINFO = (_FIRST_SINFO, (*_FIRST_SINFO, "Reason"), _SECOND_SINFO, SINFO, _WIDE_SINFO)
SQUEUE_LAYOUTS: Layouts = {len(fields): fields for fields in _EVERY_SQUEUE}
SINFO_LAYOUTS: Layouts = {len(fields): fields for fields in _EVERY_SINFO}

# A prompt above a saved listing may show the token too, but after a blank or a colon.
_FIRST_RECORD = re.compile(rb"^[ \t]*(?!(?:JOBID|NODELIST)~)[\w.-]{1,255}(~\w{1,64}~)", re.M)


def fresh_token() -> str:
    """Short, since it is half of a listing. A digit at its start would be taken for a width."""
    return f"~{base64.b64encode(os.urandom(6), b'Q_').decode()[:6]}~"


def option(fields: Sequence[str], token: str) -> str:
    return ",".join(f"{field}:{token}" for field in fields)


def recognise(text: str) -> str | None:
    start = text[:20_000].encode()
    first = _FIRST_RECORD.search(start)
    if not first:
        return None
    fields = start[first.start() :].split(first[1])[:5]
    has_cpu_counts = any(re.fullmatch(rb"\d+/\d+/\d+/\d+", field) for field in fields[2:])
    return "sinfo" if has_cpu_counts else "squeue"


def records(answer: Answer, layouts: Layouts) -> Listing:
    """A record has NUL between its fields, so that it is the same from one poll to the next."""
    if answer.fields:
        needed = set.intersection(*map(set, layouts.values()))
        if missing := sorted(needed.difference(answer.fields)):
            raise ReadError(f"{answer.origin} lacks the fields {', '.join(missing)}")
        layouts = {len(answer.fields): answer.fields}
    pieces = iter(answer.pieces())
    start = next(pieces, b"")
    if not (answer.fields and _FIRST_RECORD.match(start)):
        start = b"".join([start, *pieces])
    if not start or start.isspace():
        return (), []
    first = _FIRST_RECORD.search(start)
    if not first or b"\0" in start:
        raise nonsense(answer.origin, start[:400].decode(errors="replace"))
    start, token = start[first.start() :], first[1]
    if not answer.fields:
        return _split_by_count(start.replace(token, b"\0"), layouts, answer.origin)
    blocks = _blocks(itertools.chain([start], pieces), token + b"\n", answer.origin)
    return answer.fields, itertools.chain.from_iterable(_split_by_line(blocks, token, answer))


def _blocks(pieces: Iterable[bytes], ending: bytes, origin: str) -> Iterator[bytes]:
    """The same bytes, cut after an `ending`. What follows the last one stays with its record."""
    held: list[bytes] = []
    for piece in _in_slices(pieces):
        if b"\0" in piece:
            raise nonsense(origin, piece[:400].decode(errors="replace"))
        last_but_one = piece.rfind(ending, 0, max(piece.rfind(ending), 0))
        cut = 0 if last_but_one < 0 else last_but_one + len(ending)
        if cut:
            yield b"".join([*held, piece[:cut]])
            held = []
        held.append(piece[cut:])
    yield b"".join(held)


def _in_slices(pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        for start in range(0, len(piece), SLICE_BYTES):
            yield piece[start : start + SLICE_BYTES]


def _split_by_line(blocks: Iterator[bytes], token: bytes, answer: Answer) -> Iterator[list[bytes]]:
    """The quick way. It goes on in the slow way once a field begins with a newline."""
    width = len(answer.fields)
    for block in blocks:
        short = block.replace(token, b"\0")
        tokens = (len(block) - len(short)) // (len(token) - 1)
        *lines, rest = short.split(b"\0\n")
        if rest or tokens != width * len(lines):
            short = b"".join([block, *blocks]).replace(token, b"\0")
            _, lines = _split_by_count(short, {width: answer.fields}, answer.origin)
        yield lines


def _split_by_count(
    data: bytes, layouts: Layouts, origin: str
) -> tuple[Sequence[str], list[bytes]]:
    """The slow way: finds the layout that fits the first record, then counts fields."""
    # The field after a record's last begins with that record's newline.
    fields = data[:1_000_000].split(b"\0", max(layouts) + 1)
    width = next((count for count in layouts if _begins_a_line(fields, count)), None)
    if width is None and len(fields) > max(layouts):
        raise nonsense(origin, data[:400].replace(b"\0", b"|").decode(errors="replace"))
    end = data.rfind(b"\0") + 1
    ends_in_first_field = re.match(rb"\s*[\w.-]+(~\w*)?\Z", data[end:])
    if width is None or data.count(b"\0") % width or ends_in_first_field:
        raise cut_off(origin)
    record = re.compile(rb"((?:[^\0]*\0){%d}[^\0]*)\0" % (width - 1))
    return layouts[width], record.findall(data, 0, end)


def _begins_a_line(fields: Sequence[bytes], index: int) -> bool:
    if index >= len(fields):
        return False
    field = fields[index].lstrip(b" \t")
    return field.startswith(b"\n") or (index == len(fields) - 1 and not field)


class Reader(Generic[Parsed]):
    """Parses the records of one command's listings, and keeps each result for the next poll."""

    def __init__(self, layouts: Layouts, parse: Callable[[dict[str, str]], Parsed]) -> None:
        self._layouts = layouts
        self._parse = parse
        self.fields: Sequence[str] = ()  # of the listing that was last split
        self._memos: dict[Sequence[str], Memo[bytes, Parsed]] = {}  # by the names of the fields

    def next_poll(self) -> None:
        for memo in self._memos.values():
            memo.next_poll()

    def split(self, answer: Answer) -> tuple[Iterable[bytes], Parser[Parsed]]:
        """The records, and the function that parses one."""
        fields, rows = records(answer, self._layouts)
        self.fields = fields

        def parse(record: bytes) -> Parsed:
            values = record.decode(errors="replace").lstrip().split("\0")
            if not len(fields) - (fields[-1] == "TimeUsed") <= len(values) <= len(fields):
                raise ValueError(f"it has {len(values)} fields, and not {len(fields)}")
            return self._parse(dict(zip(fields, values)))

        return rows, self._memos.setdefault(fields, Memo(parse, _fingerprint)).__call__


class JobReader(Reader[Job]):
    """Reads TimeUsed, which changes at every poll, apart from the cached rest of a record."""

    def split_at(self, answer: Answer, now: float | None) -> tuple[Iterable[bytes], Parser[Job]]:
        rows, parse = self.split(answer)
        if not self.fields or self.fields[-1] != "TimeUsed":
            return rows, parse

        @functools.cache  # for this poll: many jobs start in the same second
        def seconds_in(used: bytes) -> int | None:
            seconds: int | None = clock.uncached_seconds(used.decode(errors="replace"))
            return seconds

        def with_time(record: bytes) -> Job:
            timeless, _, used = record.rpartition(b"\0")
            job = parse(timeless)
            if job.scheduler_state in states.ENDING:  # its time used tells if it was requeued
                return parse(record)
            if not job.start_time:
                return job
            seconds = seconds_in(used)
            if seconds is None or seconds == job.run_seconds:
                return job
            # Keep the cached job if its run time follows from its start: it was never suspended.
            if job.state == "running" and now and job.start_time + seconds >= now - SLACK_SECONDS:
                return job
            return job._replace(run_seconds=seconds)

        return rows, with_time
