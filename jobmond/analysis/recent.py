"""How the jobs on each node have ended in the last hour, and which nodes are black holes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jobmond.analysis.cluster import OUT_OF_SERVICE
from jobmond.model import BLAMELESS, ENDED, Job, Node

WINDOW_SECONDS = 3600
MOST_RUNS = 50_000  # that are remembered; the oldest are dropped
WIDEST = 16  # nodes; the failure of a wider job says little of any one of them
PROVEN_SECONDS = 300  # a job that has run for so long shows that its node works


class _Run(NamedTuple):
    start: int
    end: int
    owner: str | None
    hosts: tuple[str, ...]
    has_failed: bool | None  # None if it was stopped, which proves nothing


class BlackHole(NamedTuple):
    node: str
    jobs: int  # that it has failed in a row
    users: int


def counts_against_its_nodes(job: Job) -> bool:
    """Running out of time or memory is the job's own doing."""
    has_failed = job.state == "failed" and job.outcome in ("failed", None)
    return has_failed and bool(job.start_time) and len(job.hosts) <= WIDEST


class RecentRuns:
    """A scheduler lists an ended job only for minutes, so they are gathered from poll to poll."""

    def __init__(self) -> None:
        self._runs: dict[tuple[str, int], _Run] = {}  # by id and start
        self._by_host: dict[str, list[_Run]] = {}

    def add(self, jobs: Iterable[Job], now: float) -> None:
        for job in jobs:
            tells_of_nodes = job.state in ENDED and len(job.hosts) <= WIDEST
            if tells_of_nodes and job.end_time and job.start_time:
                # A node's failure ends all its jobs at once, also on their other nodes, which work.
                is_stopped = job.outcome in ("cancelled", "requeued", *BLAMELESS)
                result = None if is_stopped else counts_against_its_nodes(job)
                run = _Run(job.start_time, job.end_time, job.owner, job.hosts, result)
                self._runs[job.id, job.start_time] = run
        recent = [(key, run) for key, run in self._runs.items() if run.end > now - WINDOW_SECONDS]
        self._runs, self._by_host = dict(recent[-MOST_RUNS:]), {}
        for run in self._runs.values():
            for host in run.hosts:
                self._by_host.setdefault(host, []).append(run)

    def counted_on(self, node: Node) -> Node:
        runs = self._by_host.get(node.name, ())
        failed = sum([bool(run.has_failed) for run in runs])
        return node._replace(jobs_ended=len(runs), jobs_failed=failed)

    def black_holes(
        self, nodes: Sequence[Node], running: Sequence[Job], now: float, jobs: int, users: int
    ) -> Iterator[BlackHole]:
        """Nodes that have failed that many jobs in a row, of that many users, while others work."""

        def are_enough(failures: Counter[str | None]) -> bool:
            # One user's failing array, and another's one mistake, are not enough.
            of_other_users = sum(failures.values()) - max(failures.values(), default=0)
            return sum(failures.values()) >= jobs and len(failures) >= users and of_other_users > 1

        if not any(len(runs) >= jobs for runs in self._by_host.values()):
            return
        proven: dict[str, int] = {}  # by host, the latest start of a job that is doing well
        for job in running:
            if job.start_time and job.start_time < now - PROVEN_SECONDS:
                for host in job.hosts:
                    proven[host] = max(proven.get(host, 0), job.start_time)
        streaks = {host: _streak(runs, proven.get(host, 0)) for host, runs in self._by_host.items()}
        suspects = {host for host, failures in streaks.items() if are_enough(failures)}
        working = {host for job in running for host in job.hosts}
        elsewhere: Counter[str | None] = Counter()  # by user, failures less successes
        for run in self._runs.values():
            if run.has_failed is not None and suspects.isdisjoint(run.hosts):
                elsewhere[run.owner] += 1 if run.has_failed else -1
                working.update(() if run.has_failed else run.hosts)
        if len(working - suspects) < len(suspects):  # then the fault is more likely the cluster's
            return
        for node in nodes:
            if node.name in suspects and node.state not in OUT_OF_SERVICE:
                failures = streaks[node.name]
                only_here = {user: failures[user] for user in failures if elsewhere[user] <= 0}
                if are_enough(Counter(only_here)):
                    yield BlackHole(node.name, sum(failures.values()), len(failures))


def _streak(runs: Sequence[_Run], proven_at: int) -> Counter[str | None]:
    """By user, the failures among the jobs that started after the last one that did well."""
    last_good = max([proven_at, *(run.start for run in runs if run.has_failed is False)])
    return Counter(run.owner for run in runs if run.has_failed and run.start > last_good)
