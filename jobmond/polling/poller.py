"""One backend's poll: ask its source, have it read the answers, and apply the site's policy."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, Callable, Literal, NamedTuple

from jobmond.backend import Accounting, Answer
from jobmond.config import settings
from jobmond.errors import ReadError
from jobmond.model import HOLDING, Job, Run, Snapshot
from jobmond.polling.collectors import AccountingCollection, Collected, Collection, PingCollection
from jobmond.polling.policy import Policy
from jobmond.polling.sources.clusters import Clusters
from jobmond.polling.sources.last_runs import last_runs
from jobmond.polling.sources.saved_output import ACCOUNTING
from jobmond.polling.sources.source import Ping, Source
from jobmond.toolkit import runs


class Reading(NamedTuple):
    snapshot: Snapshot
    time: float  # when it is reported
    as_of: float  # the moment that it describes, which is earlier for saved output
    collected: Sequence[Collected] = ()
    asking_seconds: float = 0


# How a poll treats the backend's collectors. The daemon takes whatever results it has by then.
Collecting = Literal["never", "wait", "background"]


class Poller:
    def __init__(
        self,
        source: Source,
        domain: str,
        collecting: Collecting = "never",
        collected_until: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.source = source
        self.backend = source.backend
        self._policy = Policy(self.backend.config, domain)
        self._jobs_were_missing = False
        self._collecting = collecting
        self._collections = [
            _collection(of_collector, collecting, collected_until)
            for of_collector in source.of_collectors
            if collecting != "never"
        ]

    def save_state(self) -> dict[str, tuple[int, str]]:
        """The collectors that fail, so that a restart does not pass for their recovery."""
        return {part.name: part.streak for part in self._collections if part.streak[0]}

    def restore_state(self, saved: Any) -> None:
        for collection in self._collections:
            failures, cause = saved.get(collection.name, (0, ""))
            collection.streak = int(failures), str(cause)

    def read(self) -> Reading:
        """Raises whatever the backend does."""
        try:
            return self._read()
        except Exception:
            # These fail with the scheduler, and may not be asked again for long after it is back.
            for collection in self._collections:
                if not collection.is_accounting:
                    collection.streak = 0, ""
            raise

    def _read(self) -> Reading:
        for collection in self._collections:
            if not collection.is_for_jobs:
                collection.start_if_due()
        began = time.monotonic()
        answers, given_at = self.source.ask()
        asking_seconds = time.monotonic() - began
        accounting = [answer for answer in answers if answer.kind == ACCOUNTING]
        listings = [answer for answer in answers if answer.kind != ACCOUNTING]
        is_only_accounting = accounting and not listings
        snapshot = Snapshot() if is_only_accounting else self.backend.read(listings, given_at)
        if accounting:
            self._add_accounted(snapshot, accounting)
        snapshot.problems += self.backend.runner.take_complaints()
        if self.backend.batch:
            if self.source.live:
                self._notice_missing_jobs(snapshot)
            self._policy.select(snapshot)
        self._policy.rename_hosts(snapshot)
        jobs, nodes = snapshot.jobs or [], snapshot.nodes or []
        for collection in self._collections:
            if collection.is_for_jobs:
                collection.start_if_needed(jobs)
        snapshot.problems += [f"job {job.id}: {job.problem}" for job in jobs if job.problem]
        snapshot.problems += [f"node {node.name}: {node.problem}" for node in nodes if node.problem]
        now = as_of = self._policy.scheduler_time(snapshot, given_at or time.time())
        if not given_at:  # saved output does not say when it was saved, so take its latest event
            as_of = snapshot.time or max(map(_last_event, jobs), default=0) or now
        return Reading(snapshot, now, as_of, self._collected(), asking_seconds)

    def _add_accounted(self, snapshot: Snapshot, answers: Sequence[Answer]) -> None:
        """Each job's last run, for saved accounting."""
        files: list[list[Run]] = []
        clusters = Clusters()
        for answer in answers:
            records = self.backend.read_clusters(
                answer.text().split("\n"), lambda line, cause: snapshot.skip(f"line {line}", cause)
            )
            files.append(list(clusters.select(answer.origin, self.backend.name, records)))
            snapshot.problems += self.backend.take_doubts()
        if snapshot.skipped and not any(files):
            raise ReadError(f"no job record could be read; {snapshot.problems[0]}")
        jobs = [*map(runs.to_job, last_runs(files, time.time())), *(snapshot.jobs or ())]
        snapshot.jobs = list({job.id: job for job in jobs}.values())

    def _collected(self) -> list[Collected]:
        if self._collecting == "wait":
            for collection in self._collections:
                # One second more, so that a command's own timeout is what gets reported.
                collection.wait(self.backend.config[settings.TIMEOUT] + 1)
        return [self._under_policy(collection.latest()) for collection in self._collections]

    def _under_policy(self, collected: Collected) -> Collected:
        accounted = [
            stretch._replace(runs=list(self._policy.applied_to(stretch.runs)))
            for stretch in collected.accounted
        ]
        facts = self._policy.with_host_names(collected.facts)
        return collected._replace(accounted=accounted, facts=facts)

    def _notice_missing_jobs(self, snapshot: Snapshot) -> None:
        """Fails the poll if cores are in use but no job is listed, twice in a row.

        That is how a scheduler hides other users' jobs. Once is normal: a job may start between
        the two commands.
        """
        cores = sum(node.cores_used or 0 for node in snapshot.nodes or () if node.state != "down")
        has_holders = any(job.state in HOLDING for job in snapshot.jobs or ())
        missing = cores > 0 and snapshot.jobs is not None and not has_holders
        again, self._jobs_were_missing = self._jobs_were_missing, missing
        if missing:
            cause = f"cores are in use, but no job is shown; {self.backend.how_to_see_all_jobs}"
            if again:
                raise ReadError(cause)
            snapshot.problems.append(cause)


def _collection(
    source: Source, collecting: Collecting, collected_until: Callable[[], float | None]
) -> Collection:
    if isinstance(source, Ping):
        return PingCollection(source, is_only_poll=collecting == "wait")
    if isinstance(source.collector, Accounting):
        return AccountingCollection(source, collected_until)
    return Collection(source)


def _last_event(job: Job) -> int:
    ran_until = (job.start_time or 0) + (job.run_seconds or 0)
    return max(job.submit_time or 0, job.end_time or 0, ran_until)
