"""Who holds the cluster, and who waits for it: by queue, user, account and type of GPU."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jobmond.analysis import cluster
from jobmond.analysis.cluster import Bundles, count, grouped, startable, total_of
from jobmond.analysis.openings import Opening
from jobmond.analysis.tally import Bundle
from jobmond.analysis.usage import Stray
from jobmond.model import Caller, Fact, Licence, Node, Reservation, Share
from jobmond.toolkit.numbers import known_sum

MOST_CALLERS = 5


class Queue(NamedTuple):
    """What is used or waited for is of its own jobs. Totals and what is free are of its nodes."""

    name: str
    cores_total: int | None
    cores_used: int | None
    cores_free: int | None
    cores_waiting: int | None
    gpus_total: int | None
    gpus_used: int | None
    gpus_free: int | None
    gpus_waiting: int | None
    jobs_running: int
    jobs_queued: int
    wait_longest_seconds: int | None
    cores_used_by_others: int | None  # on its nodes, by the jobs of other queues
    cores_withheld: int | None
    top_holder: str | None  # the user with the most of its cores
    top_holder_cores: int | None
    top_waiter: str | None  # the user with the most of its queued jobs
    top_waiter_jobs: int | None


class Room(NamedTuple):
    """More of what is free on a queue's nodes."""

    queue: str
    memory_free_bytes: int | None
    cores_booked: int  # of its free cores, those that are planned or reserved for later
    free_until: int | None  # when the first of those will be taken


class Holder(NamedTuple):
    """A user or an account. The last three are as in Share."""

    name: str | None
    cores_used: int | None
    gpus_used: int | None
    jobs_running: int
    jobs_queued: int
    cores_waiting: int | None
    gpus_waiting: int | None
    share_percent: float | None
    usage_percent: float | None
    fair_share: float | None


class Gpus(NamedTuple):
    name: str | None  # None for GPUs that have no type, and for jobs that will take any
    total: int | None
    used: int | None
    waiting: int | None


class Overview(NamedTuple):
    """Each list has what matters most first."""

    queues: Sequence[Queue] = ()
    users: Sequence[Holder] = ()
    accounts: Sequence[Holder] = ()
    gpus: Sequence[Gpus] = ()
    licences: Sequence[Licence] = ()
    reservations: Sequence[Reservation] = ()
    callers: Sequence[Caller] = ()
    strays: Sequence[Stray] = ()
    rooms: Sequence[Room] = ()
    openings: Sequence[Opening] = ()

    def room_of(self, queue: str) -> Room:
        return next(
            (room for room in self.rooms if room.queue == queue), Room(queue, None, 0, None)
        )


def of_facts(facts: Sequence[Fact]) -> Overview:
    licences = [fact for fact in facts if isinstance(fact, Licence)]
    reservations = [fact for fact in facts if isinstance(fact, Reservation)]
    callers = [fact for fact in facts if isinstance(fact, Caller)]
    return Overview(
        licences=sorted(licences, key=lambda licence: (licence.free != 0, -(licence.used or 0))),
        reservations=sorted(reservations, key=lambda reservation: reservation.start_time or 0),
        callers=sorted(callers, key=lambda caller: -caller.calls)[:MOST_CALLERS],
    )


def of_jobs(
    groups: Bundles,
    nodes: Sequence[Node] | None,
    facts: Sequence[Fact],
    wanted_queues: Sequence[str],
    now: float,
) -> Overview:
    running, queued = groups["running"], groups["queued"]
    shares = {(fact.account, fact.user): fact for fact in facts if isinstance(fact, Share)}
    accounts = _holders(running, queued, "account", shares)
    served = cluster.nodes_by_queue(nodes or ())
    queues = _queues(running, queued, served, wanted_queues, now)
    return of_facts(facts)._replace(
        queues=queues,
        rooms=[_room(queue.name, served[queue.name]) for queue in queues if queue.name in served],
        users=_holders(running, queued, "owner", shares),
        accounts=accounts if any(account.name for account in accounts) else [],
        gpus=_gpus(running, startable(queued), nodes),
    )


def _queues(
    running: list[Bundle],
    queued: list[Bundle],
    served: Mapping[str, list[Node]],
    wanted: Sequence[str],
    now: float,
) -> list[Queue]:
    runs, waits = cluster.by_queue(running), cluster.by_queue(queued)
    names = {*runs, *waits, *(name for name in served if name in wanted or not wanted)}
    rows = [
        _queue(name, runs.get(name, []), waits.get(name, []), served.get(name, []), now)
        for name in names
    ]
    return sorted(rows, key=lambda row: (-(row.cores_waiting or 0), -row.jobs_running, row.name))


def _queue(
    name: str, runs: list[Bundle], waits: list[Bundle], nodes: list[Node], now: float
) -> Queue:
    def of_nodes(sizes: Iterable[int | None]) -> int | None:
        return known_sum(sizes) if nodes else None

    holders, waiters = grouped(runs, "owner"), grouped(waits, "owner")
    held = {user: total_of(jobs, "cores") or 0 for user, jobs in holders.items()}
    waiting = {user: count(jobs) for user, jobs in waiters.items()}
    cores_used, can_start = total_of(runs, "cores"), startable(waits)
    on_nodes = of_nodes(node.cores_used for node in nodes)
    return Queue(
        name,
        of_nodes(node.cores for node in nodes),
        cores_used,
        of_nodes(node.cores_free for node in nodes),
        total_of(can_start, "cores"),
        of_nodes(node.gpus for node in nodes),
        total_of(runs, "gpus"),
        of_nodes(node.gpus_free for node in nodes),
        total_of(can_start, "gpus"),
        count(runs),
        count(waits),
        cluster.longest_wait(cluster.eligible(can_start), now),
        None if on_nodes is None or cores_used is None else max(on_nodes - cores_used, 0),
        of_nodes(node.cores_withheld for node in nodes),
        *_top(held),
        *_top(waiting),
    )


def _room(queue: str, nodes: Sequence[Node]) -> Room:
    booked = [node for node in nodes if node.booked_for and node.cores_free]
    ends = [node.free_until or 0 for node in booked]  # one that is unknown may be the first
    memory = [node.memory_free_bytes for node in nodes if node.state != "unknown"]
    return Room(
        queue,
        None if None in memory else known_sum(memory),
        sum([node.cores_free or 0 for node in booked]),
        min(ends, default=0) or None,
    )


def _top(amounts: Mapping[str | None, int]) -> tuple[str | None, int | None]:
    known = [(name, amount) for name, amount in amounts.items() if name and amount]
    return max(known, key=operator.itemgetter(1), default=(None, None))


def _holders(
    running: list[Bundle],
    queued: list[Bundle],
    field: str,
    shares: Mapping[tuple[str, str | None], Share],
) -> list[Holder]:
    all_runs, all_waits = grouped(running, field), grouped(queued, field)
    rows = []
    for name in {*all_runs, *all_waits}:
        runs, waits = all_runs.get(name, []), all_waits.get(name, [])
        share = Share("")
        if name and field == "account":
            share = shares.get((name, None), share)
        elif name and shares:  # a user has a share in each account, so take the one most in use
            records: Counter[str | None] = Counter()
            for bundle in runs + waits:
                records[bundle.account] += bundle.records
            [(account, _)] = records.most_common(1)
            share = shares.get((account or "", name), share)
        can_start = startable(waits)
        rows.append(
            Holder(
                name,
                total_of(runs, "cores"),
                total_of(runs, "gpus"),
                count(runs),
                count(waits),
                total_of(can_start, "cores"),
                total_of(can_start, "gpus"),
                share.share_percent,
                share.usage_percent,
                share.fair_share,
            )
        )
    return sorted(rows, key=lambda row: (-(row.cores_used or 0), -row.jobs_queued, row.name or ""))


def _gpus(running: list[Bundle], waiting: list[Bundle], nodes: Sequence[Node] | None) -> list[Gpus]:
    sizes: dict[str | None, list[tuple[int, int | None]]] = {}  # each node's total and used
    for node in nodes or ():
        for name, total, used in node.gpu_types:
            sizes.setdefault(name, []).append((total, used))
        if untyped := (node.gpus or 0) - sum(gpus.total for gpus in node.gpu_types):
            sizes.setdefault(None, []).append((untyped, None if node.gpu_types else node.gpus_used))
    wanted = grouped([bundle for bundle in waiting if bundle.gpus], "gpu_type")
    if len(sizes) == 1:  # then that is what a job which takes any will get
        take_any = wanted.pop(None, [])
        wanted.setdefault(next(iter(sizes)), []).extend(take_any)
    rows = []
    for kind in {*sizes, *wanted}:
        totals, in_use = ([pair[place] for pair in sizes.get(kind, ())] for place in (0, 1))
        used = None if None in in_use or nodes is None else known_sum(in_use)
        if used is None and list(sizes) == [kind]:
            used = total_of(running, "gpus")
        all_of_them = None if nodes is None else known_sum(totals)
        rows.append(Gpus(kind, all_of_them, used, total_of(wanted.get(kind, []), "gpus")))
    return sorted(rows, key=lambda row: (-(row.total or 0), row.name or ""))
