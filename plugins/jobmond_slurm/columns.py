"""`squeue -O` and `sinfo -O`, with a token after each field.

Slurm escapes nothing, and a job's name may hold any byte, so only a token that users cannot
know beforehand keeps the fields apart.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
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
Parsed = TypeVar("Parsed")
Parser = Callable[[bytes], Parsed]
Layouts = Mapping[int, Sequence[str]]  # the names of the fields, by their number
Listing = tuple[Sequence[str], list[bytes]]  # the names of the fields, and the records
_EVERY_SQUEUE = (_FIRST_SQUEUE, (*_FIRST_SQUEUE, "TimeUsed"), _SECOND_SQUEUE, SQUEUE, _WIDE_SQUEUE)
_EVERY_SINFO = (_FIRST_SINFO, (*_FIRST_SINFO, "Reason"), _SECOND_SINFO, SINFO, _WIDE_SINFO)
SQUEUE_LAYOUTS: Layouts = {len(fields): fields for fields in _EVERY_SQUEUE}
SINFO_LAYOUTS: Layouts = {len(fields): fields for fields in _EVERY_SINFO}

# A prompt above a saved listing may show the token too, but after a blank or a colon.
_FIRST_RECORD = re.compile(rb"^[ \t]*(?!(?:JOBID|NODELIST)~)[\w.-]{1,255}(~\w{1,64}~)", re.M)


def fresh_token() -> str:
    return f"~Q{os.urandom(4).hex()}~"  # not starting with a digit, which would be a width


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
    """A record has NUL in place of the token, so that it is the same from one poll to the next."""
    if answer.fields:
        needed = set.intersection(*map(set, layouts.values()))
        if missing := sorted(needed.difference(answer.fields)):
            raise ReadError(f"{answer.origin} lacks the fields {', '.join(missing)}")
        layouts = {len(answer.fields): answer.fields}
    data = answer.data()
    if not data or data.isspace():
        return (), []
    first = _FIRST_RECORD.search(data)
    if not first or b"\0" in data:
        raise nonsense(answer.origin, data[:400].decode(errors="replace"))
    data, token = data[first.start() :], first[1]
    if answer.fields and (lines := _one_record_a_line(data, token, len(answer.fields))):
        return answer.fields, lines
    return _split_by_count(data.replace(token, b"\0"), layouts, answer.origin)


def _one_record_a_line(data: bytes, token: bytes, width: int) -> list[bytes]:
    """The quick way to split. It gives nothing if a field begins with a newline, as a name may."""
    *lines, rest = data.split(token + b"\n")
    rows = [line.replace(token, b"\0") + b"\0" for line in lines]
    return rows if not rest and {row.count(b"\0") for row in rows} == {width} else []


def _split_by_count(data: bytes, layouts: Layouts, origin: str) -> Listing:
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
    return layouts[width], re.compile(rb"(?:[^\0]*\0){%d}" % width).findall(data, 0, end)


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

    def split(self, answer: Answer) -> tuple[list[bytes], Parser[Parsed]]:
        """The records, and the function that parses one."""
        fields, rows = records(answer, self._layouts)
        self.fields = fields

        def parse(record: bytes) -> Parsed:
            values = record.decode(errors="replace").lstrip().split("\0")
            return self._parse(dict(zip(fields, values)))

        return rows, self._memos.setdefault(fields, Memo(parse))


class JobReader(Reader[Job]):
    """Reads TimeUsed, which changes at every poll, apart from the cached rest of a record."""

    def split_at(self, answer: Answer, now: float | None) -> tuple[list[bytes], Parser[Job]]:
        rows, parse = self.split(answer)
        if not rows or self.fields[-1] != "TimeUsed":
            return rows, parse

        def with_time(record: bytes) -> Job:
            cut = record.rfind(b"\0", 0, -1) + 1
            job = parse(record[:cut])
            if job.scheduler_state in states.ENDING:  # its time used tells if it was requeued
                return parse(record)
            if not job.start_time:
                return job
            seconds = clock.uncached_seconds(record[cut:-1].decode(errors="replace"))
            if seconds is None:
                return job
            # Keep the cached job if its run time follows from its start: it was never suspended.
            if job.state == "running" and now and job.start_time + seconds >= now - SLACK_SECONDS:
                return job
            return job._replace(run_seconds=seconds)

        return rows, with_time
