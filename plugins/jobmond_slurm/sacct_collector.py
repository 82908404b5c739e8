"""Asks slurmdbd for the jobs that have ended, with what they used."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from jobmond.backend import Accounting, Answer
from jobmond.errors import NotOffered, ReadError, ReadTimeout
from jobmond.model import Run, Snapshot
from jobmond_slurm import client, columns, privacy, sacct

ENDED = "--state=BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
IDS_A_COMMAND = 4000
# The last column ends at a newline, so it has to be one that users cannot write.
COLUMNS = (
    "JobID", "JobIDRaw", "User", "Account", "Partition", "QOS", "JobName", "WorkDir", "StdErr",
    "StdOut", "Restarts", "ExitCode", "Submit", "Eligible", "Start", "End", "ElapsedRaw",
    "TimelimitRaw", "AllocCPUS", "AllocTRES", "ReqTRES", "TotalCPU", "TRESUsageInTot", "NodeList",
    "FailedNode", "State",
)  # fmt: skip
ONLY_IN_NEWER_RELEASES = ("StdErr", "StdOut", "Restarts", "FailedNode")
_LISTED = re.compile(r"^(\d+(?:[_+]\d+)?)\S*?\|(\d*)", re.M)


class Sacct(Accounting):
    name = "sacct"
    subject = "the jobs that have ended, for the history"
    _columns: Sequence[str] = ()
    _is_hidden = False

    def fetch(self) -> Sequence[Answer]:
        """Lists the ids first, since sacct leaves out steps that ended before its --starttime."""
        if self.is_hidden():  # a failure leaves the period open, where an empty answer would not
            raise ReadError(privacy.HIDDEN_IN_ACCOUNTING)
        until = f"--endtime={_utc(self.until)}"
        window = (ENDED, f"--starttime={_utc(self.since)}", until)
        listed = self._sacct(*window, "--allocations", "--noheader", "--format=JobID,Submit")
        submitted: dict[str, int] = {}
        for job_id, submit in _LISTED.findall(listed.decode(errors="replace")):
            submitted[job_id] = min(int(submit or self.since), submitted.get(job_id, self.since))
        ids = sorted(submitted, key=submitted.__getitem__)
        answers = []
        for first in range(0, len(ids), IDS_A_COMMAND):
            since = f"--starttime={_utc(submitted[ids[first]])}"
            answers.append(self._rows_of(ids[first : first + IDS_A_COMMAND], ENDED, since, until))
        return answers

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        for answer in answers:
            lines = answer.text().split("\n")
            runs = sacct.runs(lines, lambda line, cause: snapshot.skip(f"line {line}", cause))
            snapshot.runs += [run for run in runs if run.end_time]
        return snapshot

    def runs_of(self, job_id: str) -> Sequence[Run]:
        if not re.fullmatch(r"[1-9][0-9]{0,8}([_+][0-9]{1,9})?", job_id):
            return []
        return self.read([self._rows_of([job_id])], None).runs

    def ping(self) -> None:
        client.ask_if_offered(self.runner, "sacctmgr", "-nP", "show", "cluster", "format=Cluster")

    def is_hidden(self) -> bool:
        """Whether slurmdbd hides jobs from us. If it will not say, its last word holds."""
        try:
            self._is_hidden = privacy.accounting_hides_jobs(self.runner)
        except ReadTimeout:
            raise
        except (NotOffered, ReadError):
            pass
        return self._is_hidden

    def _rows_of(self, ids: Sequence[str], *flags: str) -> Answer:
        if not self._columns:
            known = self._sacct("--helpformat").decode(errors="replace").split()
            lacking = set(ONLY_IN_NEWER_RELEASES).difference(known)
            self._columns = [name for name in COLUMNS if name not in lacking]
        layout = f"--delimiter={columns.fresh_token()}", f"--format={','.join(self._columns)}"
        return Answer("sacct", self._sacct(f"--jobs={','.join(ids)}", *flags, *layout), "sacct")

    def _sacct(self, *flags: str) -> bytes:
        # With fed_display, sacct would otherwise list the jobs of the whole federation.
        always = ("--local", "--allusers", "--duplicates", "--parsable2")
        return client.ask_if_offered(self.runner, "sacct", *always, *flags)


def _utc(epoch: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch))
