"""PBS Pro's recently ended jobs. `qstat` leaves them out, and `qstat -x` lists weeks of them."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Mapping

from jobmond.backend import Answer
from jobmond.errors import ReadError, ReadTimeout
from jobmond.model import ENDED, Snapshot
from jobmond.toolkit.listing import add_jobs
from jobmond.toolkit.runner import Runner
from jobmond_torque import text_listing
from jobmond_torque.jobs import to_job

RECENT_SECONDS = 300  # as long as Slurm and Torque list theirs, by default
MOST_JOBS = 2000
POLLS_BETWEEN_TRIES = 120  # at a server that keeps no history
KIND = "ended-text"

_ID = re.compile(r"[0-9]+(?:\[[0-9]*\])?(?:\.[\w.-]+)?")


class History:
    def __init__(self, runner: Runner, env: Mapping[str, str], server: str) -> None:
        self._runner = runner
        self._env = env
        self._at_server = f"@{server}" if server else ""
        self._polls_to_skip = 0

    def ask(self) -> list[Answer]:
        """No answer if the ended jobs cannot be known. Its `fields` are the ids asked for."""
        if self._polls_to_skip:
            self._polls_to_skip -= 1
            return []
        since = time.strftime("%Y%m%d%H%M.%S", time.gmtime(time.time() - RECENT_SECONDS))
        select = ["qselect", "-H", "-T", f"-tm.gt.{since}"]
        select += ["-q", self._at_server] if self._at_server else []
        # Without a history, qselect says so and exits with 0.
        listed = self._output_of(select, fatal="not configured")
        if listed is None:
            self._polls_to_skip = POLLS_BETWEEN_TRIES
            return []
        ids = _ID.findall(listed.decode(errors="replace"))
        if len(ids) > MOST_JOBS:
            return []
        # As text: given several ids, qstat prints only the first as JSON.
        qstat = ["qstat", "-x", "-f", *(job_id + self._at_server for job_id in ids)]
        output = self._output_of(qstat) if ids else b""  # it fails if a job has just been purged
        return [] if output is None else [Answer(KIND, output, "qstat -x", ids)]

    def _output_of(self, argv: list[str], fatal: str | None = None) -> bytes | None:
        """None if the command fails. Only a timeout is raised."""
        try:
            return self._runner.run(argv, self._env, fatal)
        except ReadTimeout:
            raise
        except ReadError:
            return None


def add_ended(snapshot: Snapshot, answer: Answer) -> None:
    """Users' text can imitate a record here, so one counts only if asked for, and listed once."""
    records = text_listing.job_records(answer)
    times = Counter(record["Job_Id"] for record in records)
    asked = set(answer.fields)
    for job_id in asked:
        if times[job_id] != 1:
            snapshot.skip(f"ended job {job_id}", f"qstat lists it {times[job_id]} times")
    trusted = {job_id for job_id in asked if times[job_id] == 1}
    recent = Snapshot()
    add_jobs(recent, [record for record in records if record["Job_Id"] in trusted], to_job)
    ended = {job.id: job for job in recent.jobs or () if job.state in ENDED}  # others have moved
    snapshot.jobs = [*(job for job in snapshot.jobs or () if job.id not in ended), *ended.values()]
