"""Splits `qstat -xml` into records. A parallel job has one for each queue instance or slot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from jobmond.backend import Answer
from jobmond.errors import ReadError, excerpt
from jobmond.model import Snapshot
from jobmond.toolkit import xml_records
from jobmond.toolkit.listing import cut_off, nonsense
from jobmond_sge import values
from jobmond_sge.resources import MASTER, SLAVE, Requests

JOBS, DEFERRED = "jobs", "deferred-jobs"
FINISHED = "f"  # Open Cluster Scheduler may keep such jobs, but only the accounting has their ends
_REQUESTS = {
    "def_hard_request": "",
    "hard_request": "",
    "master_hard_request": MASTER,
    "slave_hard_request": SLAVE,
}
_QUEUE_REQUESTS = ("hard_req_queue", "master_hard_req_queue", "slave_hard_req_queue")
_PREDECESSORS = ("predecessor_jobs", "ad_predecessor_jobs")
_USED = {
    "JB_job_number", "JAT_prio", "JB_name", "JB_owner", "JB_project", "state", "JAT_start_time",
    "JB_submission_time", "JAT_submission_time", "cpu_usage", "queue_name", "master", "slots",
    "tasks", "full_job_name", "requested_pe", "granted_pe",
}  # fmt: skip
_NUMBER = re.compile(r"<JB_job_number>(\d+)<")
_NAME = re.compile(r"<name>([^<]*)</name>")
_TIME_LIMIT = re.compile(r'<resource name="[hs]_rt"[^>]*>([^<]*)<')

TimeLimits = dict[str, Optional[int]]  # by queue instance


class Instance(NamedTuple):
    """A queue on one host."""

    name: str  # QUEUE@HOST
    time_limit_seconds: int | None


class Record(NamedTuple):
    fields: dict[str, str]
    environment: str | None  # a parallel one
    requests: Requests
    queue_patterns: tuple[str, ...]
    predecessors: tuple[str, ...]
    under: Instance | None  # with `qstat -f`, the one that it is listed under

    @property
    def place(self) -> str:
        """QUEUE@HOST; empty for a job that waits."""
        return self.under.name if self.under else self.fields.get("queue_name", "")

    @property
    def has_requests(self) -> bool:
        return "full_job_name" in self.fields  # both come with `-r`


def recognise(text: str) -> Sequence[str]:
    if "<detailed_job_info" in text:
        raise ReadError(
            "the output of 'qstat -j' gives no job's state; "
            "save that of: qstat -u '*' -s a -f -r -ext -urg -xml"
        )
    return [JOBS] if re.search(r"<job_info\b[^>]*>\s*(<queue_info|$)", text) else []


def job_numbers(answers: Sequence[Answer]) -> set[str]:
    return {number for answer in answers for number in _NUMBER.findall(answer.text())}


class Listing:
    """One answer. `queues` is complete before the first job that waits, since those come last."""

    def __init__(self, answer: Answer, snapshot: Snapshot) -> None:
        self.queues: dict[str, None] = {}
        self.time_limits: TimeLimits = {}
        self._answer = answer
        self._snapshot = snapshot
        self._under: Instance | None = None

    def jobs(self) -> Iterator[list[Record]]:
        """Each job's records. Jobs on hosts come last, as their records have to be joined."""
        placed: dict[tuple[str, str | None], list[Record]] = {}
        good = bad = 0
        for content in self._contents():
            try:
                record = _record(content, self._under)
            except ValueError as error:
                bad += 1
                self._snapshot.skip(f"job record {good + bad}", error)
                continue
            good += 1
            if FINISHED in record.fields.get("state", ""):
                continue
            if record.place:
                key = record.fields["JB_job_number"], record.fields.get("tasks")
                placed.setdefault(key, []).append(record)
            else:
                yield [record]
        if bad and not good:
            raise ReadError(f"no job record could be read; {self._snapshot.problems[-1]}")
        yield from placed.values()

    def _contents(self) -> Iterator[bytes]:
        parts = xml_records.split(self._answer.pieces(), b"</job_list>")
        first = rest = next(parts)
        for following in parts:
            between, _, content = rest.partition(b"<job_list")
            self._note_queues(between)
            yield content.partition(b">")[2]
            rest = following
        self._note_queues(rest)
        if b"<job_info" not in first:
            raise nonsense(self._answer.origin, first[:400].decode(errors="replace"))
        if b"<job_list" in rest or not re.search(rb"(</job_info>|<job_info/>)\s*</job_info>", rest):
            raise cut_off(self._answer.origin)

    def _note_queues(self, between: bytes) -> None:
        """Reads the queue instances that begin or end between two job records."""
        for text in between.decode(errors="replace").split("<Queue-List>")[1:]:
            if name := _NAME.search(text):
                limits = filter(None, map(values.seconds, _TIME_LIMIT.findall(text)))
                self._under = Instance(name[1], min(limits, default=None))
                self.time_limits[name[1]] = self._under.time_limit_seconds
                self.queues[name[1].partition("@")[0]] = None
        if between.rfind(b"</Queue-List>") > between.rfind(b"<Queue-List>"):
            self._under = None


def _record(content: bytes, under: Instance | None) -> Record:
    fields, requests, patterns, predecessors = {}, {}, [], []
    environment = None
    for element in xml_records.parse(content.replace(b"%lt;", b"&lt;")):  # qstat's typo for `<`
        tag = element.tag
        if tag in _USED:
            fields[tag] = (element.text or "").strip()
            environment = element.get("name", environment)
        elif tag in _REQUESTS:
            requests[_REQUESTS[tag] + element.get("name", "")] = (element.text or "").strip()
        elif tag in _QUEUE_REQUESTS:
            patterns.append((element.text or "").strip())
        elif tag in _PREDECESSORS:
            predecessors.append((element.text or "").strip())
    number = fields.get("JB_job_number", "")
    if not re.fullmatch(r"[0-9]{1,20}", number):
        raise ValueError(f"{excerpt(number)} is no job number")
    if "qname" in requests:
        patterns.append(requests["qname"])
    return Record(fields, environment, requests, tuple(patterns), tuple(predecessors), under)
