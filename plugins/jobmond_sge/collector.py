"""Gives the history the runs in the accounting file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jobmond.backend import Accounting, Answer
from jobmond.model import Run, Snapshot
from jobmond_sge import accounting, ended, resources
from jobmond_sge.accounting_file import AccountingFile

if TYPE_CHECKING:
    from jobmond_sge import GridEngine

KIND = "accounting"


class AccountingCollector(Accounting):
    name = "accounting"
    subject = "the jobs that have ended, for the history"
    backend: GridEngine

    def fetch(self) -> Sequence[Answer]:
        lines = AccountingFile(self.config).period(self.since, self.until, self.runner.max_bytes)
        return self._with_resources(lines)

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        text = {answer.kind: answer.text() for answer in answers}
        site = resources.Resources(self.config, text.get(resources.KIND, ""))
        snapshot.runs = [run for run in runs_in(text.get(KIND, ""), site, snapshot) if run.end_time]
        return snapshot

    def redact(self, answer: Answer) -> bytes:
        return without_secrets(answer)

    def runs_of(self, job_id: str) -> Sequence[Run]:
        asked = re.fullmatch(r"([1-9][0-9]{0,9})(\.[0-9]{1,10})?", job_id)
        if not asked:
            return []
        lines = AccountingFile(self.config).lines_with(asked[1])
        runs = self.read(self._with_resources(lines), None).runs
        return [run for run in runs if job_id in (run.id, run.id.partition(".")[0])]

    def _with_resources(self, lines: bytes) -> Sequence[Answer]:
        return [self.backend.client.resources(), Answer(KIND, lines, "the accounting file")]


def runs_in(text: str, site: resources.Resources, snapshot: Snapshot) -> list[Run]:
    """The runs in the accounting's text. Bad lines are noted in `snapshot`."""
    entries = accounting.entries(
        text.split("\n"), lambda _, cause: snapshot.skip("a line of the accounting", cause)
    )
    return list(ended.runs(entries, site))


def without_secrets(answer: Answer) -> bytes:
    if answer.kind != KIND:
        return answer.data()
    return "\n".join(map(accounting.without_command, answer.text().split("\n"))).encode()
