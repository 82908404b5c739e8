"""Gives the history the runs in lsb.acct."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jobmond.backend import Accounting, Answer, Finding
from jobmond.errors import NotOffered, ReadError
from jobmond.model import Run, Snapshot
from jobmond_lsf import accounting, accounting_file, ended, settings

if TYPE_CHECKING:
    from jobmond_lsf import Lsf

KIND, CAVEAT = "accounting", "accounting-caveat"


class AccountingCollector(Accounting):
    name = "accounting"
    subject = "the jobs that have ended, for the history"
    backend: Lsf

    def fetch(self) -> Sequence[Answer]:
        path = self._path()
        records, begins = accounting_file.period(
            path, self.since, self.until, self.runner.max_bytes
        )
        answers = [Answer(KIND, records, path)]
        if begins:
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(begins))
            caveat = f"{path} and its archives tell of no run that ended before {when}"
            answers.append(Answer(CAVEAT, caveat.encode()))
        return answers

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        text = {answer.kind: answer.text() for answer in answers}
        snapshot = Snapshot(problems=[text[CAVEAT]] if CAVEAT in text else [])
        snapshot.runs += ended.runs(
            text.get(KIND, "").split("\n"),
            lambda _, cause: snapshot.skip("a record of lsb.acct", cause),
            self.config,
        )
        return snapshot

    def redact(self, answer: Answer) -> bytes:
        if answer.kind != KIND:
            return answer.data()
        entries = accounting.entries(answer.text().split("\n"), lambda *_: None)
        return "".join(f"{entry.without_secrets()}\n" for _, entry in entries).encode()

    def runs_of(self, job_id: str) -> Sequence[Run]:
        asked = re.fullmatch(r"([1-9][0-9]{0,9})(\[[0-9]{1,10}\])?", job_id)
        if not asked:
            return []
        records = accounting_file.records_of(self._path(), asked[1])
        runs = self.read([Answer(KIND, records)], None).runs
        return [run for run in runs if job_id in (run.id, run.id.partition("[")[0])]

    def check(self) -> Finding:
        try:
            path = self._path()
            next(accounting_file.logs(path)).first_time()
        except ReadError as error:
            named = f"name the file in {settings.ACCOUNTING_FILE.key}"
            advice = (
                named if isinstance(error, NotOffered) else f"let this account read it, {named}"
            )
            switch = f"{self.backend.name}_{self.name}".upper()
            loss = "the history has only the jobs that polls see"
            return Finding(
                "warning", self.name, f"{error}, so {loss}; {advice}, or set {switch} : 0"
            )
        return Finding("ok", self.name, path)

    def _path(self) -> str:
        named = self.config[settings.ACCOUNTING_FILE]
        return named or accounting_file.usual_path(self.backend.identity)
