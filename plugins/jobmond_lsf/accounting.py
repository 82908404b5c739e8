"""The records of lsb.acct. Strings are in quotes, which are doubled inside, and may span lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jobmond.backend import BadLine
from jobmond.errors import excerpt
from jobmond.toolkit.numbers import parse_int

MAX_RECORD = 4 << 20  # characters
# No user's text can look like this, since its quotes would be doubled.
START = r'^[ \t]*"([A-Z][A-Z_0-9]*)"[ \t]+"([0-9]{1,3})[0-9.]*"[ \t]+([0-9]{1,12})[ \t]'
_START = re.compile(START, re.M)
_EVENTS = ("JOB_FINISH", "JOB_RESIZE", "EVENT_ADRSV_FINISH")
_WORD = re.compile(r'(?:"[^"]*")+|[^\s"]+')


class _Field(NamedTuple):
    name: str
    is_string: bool
    words_per_item: int  # of a list, which begins with its length; otherwise 0


def _layout(names: str) -> list[_Field]:
    """A name in quotes is a string's, and `name*3` is a list with three words to an item."""
    parts = (name.partition("*") for name in names.split())
    return [_Field(name.strip('"'), name[0] == '"', int(width or 0)) for name, _, width in parts]


# JOB_FINISH, in IBM's names. Every release from 6 on has these.
_REQUIRED = _layout(
    f"""
    "event" "version" eventTime jobId userId options numProcessors submitTime beginTime termTime
    startTime "userName" "queue" "resReq" "dependCond" "preExecCmd" "fromHost" "cwd" "inFile"
    "outFile" "errFile" "jobFile" askedHosts*1 execHosts*1 jStatus hostFactor "jobName" "command"
    ru_utime ru_stime {"rusage " * 17} "mailUser" "projectName" exitStatus maxNumProcessors
    "loginShell" "timeEvent" idx maxRMem maxRSwap "inFileSpool" "commandSpool" "rsvId" "sla"
    exceptMask "additionalInfo" exitInfo "warningAction"
    """
)
# A record may end anywhere in these. Real files have runLimit before options3, unlike the manual.
_SINCE_9 = _layout(
    """
    warningTimePeriod "chargedSAAP" "licenseProject" "app" "postExecCmd" runtimeEstimation
    "jobGroupName" "requeueEvalues" options2 "resizeNotifyCmd" lastResizeTime "longRsvId"
    "jobDescription" submitEXT*2 hostRusage*6 runLimit options3 avgMem "effectiveResReq"
    "srcCluster" srcJobId "dstCluster" dstJobId forwardTime "flow_id" acJobWaitTime
    totalProvisionTime "outdir" runTime "subcwd" networkAlloc*2 "affinity" serial_job_energy cpi
    gips gbs gflops allocSlots*1 ineligiblePendTime indexRanges*3
    """
)
# All other strings, such as the command, may hold secrets.
_IN_USE = (
    "event", "version", "userName", "queue", "resReq", "execHosts", "jobName", "projectName",
    "effectiveResReq", "allocSlots",
)  # fmt: skip


class Entry:
    """One JOB_FINISH, by its fields' names. Raises ValueError."""

    def __init__(self, text: str, release: int) -> None:
        if text.count('"') % 2:
            raise ValueError(f"{excerpt(text)} is cut off, or has a stray quote")
        self._words: list[str] = _WORD.findall(text)
        self._places = dict(_places(self._words, _REQUIRED + _SINCE_9 * (release >= 9)))
        if _REQUIRED[-1].name not in self._places:
            lacking = next(field.name for field in _REQUIRED if field.name not in self._places)
            raise ValueError(f"{excerpt(text)} has no {lacking}")

    def items(self, name: str) -> list[str]:
        words = self._words[self._places[name]] if name in self._places else ()
        return [word[1:-1].replace('""', '"') if word[0] == '"' else word for word in words]

    def text(self, name: str) -> str:
        return "".join(self.items(name))

    def number(self, name: str) -> int | None:
        """None for -1, which stands for unknown."""
        return parse_int(self.text(name))

    def without_secrets(self) -> str:
        places = (self._places[name] for name in _IN_USE if name in self._places)
        kept = {index for place in places for index in range(place.start, place.stop)}
        return " ".join(
            '""' if word[0] == '"' and index not in kept else word
            for index, word in enumerate(self._words)
        )


def _places(words: Sequence[str], layout: Sequence[_Field]) -> Iterator[tuple[str, slice]]:
    """Where each field is, as far as the words fit the layout."""
    place, last = 0, len(words) - 1
    for name, is_string, words_per_item in layout:
        if place > last or (words[place][0] == '"') != is_string:
            return
        if words_per_item:
            length = parse_int(words[place])
            if length is None or place + length * words_per_item > last:
                return
            first, place = place + 1, place + 1 + length * words_per_item
        elif place == last and not is_string:  # the file may have been cut within the number
            return
        else:
            first, place = place, place + 1
        yield name, slice(first, place)


def recognise(start: str) -> bool:
    return any(match[1] in _EVENTS for match in _START.finditer(start))


def entries(lines: Iterable[str], bad_line: BadLine) -> Iterator[tuple[int, Entry]]:
    """Each job's record, with the number of its first line. Other events are passed over."""
    for number, text in _records(lines):
        start = _START.match(text)
        if not start:
            bad_line(number, f"{excerpt(text)} is no accounting record")
        elif start[1] == "JOB_FINISH" and len(text) > MAX_RECORD:
            bad_line(number, f"the record has over {MAX_RECORD:,} characters")
        elif start[1] == "JOB_FINISH":
            try:
                yield number, Entry(text, release=int(start[2]))
            except ValueError as error:
                bad_line(number, error)


def _records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """A string that is never closed ends where the next record starts, and so costs only one."""
    held: list[str] = []
    began = length = quotes = 0
    for number, line in enumerate(lines, 1):
        if quotes % 2 and not _START.match(line):
            if length <= MAX_RECORD:
                held.append(line)
            length, quotes = length + len(line) + 1, quotes + line.count('"')
            continue
        if held:
            yield began, "\n".join(held)
        is_remark = line.lstrip()[:1] in ("", "#")
        held, began, length = [] if is_remark else [line], number, len(line)
        quotes = line.count('"') if _START.match(line) else 0
    if held:
        yield began, "\n".join(held)
