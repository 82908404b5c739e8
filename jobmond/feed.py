"""One backend's way from its source to its metrics, and on to gmond."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.analysis.usage import Samples
from jobmond.analysis.verdicts import Judge
from jobmond.config import settings
from jobmond.errors import ReadError, explain
from jobmond.model import Job, Snapshot
from jobmond.outputs.ganglia import delivery
from jobmond.outputs.ganglia.catalogue import DELIVERED, OUR_PREFIXES
from jobmond.outputs.ganglia.encoder import Reporter
from jobmond.outputs.ganglia.gate import Metric
from jobmond.outputs.ganglia.sender import Sender, SendFault
from jobmond.polling.policy import Policy
from jobmond.polling.sources.source import Source


class Poll(NamedTuple):
    backend: str
    snapshot: Snapshot
    time: float  # when it is reported
    as_of: float  # the moment that it describes, which is earlier for saved output
    seconds: float
    error: Exception | None = None

    @property
    def failure(self) -> str | None:
        return f"{self.backend}: {explain(self.error)}" if self.error else None

    @property
    def problems(self) -> list[str]:
        return [f"{self.backend}: {problem}" for problem in self.snapshot.problems]


class Feed:
    def __init__(self, source: Source, reporter: Reporter, judge: Judge | None) -> None:
        self.source = source
        self.backend = source.backend
        self.reporter = reporter
        self.judge = judge
        self.policy = Policy(self.backend.config, reporter.domain)
        self._jobs_were_missing = False

    def poll(self) -> Poll:
        """Never raises: whatever a backend does wrong costs that backend's poll alone."""
        began = time.monotonic()
        try:
            snapshot, now, as_of = self._read()
        except Exception as error:
            now = time.time()
            return Poll(self.backend.name, Snapshot(), now, now, time.monotonic() - began, error)
        return Poll(self.backend.name, snapshot, now, as_of, time.monotonic() - began)

    def report(self) -> tuple[Poll, list[Metric]]:
        """A poll as Ganglia may see it, and its metrics. Never raises either."""
        poll = self.poll()
        if not poll.error:
            try:
                self.policy.hide(poll.snapshot)
                return poll, self.reporter.report(
                    poll.snapshot, poll.time, poll.as_of, poll.seconds
                )
            except Exception as error:  # a site's own backend can put anything into a snapshot
                poll = poll._replace(snapshot=Snapshot(), error=error)
        return poll, self.reporter.up(False)

    def send(self, metrics: Sequence[Metric], sender: Sender) -> list[SendFault]:
        began = time.monotonic()
        faults = sender.send(metrics)
        config = self.backend.config
        if config[settings.VERIFY_DELIVERY] and not self.backend.on_every_node:
            try:
                share = delivery.verify(metrics, OUR_PREFIXES, began, sender, config)
            except ReadError as error:
                return [*faults, SendFault(f"delivery was not checked: {error}", sent=True)]
            sender.send([self.reporter.metric(DELIVERED, share)])
            if share < 100:
                faults.append(SendFault(f"only {share}% of the metrics reached gmond", sent=True))
        return faults

    def _read(self) -> tuple[Snapshot, float, float]:
        answers, given_at = self.source.ask()
        snapshot = self.backend.read(answers, given_at)
        if self.backend.batch:
            if self.source.live:
                self._notice_missing_jobs(snapshot)
            self.policy.select(snapshot)
        self.policy.rename_hosts(snapshot)
        jobs, nodes = snapshot.jobs or [], snapshot.nodes or []
        snapshot.problems += [f"job {job.id}: {job.problem}" for job in jobs if job.problem]
        snapshot.problems += [f"node {one.name}: {one.problem}" for one in nodes if one.problem]
        now = as_of = self.policy.scheduler_time(snapshot, given_at or time.time())
        if not given_at:  # saved output does not say when it was saved; its latest event is near
            as_of = snapshot.time or max(map(_last_event, jobs), default=0) or now
        if self.judge and self.backend.batch and snapshot.jobs:
            samples = Samples(self.backend.name, self.source.node_reports(snapshot))
            snapshot.jobs, figures = self.judge.judge(snapshot.jobs, samples, as_of)
            snapshot.figures.update(figures)
        return snapshot, now, as_of

    def _notice_missing_jobs(self, snapshot: Snapshot) -> None:
        """A scheduler hides others' jobs without a word. Once may be a job that has just begun."""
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
