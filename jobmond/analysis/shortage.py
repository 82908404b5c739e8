"""What each waiting job is short of. Only what is certainly missing is named."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.analysis import cluster
from jobmond.analysis.unstartable import are_all_listed
from jobmond.model import Fact, Job, Licence, Node

CORES, MEMORY, GPUS, LICENCE, FEATURE = "cores", "memory", "GPUs", "licence", "feature"
MOST_COMPARISONS = 100_000  # of a kind of request with a kind of node, in one poll
_ALL_OF, _ANY_OF = re.compile(r"[\w.-]+(?:[&,][\w.-]+)*"), re.compile(r"[\w.-]+(?:\|[\w.-]+)+")


class _Amounts(NamedTuple):
    """Asked for, or free. What a node does not tell is infinite, so that it is never short."""

    gpus: float
    cores: float
    memory: float


_Rooms = Counter[_Amounts]  # how many nodes have so much free


class Marker:
    """A job that lacks the same as before stays the same object, which spares all later steps."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Job, Job]] = {}  # by id: as it was listed, and with its mark

    def marked(self, jobs: list[Job], nodes: Sequence[Node], facts: Sequence[Fact]) -> list[Job]:
        """The jobs, with `short_of` set on those that wait for room."""
        supply, last, self._last = _Supply(nodes, facts), self._last, {}

        def with_mark(job: Job, missing: str) -> Job:
            pair = last.pop(job.id, None)
            if not (pair and pair[0] is job and pair[1].short_of == missing):
                pair = job, job._replace(short_of=missing)
            self._last[job.id] = pair
            return pair[1]

        marked_jobs = [
            with_mark(job, missing)
            if job.state == "queued" and (missing := supply.lacks(job))
            else job
            for job in jobs
        ]
        return marked_jobs if supply.has_lacked and are_all_listed(jobs, nodes) else jobs


def noted(capacity: cluster.Capacity, jobs: Sequence[Job]) -> cluster.Capacity:
    """With what any of the jobs, which are `marked`, is short of."""
    shortages = {job.short_of for job in jobs}
    kinds = {item.partition(":")[0] for text in shortages if text for item in text.split(",")}
    return capacity._replace(
        is_compared=capacity.cores > 0,
        is_short_of_cores=CORES in kinds,
        is_short_of_memory=MEMORY in kinds,
        is_short_of_gpus=GPUS in kinds,
    )


def wants_only_a_licence(job: Job) -> bool:
    return bool(job.short_of and job.short_of.startswith(LICENCE))


def in_words(short_of: str) -> str:
    def phrase(item: str) -> str:
        kind, _, name = item.partition(":")
        named = {
            GPUS: f"GPUs of the type {name}",
            LICENCE: f"the licence {name}",
            FEATURE: f"free nodes with the feature {name}",
        }
        return named.get(kind, item) if name else "a licence" if kind == LICENCE else kind

    *others, last = map(phrase, short_of.split(","))
    return f"{', '.join(others)} and {last}" if others else last


class _Supply:
    """What is free at one poll. Like requests are compared with it only once."""

    def __init__(self, nodes: Sequence[Node], facts: Sequence[Fact]) -> None:
        self._nodes = nodes
        self._licences = {fact.name: fact.free for fact in facts if isinstance(fact, Licence)}
        self._rooms: dict[tuple[str | None, ...], _Rooms] = {}
        self._answers: dict[tuple[object, ...], str] = {}
        self._comparisons = 0

    @property
    def has_lacked(self) -> bool:
        return any(self._answers.values())

    def lacks(self, job: Job) -> str:
        if (
            job.reason_class not in cluster.WANTS_ONLY_ROOM
            or job.can_never_start
            or job.reservation
        ):
            return ""
        request = (
            job.queue, job.nodes, job.tasks, job.cores, job.memory_bytes, job.gpus, job.gpu_type,
            job.wanted_features, job.wanted_licences, job.reason, job.reason_class,
        )  # fmt: skip
        answer = self._answers.get(request)
        if answer is None:
            answer = ",".join([*self._on_nodes(job), *self._missing_licences(job)])
            self._answers[request] = answer
        return answer

    def _missing_licences(self, job: Job) -> list[str]:
        """A request is as `matlab:2,comsol` or `matlab*2`. In `a|b`, either will do."""
        # The scheduler's word is newer than the count of free licences, and so comes first.
        if not re.search("(?i)licen[cs]e", job.reason or ""):
            return []
        items = re.findall(r"([^,|:*]+)(?:[:*]([0-9]{1,9}))?", job.wanted_licences or "")
        wanted = {name: int(count or 1) for name, count in items}
        scarce = [name for name in wanted if _is_below(self._licences.get(name), wanted[name])]
        lacks_all = len(wanted) == 1 or "|" in (job.wanted_licences or "")
        names = list(wanted) if lacks_all else scarce
        return [f"{LICENCE}:{name}" for name in names] or [LICENCE] * bool(wanted)

    def _on_nodes(self, job: Job) -> list[str]:
        if self._comparisons > MOST_COMPARISONS:
            return []
        missing = self._missing(job, job.wanted_features)
        if missing and job.wanted_features and not self._missing(job, None):
            return [f"{FEATURE}:{job.wanted_features.replace(',', '&')}"]
        return missing

    def _missing(self, job: Job, features: str | None) -> list[str]:
        key = job.queue, job.gpu_type, features
        if key not in self._rooms:
            self._rooms[key] = _rooms(_nodes_of(job.queues, self._nodes), job.gpu_type, features)
            self._comparisons += len(self._nodes) // 10
        rooms = self._rooms[key]
        self._comparisons += len(rooms)
        if not rooms:  # its nodes are all out, which is no shortage
            return []
        is_one_piece = job.tasks == 1 or job.cores == 1
        missing = _too_little(job, rooms, 1 if is_one_piece else None)
        # Its count of nodes may be an estimate. But a job that could spread out would have started.
        if (
            not (missing or is_one_piece)
            and job.reason_class == "resources"
            and not job.wanted_licences
        ):
            return _too_little(job, rooms, job.nodes)
        return missing


def _nodes_of(queues: Sequence[str], nodes: Sequence[Node]) -> Sequence[Node]:
    """All nodes, unless the scheduler ties some to each of those queues."""
    wanted = set(queues)
    own = [node for node in nodes if not wanted.isdisjoint(node.queues)]
    if not wanted or wanted.difference(*[node.queues for node in own]):
        return nodes
    if len(queues) > 1:
        return own
    # A queue that cannot use a node's free cores may be disabled there, and not full.
    parts = ((node, node.for_queue(queues[0])) for node in own)
    return [part for whole, part in parts if part.cores_free or not _has_unused(whole)]


def _has_unused(node: Node) -> bool:
    return bool(node.queue_limits) and (node.cores or 0) > (node.cores_used or 0)


def _is_below(free: int | None, wanted: int) -> bool:
    return free is not None and free < wanted


def _rooms(nodes: Sequence[Node], gpu_type: str | None, features: str | None) -> _Rooms:
    # If no node has any, the scheduler may not count them.
    counts_gpus = any(_gpus(node, gpu_type)[0] for node in nodes)
    if features and any(node.features for node in nodes):
        nodes = [node for node in nodes if _has(node, features)]
    return Counter(
        _Amounts(
            _unused(*_gpus(node, gpu_type)) if counts_gpus else math.inf,
            math.inf if node.cores_free is None else node.cores_free,
            _unused(node.memory_bytes or None, node.memory_used_bytes),
        )
        for node in nodes
        if _takes_jobs(node)
    )


def _takes_jobs(node: Node) -> bool:
    """A node that is merely full does: a job that it would suit is short of cores."""
    is_withheld = node.withheld_for not in (None, "specialised") and node.cores_withheld
    return node.state not in cluster.OUT_OF_SERVICE and not (is_withheld and not node.cores_free)


def _has(node: Node, features: str) -> bool:
    """Any more than "all of these" or "one of these" is not looked into."""
    if _ALL_OF.fullmatch(features):
        return set(re.split("[&,]", features)).issubset(node.features)
    return not (_ANY_OF.fullmatch(features) and set(features.split("|")).isdisjoint(node.features))


def _gpus(node: Node, gpu_type: str | None) -> tuple[int | None, int | None]:
    """The total, and those in use."""
    if not gpu_type:
        return node.gpus, node.gpus_used
    return next((gpus[1:] for gpus in node.gpu_types if gpus.name == gpu_type), (0, 0))


def _unused(total: int | None, used: int | None) -> float:
    return 0 if total == 0 else math.inf if total is None or used is None else max(total - used, 0)


def _too_little(job: Job, rooms: _Rooms, most_nodes: int | None) -> list[str]:
    """Each resource is looked for on the nodes that the ones before it have left."""
    names = f"{GPUS}:{job.gpu_type}" if job.gpu_type else GPUS, CORES, MEMORY
    wanted = _Amounts(job.gpus or 0, job.cores or 0, job.memory_bytes or 0)
    least_on_a_node = wanted if most_nodes == 1 else _Amounts(0, 1, 0)
    missing = []
    for index, name in enumerate(names):
        if _most(rooms, index, most_nodes) < wanted[index]:
            missing.append(name)
        else:
            enough = {room: rooms[room] for room in rooms if room[index] >= least_on_a_node[index]}
            rooms = Counter(enough)
    return missing


def _most(rooms: _Rooms, index: int, most_nodes: int | None) -> float:
    """How much of one resource the nodes with the most of it have."""
    total, left = 0.0, most_nodes or sum(rooms.values())
    for amount, nodes in sorted(((room[index], rooms[room]) for room in rooms), reverse=True):
        if left <= 0:
            break
        total, left = total + amount * min(nodes, left), left - nodes
    return total
