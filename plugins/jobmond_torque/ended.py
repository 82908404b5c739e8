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
        self._rest = 0  # polls still to leave out

    def ask(self) -> list[Answer]:
        """Nothing, if they cannot be known. The answer's `fields` are the ids that were asked."""
        if self._rest:
            self._rest -= 1
            return []
        since = time.strftime("%Y%m%d%H%M.%S", time.gmtime(time.time() - RECENT_SECONDS))
        select = ["qselect", "-H", "-T", f"-tm.gt.{since}"]
        select += ["-q", self._at_server] if self._at_server else []
        try:
            # Without a history, qselect says so and exits with 0.
            listed = self._runner.run(select, self._env, fatal="not configured")
        except ReadTimeout:
            raise
        except ReadError:
            self._rest = POLLS_BETWEEN_TRIES
            return []
        ids = _ID.findall(listed.decode(errors="replace"))
        if len(ids) > MOST_JOBS:
            return []
        # As text: given several ids, qstat prints only the first as JSON.
        qstat = ["qstat", "-x", "-f", *(one + self._at_server for one in ids)]
        try:
            return [
                Answer(KIND, self._runner.run(qstat, self._env) if ids else b"", "qstat -x", ids)
            ]
        except ReadTimeout:
            raise
        except ReadError:  # one of them has just been purged
            return []


def add_ended(snapshot: Snapshot, answer: Answer) -> None:
    """Users' text can imitate a record here, so one counts only if asked for, and listed once."""
    records = text_listing.job_records(answer)
    times = Counter(record["Job_Id"] for record in records)
    asked = set(answer.fields)
    for job_id in asked:
        if times[job_id] != 1:
            snapshot.skip(f"ended job {job_id}", f"qstat lists it {times[job_id]} times")
    recent = Snapshot()
    add_jobs(
        recent,
        [one for one in records if one["Job_Id"] in asked and times[one["Job_Id"]] == 1],
        to_job,
    )
    ended = {job.id: job for job in recent.jobs or () if job.state in ENDED}  # others have moved
    snapshot.jobs = [*(job for job in snapshot.jobs or () if job.id not in ended), *ended.values()]
