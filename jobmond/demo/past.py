"""The three months that led up to a poll of the demo: on its nodes, with its kinds of job.

They have a few failures of nodes, a day of maintenance, and a day and a half that jobmond
did not watch.
"""

from __future__ import annotations

import datetime
import heapq
import math
import random
import sqlite3
from collections.abc import Iterator, Sequence

from jobmond.analysis.cluster import OUT_OF_SERVICE, Capacity
from jobmond.analysis.poll import Poll
from jobmond.demo import alerts as demo_alerts
from jobmond.demo import example, incidents, outages, profiles
from jobmond.demo.example import Kind
from jobmond.history import alerts, coverage, store
from jobmond.history.file import transaction
from jobmond.history.store import DAY, HOUR
from jobmond.history.watcher import Watcher
from jobmond.model import Node, Outcome, Run
from jobmond.toolkit import hostlist
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.runs import from_job

IDS_PER_NODE = 400  # more than the past takes, so that its ids end below the present ones
LONGEST_WAIT = 12 * HOUR  # a job that would wait longer is never submitted
_KINDS = (*example.USUAL, *example.WASTEFUL)
_WEIGHTS = dict(zip(_KINDS, (5.4, 7, 1.6, 10, 16, 10, 1.6, 5, 0.4, 1.4, 0.9, 1, 0.8, 0.4)))
_ENDINGS: dict[Outcome, float] = {
    "completed": 80, "failed": 8, "cancelled": 7, "timeout": 3.5, "out_of_memory": 1.5,
}  # fmt: skip
_KILLED = ("timeout", "out_of_memory")


def fill(history: sqlite3.Connection, poll: Poll) -> None:
    """From the first of the month three months ago. Only the last days change within a month."""
    now, nodes = int(poll.as_of), poll.nodes or ()
    begin = _beginning(now)
    maintenance = range(begin + 77 * DAY + 6 * HOUR, begin + 78 * DAY + 2 * HOUR)
    gap = range(begin + 40 * DAY, begin + 41 * DAY + 12 * HOUR)
    failures = incidents.failures(nodes, begin, now)
    lost = incidents.before_restarts(poll.jobs or (), nodes)
    others = _runs(poll._replace(jobs=(*lost, *(poll.jobs or ()))), begin, maintenance)
    runs = [*incidents.struck(list(others), failures), *map(from_job, lost)]
    if any(job.billing for job in poll.jobs or ()):
        runs = [run._replace(billing=(run.cores or 0) + 8 * (run.gpus or 0)) for run in runs]
    runs += Watcher().changes(poll.jobs or (), now)
    hours = range(begin, now, HOUR)
    cores, gpus = [0] * len(hours), [0] * len(hours)
    crowded: set[int] = set()  # the hours at whose start some job waited
    for run in filter(lambda run: run.start_time, runs):
        first, end = (-((begin - (time or 0)) // HOUR) for time in (run.start_time, run.end_time))
        for hour in range(max(first, 0), min(end, len(hours))):
            cores[hour] += run.cores or 0
            gpus[hour] += run.gpus or 0
        queued = -((begin - (run.eligible_time or run.submit_time or 0)) // HOUR)
        crowded.update(range(queued, first))
    whole = poll.capacity
    with transaction(history):
        seen = [run for run in runs if not (run.start_time in gap and run.end_time in gap)]
        store.add_runs(history, poll.backend, list(map(profiles.added_to, seen)))
        told = demo_alerts.events(poll, [it for it in failures if it.since not in gap])
        alerts.add(history, told)
        for hour, time in enumerate(hours):
            out = {node.name for node in nodes if time in maintenance or _out_since(node) <= time}
            out |= {node for node, since, until, _ in failures if since <= time < (until or now)}
            down = sum(node.cores or 0 for node in nodes if node.name in out)
            capacity = Capacity(whole.cores, cores[hour], down, whole.gpus, gpus[hour])
            is_short = hour in crowded and time not in maintenance
            capacity = capacity._replace(is_compared=True, is_short_of_cores=is_short)
            for moment in () if time in gap else (time, min(time + HOUR, now)):
                coverage.add_poll(history, poll.backend, moment, capacity, HOUR)
        outages.watch(history, poll, failures, begin, maintenance, gap)


def digests(now: float) -> dict[str, list[int]]:
    """When the owners of some wasteful kinds of job got one. They have not changed their ways."""
    owners = (example.fields_of(kind, _usual_user(kind))["owner"] for kind in example.WASTEFUL[:4])
    return {owner: [_beginning(now) + 63 * DAY + 8 * HOUR] for owner in owners}


def _beginning(now: float) -> int:
    today = datetime.date.fromtimestamp(now)
    year, month = divmod(12 * today.year + today.month - 4, 12)
    return int(datetime.datetime(year, month + 1, 1).timestamp())


def _usual_user(kind: Kind, others_on: int = 0) -> int:
    return (5 * _KINDS.index(kind) + others_on) % 12 + 1


def _out_since(node: Node) -> float:
    return (node.since or 0) if node.state in OUT_OF_SERVICE else math.inf


class _Pool:
    """Nodes that start their jobs first come, first served. Cores run out before anything else."""

    def __init__(self, nodes: Sequence[Node], poll: Poll) -> None:
        self.clock = 0  # when the last job started
        self._free = {node.name: node.cores or 0 for node in nodes}
        self._ends: list[tuple[int, int, list[str]]] = []  # a heap, with the cores that each frees
        # From when the poll's own jobs and outages take how many of a node's cores.
        # Nobody foresaw that a node would go down, so it has jobs until then.
        self._claims = [
            (math.inf if node.state == "down" else _out_since(node), node.name, node.cores or 0)
            for node in nodes
        ]
        for job in poll.jobs or ():
            for host in self._free.keys() & job.hosts:
                self._claims.append((job.start_time or 0, host, (job.cores or 0) // len(job.hosts)))
        self._claims.sort()

    def start(self, kind: Kind, earliest: int, latest: int, seconds: int) -> list[str]:
        """The job's hosts, from `clock` on; none if it cannot start by `latest`."""
        self.clock = max(self.clock, earliest)
        while self.clock <= latest:
            while self._ends and self._ends[0][0] <= self.clock:
                _, cores, freed = heapq.heappop(self._ends)
                self._add(freed, cores)
            if len(hosts := self._with_room(kind, self.clock + seconds)) == kind.nodes:
                self._add(hosts, -kind.cores)
                heapq.heappush(self._ends, (self.clock + seconds, kind.cores, hosts))
                return hosts
            if not self._ends or self._claims[0][0] < self.clock + seconds:
                break  # so close to the present, waiting would only hold up shorter jobs
            self.clock = self._ends[0][0]
        return []

    def _with_room(self, kind: Kind, end: int) -> list[str]:
        free = dict(self._free)
        for since, host, cores in self._claims:
            if since >= end:
                break
            free[host] -= cores
        return [host for host, cores in free.items() if cores >= kind.cores][: kind.nodes]

    def _add(self, hosts: Sequence[str], cores: int) -> None:
        for host in hosts:
            self._free[host] += cores


def _runs(poll: Poll, begin: int, maintenance: range) -> Iterator[Run]:
    now, jobs = int(poll.as_of), poll.jobs or ()
    nodes = [node for node in poll.nodes or () if _out_since(node) > begin]
    listed = {job.name: job for job in reversed(jobs)}
    kinds = [kind for kind in _KINDS if kind.name in listed]
    weights = [_WEIGHTS[kind] for kind in kinds]
    pools = [_Pool([node for node in nodes if bool(node.gpus) == gpus], poll) for gpus in (0, 1)]
    first_present = min(filter(None, (parse_int(job.id) for job in jobs)), default=0)
    is_billed = any(job.billing for job in jobs)  # such a scheduler also tells eligible times
    chance, submit = random.Random(3), begin
    for number in range(max(first_present - IDS_PER_NODE * len(nodes), 1), first_present):
        is_weekend = datetime.date.fromtimestamp(submit).weekday() >= 5
        submit += int(chance.expovariate(len(nodes) / (45_000 if is_weekend else 33_000))) + 1
        if submit >= now or not kinds:
            return
        [kind] = chance.choices(kinds, weights)
        [outcome] = chance.choices(list(_ENDINGS), list(_ENDINGS.values()))
        is_wasteful = kind in example.WASTEFUL  # and so stays well within its limits
        outcome = "completed" if is_wasteful and outcome in _KILLED else outcome
        parts = {"completed": chance.uniform(0.2, 0.45 if is_wasteful else 0.85), "timeout": 1}
        seconds = int(parts.get(outcome, chance.random() / 3) * kind.hours * HOUR) + 1
        pool, earliest = pools[bool(kind.gpus)], submit + chance.randrange(2, 60)
        if earliest in maintenance:
            earliest = maintenance.stop
        must_end_by = maintenance.start if earliest < maintenance.start else now
        latest = min(earliest + LONGEST_WAIT, must_end_by - seconds)
        if hosts := pool.start(kind, earliest, latest, seconds):
            run = _run(str(number), kind, outcome, submit, pool.clock, seconds, hosts, chance)
            run = run._replace(tasks=listed[kind.name].tasks, dialect=listed[kind.name].dialect)
            yield _with_eligible_time(run, number) if is_billed else run


def _with_eligible_time(run: Run, number: int) -> Run:
    """One in nine has waited for another job."""
    submit = run.submit_time or 0
    return run._replace(eligible_time=submit, submit_time=submit - (0 if number % 9 else 6 * HOUR))


def _run(
    job_id: str,
    kind: Kind,
    outcome: Outcome,
    submit: int,
    start: int,
    seconds: int,
    hosts: Sequence[str],
    chance: random.Random,
) -> Run:
    user = _usual_user(kind, chance.choice((0, 0, 0, 1, 6)))
    fields = example.fields_of(kind, user)
    cores, memory = fields["cores"], fields["memory_bytes"]
    folder = f"/home/{fields['owner']}/{kind.name}"
    run = Run(
        job_id,
        "completed" if outcome == "completed" else "failed",
        outcome,
        exit_code={"completed": 0, "failed": 1}.get(outcome),
        submit_time=submit,
        start_time=start,
        end_time=start + seconds,
        run_seconds=seconds,
        restarts=0,
        hosts=hostlist.fold(hosts),
        work_dir=folder,
        error_file=f"{folder}/{job_id}.err",
        **fields,
    )
    if chance.random() < 0.07:  # its use was not measured
        return run
    busy = kind.busy * chance.uniform(0.95, 1)
    busy *= kind.cores if kind.habit == "first node only" else cores
    peak = int(memory * (1 if outcome == "out_of_memory" else kind.memory_used))
    return run._replace(
        cpu_seconds=round(busy * seconds, 1),
        measured_seconds=seconds,
        peak_memory_bytes=peak,
        peak_own_memory_bytes=peak,
        **example.gpu_use(kind, seconds),
    )
