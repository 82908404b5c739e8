"""Torque, from `qstat -x -t` and `pbsnodes -x`; and PBS Pro and OpenPBS, from JSON or text."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

from jobmond.backend import Answer, Backend, BadLine, Finding
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.model import Job, Request, Run, Snapshot
from jobmond.toolkit.dialect import Dialect
from jobmond.toolkit.listing import add_jobs, add_nodes
from jobmond.toolkit.measures import ENDED_JOBS, PREEMPTED_JOBS
from jobmond.toolkit.memo import Memo
from jobmond.toolkit.runner import CommandError, Runner
from jobmond.toolkit.terminal import on_hold
from jobmond_torque import (
    accounting_log,
    arrays,
    client,
    demo,
    ended,
    flags,
    json_listing,
    postmortem,
    reservations,
    text_listing,
    vnodes,
    xml_listing,
)
from jobmond_torque.jobs import to_job
from jobmond_torque.nodes import to_node
from jobmond_torque.request import NodeRequest, RequestPart, parse_node_request

__all__ = ["NodeRequest", "RequestPart", "Torque", "parse_node_request"]

QSTAT, PBSNODES = "qstat's output", "pbsnodes' output"
MANY_QUEUES = 4
USAGE_ERROR = 2  # the exit status of qstat
FIRST_WITH_JSON = 18  # release of PBS Pro
GRID_ENGINE = re.compile(r"(SGE|GE|OGS/GE|UGE|AGE|OCS|GCS) \d")  # how its qstat answers --version


class Torque(Backend):
    title = "Torque/PBS"
    kind = "batch"
    name_on_nodes = "torque"
    commands = ("qstat", "pbsnodes")
    settings = (client.SERVER,)
    collector_types = (reservations.Reservations,)
    monarch = True
    how_to_save = "'qstat -f -t' or 'pbsnodes -a' (Torque; for PBS, -av)"
    how_to_see_all_jobs = 'run: qmgr -c "set server query_other_jobs = True"'

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        super().__init__(name, config, runner)
        self.server = client.server(config)
        self.env = client.environment()
        self._version: str | None = None
        self._history = ended.History(runner, self.env, self.server)
        self._job: Memo[bytes, Job] = Memo(
            lambda record: to_job(xml_listing.attributes(record)),
            key=lambda record: hashlib.blake2s(record).digest(),
        )

    def fetch(self) -> Sequence[Answer]:
        if self._is_pbs_pro():  # its `qstat -x` is a table of finished jobs
            nodes = Answer("nodes-text", self._pbsnodes("-av"), PBSNODES)
            return [self._pbs_pro_jobs(), *self._history.ask(), nodes]
        jobs = Answer("jobs-xml", self.runner.stream(self._qstat("-x", "-t"), self.env), QSTAT)
        return [jobs, Answer("nodes-xml", self._pbsnodes("-x"), PBSNODES)]

    def recognise(self, text: str) -> Sequence[str]:
        listings = (json_listing, text_listing, xml_listing, reservations)
        return next(filter(None, (listing.recognise(text) for listing in listings)), ())

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        self._job.next_poll()
        version, self._version = self._version, None  # after a failure it is asked again
        for answer in answers:
            self._add_answer(snapshot, answer, is_live=now is not None)
        # Without its history, a live PBS Pro lists no ended jobs. Their number is unknown, not 0.
        kinds = {answer.kind for answer in answers}
        if now is not None and kinds & {"jobs-text", "jobs-json"} and ended.KIND not in kinds:
            snapshot.figures.update(dict.fromkeys(ENDED_JOBS))
        snapshot.figures.update(dict.fromkeys(PREEMPTED_JOBS))
        self._version = version
        if snapshot.jobs:
            snapshot.jobs = arrays.without_needless_parents(snapshot.jobs)
        return snapshot

    def is_accounting(self, start: str) -> bool:
        return accounting_log.recognise(start)

    def read_accounting(self, lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
        return accounting_log.runs(lines, bad_line)

    def flags_for_tasks(self, job: Job, tasks: Sequence[int]) -> Sequence[str]:
        return arrays.flags_for_tasks(tasks, Dialect.parse(job.dialect).name == flags.PBS_PRO)

    def why_it_waits(self, job: Job) -> tuple[str, str] | None:
        if job.state == "held" and job.reason_class != "dependency":
            return on_hold(f"release it with qrls {job.id}")
        return None

    def why_it_ended(self, job: Job) -> str | None:
        return postmortem.why_it_ended(job)

    def flags_for(self, job: Job, request: Request) -> str | None:
        return flags.flags_for(job, request)

    def redact(self, answer: Answer) -> bytes:
        if answer.kind in ("jobs-text", ended.KIND):
            return text_listing.without_secrets(answer.text()).encode()
        if answer.kind == "jobs-json":
            return json_listing.without_secrets(answer).encode()
        return xml_listing.without_secrets(answer.data())

    def demo(self, now: float) -> Sequence[Answer]:
        return demo.answers(now)

    def check(self) -> Iterable[Finding]:
        flavour = "PBS Pro or OpenPBS" if self._is_pbs_pro() else "Torque"
        number = re.search(r"\d[\w.]*", self._version or "")
        yield Finding("ok", "version", f"{flavour} {number[0] if number else 'of unknown version'}")
        command = ["qstat", "-B", "-f", *([self.server] if self.server else [])]
        if re.search(rb"query_other_jobs = True", self.runner.run(command, self.env), re.I):
            yield Finding("ok", "visibility", "everyone's jobs are shown (query_other_jobs)")
        else:
            cause = "only managers and operators see others' jobs"
            yield Finding("warning", "visibility", f"{cause}; {self.how_to_see_all_jobs}")

    def _add_answer(self, snapshot: Snapshot, answer: Answer, is_live: bool) -> None:
        listing = json_listing if answer.kind in ("jobs-json", "nodes-json") else text_listing
        if answer.kind == "jobs-xml":
            add_jobs(snapshot, xml_listing.records(answer, b"Job"), self._job)
        elif answer.kind in ("jobs-text", "jobs-json"):
            records = listing.job_records(answer)
            arrays.correct_waiting_members(records)
            _mark_reservations(records)
            add_jobs(snapshot, records, lambda record: to_job(record, in_utc=is_live))
        elif answer.kind == ended.KIND:
            ended.add_ended(snapshot, answer)
        elif answer.kind == reservations.KIND:
            reservations.add(snapshot, answer, in_utc=False)
        elif answer.kind == "nodes-xml":
            raws = xml_listing.records(answer, b"Node")
            add_nodes(snapshot, raws, lambda raw: to_node(xml_listing.attributes(raw)))
        else:
            vnodes.add_hosts(snapshot, listing.node_records(answer), in_utc=is_live)

    def _is_pbs_pro(self) -> bool:
        if self._version is None:
            try:
                output = self.runner.run(["qstat", "--version"], self.env)
                self._version = output.decode(errors="replace")
            except CommandError as error:  # an old Torque has no such option
                self._version = error.stderr
        if GRID_ENGINE.match(self._version):
            self._version = None
            raise ReadError(
                "this qstat is Grid Engine's; use the backend sge, "
                "or name the folder of Torque's in BATCH_PATH"
            )
        return "pbs_version" in self._version

    def _qstat(self, *flags: str) -> list[str]:
        return ["qstat", *flags, *([f"@{self.server}"] if self.server else [])]

    def _pbs_pro_jobs(self) -> Answer:
        """Asks for JSON if qstat has it: in text, a newline in a variable can begin a false job."""
        release = re.search(r"pbs_version\D*(\d{1,4})", self._version or "")
        if not release or int(release[1]) >= FIRST_WITH_JSON:
            try:
                output = self.runner.run(self._qstat("-f", "-t", "-F", "json"), self.env)
                is_json = output.lstrip().startswith(b"{")  # without jobs, it may print nothing
                return Answer("jobs-json" if is_json else "jobs-text", output, QSTAT)
            except CommandError as error:
                if error.status != USAGE_ERROR:
                    raise
        return Answer("jobs-text", self.runner.stream(self._qstat("-f", "-t"), self.env), QSTAT)

    def _pbsnodes(self, flag: str) -> Iterator[bytes]:
        command = ["pbsnodes", flag, *(["-s", self.server] if self.server else [])]
        try:
            yield from self.runner.stream(command, self.env)
        except CommandError as error:
            if not re.search("node list is empty|has no node list", error.stderr):
                raise


def _mark_reservations(records: list[dict[str, str]]) -> None:
    """Guesses a missing `reserve_ID` from queue names. A few like R640 may be real queues."""
    queues = {record.get("queue", "") for record in records if "reserve_ID" not in record}
    named_alike = {queue for queue in queues if re.fullmatch(r"[RSM][0-9]+", queue)}
    if len(named_alike) >= MANY_QUEUES:
        for record in records:
            if record.get("queue") in named_alike:
                record.setdefault("reserve_ID", record["queue"])
