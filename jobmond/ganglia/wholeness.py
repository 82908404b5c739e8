"""Tells a whole poll from a part of one, by the rules in docs/reference/records.md.

The page has the same rules in Wholeness.php, and both pass the same tests.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jobmond.ganglia.catalogue import MONARCH, MONARCH_RUNNING
from jobmond.ganglia.records.keys import STATUS_LETTERS
from jobmond.model import HOLDING, WAITING
from jobmond.toolkit import measures
from jobmond.toolkit.numbers import parse_int

_BACKEND = r"([a-z]\w{0,23}?)"
_RECORD = re.compile(rf"(?:jobmond_{_BACKEND}_|{MONARCH})(job|nodes|overview)_(\d+)(_.+)?")
_HEARTBEAT = re.compile(rf"jobmond_{_BACKEND}_heartbeat")
_UP = re.compile(rf"jobmond_{_BACKEND}_up")


class _Chunk(NamedTuple):
    record: str  # the same under Job Monarch's names as under ours
    place: str
    value: str
    reported: int


class Remains:
    """One host's unexpired metrics."""

    def __init__(self, values: Mapping[str, str], titles: Mapping[str, str]) -> None:
        self._others: dict[str, str] = {}
        self._senders: dict[str, str] = {}  # by metric, the backend whose it says it is
        self._chunks: dict[str, list[_Chunk]] = defaultdict(list)  # by backend
        self._outside_monarch: set[str] = set()  # backends whose running jobs have our own names
        shared: list[_Chunk] = []
        for name, value in values.items():
            if (parts := _RECORD.fullmatch(name)) and (reported := _number(value, "reported")):
                chunk = _Chunk(parts[2] + (parts[4] or ""), parts[3], value, reported)
                (self._chunks[parts[1]] if parts[1] else shared).append(chunk)
                if parts[1] and value.startswith(("status=R", "status=Q")):
                    self._outside_monarch.add(parts[1])
            else:
                self._others[name] = value
                if sender := sender_of(name, titles.get(name, "")):
                    self._senders[name] = sender
        # Only one chunk of a record names its backend.
        owners = {chunk.record: name for chunk in shared if (name := _word(chunk.value, "backend"))}
        for chunk in shared:
            if re.fullmatch(_BACKEND, owners.get(chunk.record, "")):
                self._chunks[owners[chunk.record]].append(chunk)

    def backends(self) -> set[str]:
        """Those of which anything is left that says whose it is."""
        named = {*self._senders.values(), *self._chunks}
        untitled = self._others.keys() - self._senders
        ups = {parts[1] for parts in map(_UP.fullmatch, untitled) if parts}
        # `jobmond_a_b_up` may be a mere figure of `a`.
        shorter = tuple(f"{name}_" for name in ups | named)
        return named | {name for name in ups if not name.startswith(shorter)}

    def is_whole(self, backend: str) -> bool:
        own, chunks = self._own(backend), self._chunks.get(backend, [])
        if own == {measures.UP.name: "0"} and not chunks:
            return True  # all that is left once polls have failed for a while
        heartbeat = parse_int(own.get(measures.HEARTBEAT.name))
        packets = parse_int(own.get(measures.PACKETS_SENT.name))
        if measures.UP.name not in own or heartbeat is None or packets is None:
            return False
        others = len(own) + self._of_monarch(backend, heartbeat)
        chunks = [chunk for chunk in chunks if chunk.reported >= heartbeat]
        if self.is_being_replaced(backend):
            # The counts may be those of either poll, and a job may stand under two names.
            return 2 * (others + len({chunk[:2] for chunk in chunks})) >= packets
        return 2 * (others + len(chunks)) >= packets and _has_each_record(chunks, own)

    def is_being_replaced(self, backend: str) -> bool:
        """Whether the next poll has begun to arrive."""
        heartbeat = parse_int(self._others.get(f"jobmond_{backend}_heartbeat")) or 0
        return any(chunk.reported > heartbeat for chunk in self._chunks.get(backend, ()))

    def _own(self, backend: str) -> dict[str, str]:
        """What it sends with each poll beside the records, without the names' prefix."""
        prefix = f"jobmond_{backend}_"
        return {
            name.removeprefix(prefix): value
            for name, value in self._others.items()
            if name.startswith(prefix) and self._senders.get(name, backend) == backend
            if name != prefix + measures.DELIVERED.name
        }

    def _of_monarch(self, backend: str, heartbeat: int) -> int:
        """How many of Job Monarch's metrics, other than jobs, are those of the backend's poll."""
        values = [value for name, value in self._others.items() if name.startswith(MONARCH)]
        if self._senders.get(MONARCH + MONARCH_RUNNING.name) == backend:
            return sum((_number(value, "reported") or heartbeat) >= heartbeat for value in values)
        # Another daemon on this host may have sent the same names since.
        return 0 if backend in self._outside_monarch else len(values)


def sender_of(name: str, title: str) -> str | None:
    """A number's title begins with its backend. Its name does not tell where that ends."""
    titled = re.match(rf"{_BACKEND}: ", title)
    if titled and name.startswith((f"jobmond_{titled[1]}_", MONARCH)):
        return titled[1]
    return heartbeat[1] if (heartbeat := _HEARTBEAT.fullmatch(name)) else None


def _has_each_record(chunks: Sequence[_Chunk], figures: Mapping[str, str]) -> bool:
    """A figure that is no longer sent counts until it expires, and must not hide a lost record."""
    arrived = Counter(chunk.record for chunk in chunks)
    if any(arrived[chunk.record] < (_number(chunk.value, "chunks") or 1) for chunk in chunks):
        return False
    not_sent = (measures.RECORDS_OMITTED, measures.RECORDS_SKIPPED)
    if any(parse_int(figures.get(measure.name)) for measure in not_sent):
        return True
    tasks: dict[str | None, dict[str, int]] = defaultdict(dict)  # by status, then by record
    for chunk in chunks:
        listed = tasks[_word(chunk.value, "status")]
        listed[chunk.record] = _number(chunk.value, "count") or listed.get(chunk.record, 1)
    return all(
        sum(tasks[STATUS_LETTERS[state]].values()) >= (parse_int(figures.get(measure.name)) or 0)
        for state, measure in measures.JOBS_BY_STATE.items()
        if state in (*HOLDING, *WAITING)
    )


def _word(record: str, key: str) -> str:
    """One key's value, without the cost of taking the whole record apart."""
    return f" {record}".partition(f" {key}=")[2].partition(" ")[0]


def _number(record: str, key: str) -> int | None:
    return parse_int(_word(record, key))
