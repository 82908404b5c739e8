"""What the site's settings change in a snapshot: which queues, the host names, and the time."""

from __future__ import annotations

import contextlib
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.model import Fact, Job, Reservation, Run, Snapshot
from jobmond.toolkit import hostlist
from jobmond.toolkit.cache import cached
from jobmond.toolkit.memo import JobMemo

MAX_CLOCK_DIFFERENCE = 86400  # a start further ahead is a bad record, not another clock
MAX_START_DELAY = 120  # seconds from a job's start until it is listed as running


def own_domain() -> str:
    name = socket.gethostname()
    return (name if "." in name else socket.getfqdn(name)).partition(".")[2]


class Policy:
    def __init__(self, config: Config, domain: str) -> None:
        self.queues = set(config[settings.QUEUE])
        self._queues_matched = False  # once a job has matched, no match means an empty queue
        self.suffix = f".{domain}" if domain else ""
        self.rules = config[settings.HOST_TRANSLATE]
        self.follow_clock = config[settings.DETECT_TIME_DIFFS]
        # The scheduler's clock minus our monotonic one, so that setting our clock does no harm.
        self._their_clock = float("-inf")
        self._starts: set[int] = set()  # in the poll before
        self._polled_at = float("-inf")  # monotonic
        self._host = cached(self._translate)
        self._renamed = JobMemo(self._rename)

    def select(self, snapshot: Snapshot) -> None:
        if not (self.queues and snapshot.jobs):
            return
        listed = snapshot.jobs
        snapshot.jobs = [job for job in listed if self.queues.intersection(job.queues)]
        self._queues_matched |= bool(snapshot.jobs)
        if not self._queues_matched:
            queues = ", ".join(sorted({queue for job in listed for queue in job.queues})[:10])
            snapshot.problems.append(f"QUEUE matches no job; the jobs are in {queues}")

    def rename_hosts(self, snapshot: Snapshot) -> None:
        if not (self.suffix or self.rules):
            return
        self._renamed.next_poll()
        if snapshot.jobs:
            snapshot.jobs = [
                self._renamed(job) if job.hosts or job.planned_hosts else job
                for job in snapshot.jobs
            ]
        snapshot.facts = self.with_host_names(snapshot.facts)
        if snapshot.nodes:
            snapshot.nodes = [node._replace(name=self._host(node.name)) for node in snapshot.nodes]
            [(name, nodes)] = Counter(node.name for node in snapshot.nodes).most_common(1)
            if nodes > 1:
                snapshot.problems.append(f"BATCH_HOST_TRANSLATE turns {nodes} nodes into {name}")

    def applied_to(self, runs: Iterable[Run]) -> Iterator[Run]:
        """The runs of the chosen queues, with the hosts' names as in a poll."""
        for run in runs:
            if self.queues and self.queues.isdisjoint((run.queue or "").split(",")):
                continue
            hosts = self._host_list(run.hosts)
            yield run if hosts == run.hosts else run._replace(hosts=hosts)

    def with_host_names(self, facts: Iterable[Fact]) -> list[Fact]:
        """Reservations name their hosts as a poll does."""
        return [
            fact._replace(hosts=self._host_list(fact.hosts))
            if isinstance(fact, Reservation)
            else fact
            for fact in facts
        ]

    def scheduler_time(self, snapshot: Snapshot, now: float) -> float:
        if not self.follow_clock:
            return now
        # Only a new start tells their time: an old one may be from before their clock was set.
        starts = {job.start_time for job in snapshot.jobs or () if job.start_time}
        new = [start for start in starts - self._starts if start <= now + MAX_CLOCK_DIFFERENCE]
        latest, before = max(new, default=0), self._polled_at
        self._starts, self._polled_at = starts, time.monotonic()
        if new and latest < self._their_clock + before - MAX_START_DELAY:  # it was set back
            self._their_clock = float("-inf")
        if latest > now:
            self._their_clock = max(self._their_clock, latest - self._polled_at)
        return max(now, self._their_clock + self._polled_at)

    def _translate(self, host: str) -> str:
        host = host.removesuffix(self.suffix)
        for pattern, replacement in self.rules:
            host = pattern.sub(replacement, host)
        return host

    def _host_list(self, hosts: str | None) -> str | None:
        if hosts and (self.rules or (self.suffix and self.suffix in hosts)):
            with contextlib.suppress(ValueError):  # a list that cannot be read stays as it is
                return hostlist.fold(list(dict.fromkeys(map(self._host, hostlist.expand(hosts)))))
        return hosts

    def _rename(self, job: Job) -> Job:
        hosts = tuple(dict.fromkeys(map(self._host, job.hosts)))
        placements = [place._replace(host=self._host(place.host)) for place in job.placements]
        planned = self._host_list(job.planned_hosts)
        return job._replace(hosts=hosts, placements=tuple(placements), planned_hosts=planned)
