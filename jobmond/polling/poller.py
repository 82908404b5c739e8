"""One backend's poll: ask its source, have it read the answers, and apply the site's policy."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jobmond.config import settings
from jobmond.errors import ReadError
from jobmond.model import Job, Snapshot
from jobmond.polling.collectors import Collected, Collection
from jobmond.polling.policy import Policy
from jobmond.polling.sources.source import Source


class Reading(NamedTuple):
    snapshot: Snapshot
    time: float  # when it is reported
    as_of: float  # the moment that it describes, which is earlier for saved output
    collected: Sequence[Collected] = ()


# How a poll treats the backend's collectors. The daemon takes whatever results it has by then.
Collecting = Literal["never", "wait", "background"]


class Poller:
    def __init__(self, source: Source, domain: str, collecting: Collecting = "never") -> None:
        self.source = source
        self.backend = source.backend
        self._policy = Policy(self.backend.config, domain)
        self._jobs_were_missing = False
        self._collecting = collecting
        self._collections = [
            Collection(one) for one in source.of_collectors if collecting != "never"
        ]

    def read(self) -> Reading:
        """Raises whatever the backend does."""
        for collection in self._collections:
            collection.start_if_due()
        answers, given_at = self.source.ask()
        snapshot = self.backend.read(answers, given_at)
        snapshot.problems += self.backend.runner.take_complaints()
        if self.backend.batch:
            if self.source.live:
                self._notice_missing_jobs(snapshot)
            self._policy.select(snapshot)
        self._policy.rename_hosts(snapshot)
        jobs, nodes = snapshot.jobs or [], snapshot.nodes or []
        snapshot.problems += [f"job {job.id}: {job.problem}" for job in jobs if job.problem]
        snapshot.problems += [f"node {one.name}: {one.problem}" for one in nodes if one.problem]
        now = as_of = self._policy.scheduler_time(snapshot, given_at or time.time())
        if not given_at:  # saved output does not say when it was saved, so take its latest event
            as_of = snapshot.time or max(map(_last_event, jobs), default=0) or now
        return Reading(snapshot, now, as_of, self._collected())

    def _collected(self) -> list[Collected]:
        if self._collecting == "wait":
            for collection in self._collections:
                # One second more, so that a command's own timeout is what gets reported.
                collection.wait(self.backend.config[settings.TIMEOUT] + 1)
        return [collection.latest() for collection in self._collections]

    def _notice_missing_jobs(self, snapshot: Snapshot) -> None:
        """Fails the poll if cores are in use but no job is listed, twice in a row.

        That is how a scheduler hides other users' jobs. Once is normal: a job may start between
        the two commands.
        """
        cores = sum(node.cores_used or 0 for node in snapshot.nodes or () if node.state != "down")
        holders = (job for job in snapshot.jobs or () if job.state in ("running", "suspended"))
        missing = cores > 0 and snapshot.jobs is not None and next(holders, None) is None
        again, self._jobs_were_missing = self._jobs_were_missing, missing
        if missing:
            cause = f"cores are in use, but no job is shown; {self.backend.how_to_see_all_jobs}"
            if again:
                raise ReadError(cause)
            snapshot.problems.append(cause)


def _last_event(job: Job) -> int:
    ran_until = (job.start_time or 0) + (job.run_seconds or 0)
    return max(job.submit_time or 0, job.end_time or 0, ran_until)
