"""IBM Spectrum LSF, from the JSON of `bjobs`, `bhosts` and `lshosts`, and from lsb.acct."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Sequence

from jobmond.backend import Answer, Backend, BadLine, Finding
from jobmond.config.setting import SWITCH, Config, Setting
from jobmond.config.settings import HISTORY
from jobmond.errors import ReadError
from jobmond.model import Job, Request, Run, Snapshot
from jobmond.toolkit import ranges
from jobmond.toolkit.listing import add_jobs
from jobmond.toolkit.measures import JOBS_BY_OUTCOME, PER_MINUTE
from jobmond.toolkit.memo import Kept
from jobmond.toolkit.runner import Runner
from jobmond.toolkit.terminal import on_hold
from jobmond_lsf import accounting, demo, ended, hosts, listing, postmortem, settings
from jobmond_lsf.client import Client
from jobmond_lsf.collector import AccountingCollector
from jobmond_lsf.jobs import JobMaker
from jobmond_lsf.listing import HOSTS, JOBS, SIZES

__all__ = ["Lsf"]

SIZES_SECONDS = 3600  # for which the hosts' processors and memory, and the cluster's name, are kept


class Lsf(Backend):
    title = "LSF"
    kind = "batch"
    name_on_nodes = "lsf"
    commands = ("bjobs", "bhosts")
    settings = settings.ALL
    collector_types = (AccountingCollector,)
    monarch = True
    how_to_save = "'bjobs -u all -a -json -o FIELDS', 'bhosts -w' or 'lshosts -w' (LSF)"
    how_to_see_all_jobs = (
        "make this account a cluster administrator and set ENABLE_JOB_INFO_BY_ADMIN_ROLE=cluster "
        "in lsb.params, or set SECURE_JOB_INFO_LEVEL=0 there"
    )

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        super().__init__(name, config, runner)
        self._client = Client(runner)
        self._sizes = Kept(lambda: self._client.ask(SIZES), SIZES_SECONDS)
        self._sizes_fault: str | None = None
        self._identity = Kept(lambda: self._client.run("lsid"), SIZES_SECONDS)

    def identity(self) -> str:
        """What lsid prints: LSF's release, and the cluster's name."""
        self._identity.refresh()
        return (self._identity.answer or b"").decode(errors="replace")

    def fetch(self) -> Sequence[Answer]:
        answers = [self._client.ask(JOBS), self._client.ask(HOSTS)]
        try:
            self._sizes.refresh()
            self._sizes_fault = None
        except ReadError as error:  # the jobs and slots are worth more than the memory
            self._sizes_fault = f"the hosts' memory may be unknown: {error}"
        return [*answers, self._sizes.answer] if self._sizes.answer else answers

    def recognise(self, text: str) -> Sequence[str]:
        return listing.recognise(text)

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot, maker = Snapshot(), JobMaker(self.config, now or time.time())
        of_jobs = [answer for answer in answers if answer.kind == JOBS]
        for answer in of_jobs:
            add_jobs(snapshot, listing.records(answer), maker.job)
        tells_why = any(b"EXIT_REASON" in answer.data() for answer in of_jobs)
        if not tells_why and any(job.state == "failed" for job in snapshot.jobs or ()):
            for outcome, measure in JOBS_BY_OUTCOME.items():
                snapshot.figures[measure] = snapshot.figures[PER_MINUTE[outcome]] = None
        hosts.add(snapshot, answers, self.config[settings.UNIT])
        if self._sizes_fault:
            snapshot.problems.append(self._sizes_fault)
        return snapshot

    def is_accounting(self, start: str) -> bool:
        return accounting.recognise(start)

    def read_accounting(self, lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
        return ended.runs(lines, bad_line, self.config)

    def flags_for_tasks(self, job: Job, tasks: Sequence[int]) -> Sequence[str]:
        plain = re.fullmatch(r"(\w[\w.-]{0,79})(\[.*\])?", job.name or "", re.A)
        spans = ranges.lists(ranges.fold(tasks, with_steps=True))
        return [f'-J "{plain[1] if plain else "again"}[{listed}]"' for listed in spans]

    def why_it_waits(self, job: Job) -> tuple[str, str] | None:
        if job.state == "held":
            return on_hold(f"run bresume '{job.id}'")
        if job.reason_class == "other":
            return "LSF has a reason of its own.", f"bjobs -p3 '{job.id}' gives it for each host."
        return None

    def why_it_ended(self, job: Job) -> str | None:
        return postmortem.why_it_ended(job)

    def flags_for(self, job: Job, request: Request) -> str | None:
        return postmortem.flags_for(job, request, self.config[settings.MEMORY_PER])

    def demo(self, now: float) -> Sequence[Answer]:
        return demo.answers(now)

    def check(self) -> Iterable[Finding]:
        for command, refusals in self._client.refusals.items():
            if refusals:
                cause = f"{command} is asked for fewer fields, so some figures are unknown"
                yield Finding("warning", "fields", f"{cause}: {refusals[-1]}")
        unit, per = self.config[settings.UNIT], self.config[settings.MEMORY_PER]
        if unit:
            yield Finding("ok", "memory", f"rusage[mem] is in {unit.upper()}, for each {per}")
        else:
            advice = f"set {settings.UNIT.key} as in lsf.conf, and check {settings.MEMORY_PER.key}"
            yield Finding("warning", "memory", f"what jobs ask for is unknown; {advice}")
        yield Finding("ok", "version", self.identity().partition("\n")[0])
        collects = Setting(f"{self.name}_{AccountingCollector.name}".upper(), SWITCH, "1", "")
        if self.config[HISTORY] and self.config[collects]:
            yield AccountingCollector(self).check()
