"""A poll's overview and alerts as a record, and back. Each list's items are rows of one type."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple, get_args
from urllib.parse import quote, unquote

from jobmond.analysis.alerts import Alert, Level
from jobmond.analysis.openings import Opening
from jobmond.analysis.overview import Gpus, Holder, Overview, Queue, Room
from jobmond.analysis.poll import Poll
from jobmond.analysis.usage import Stray
from jobmond.ganglia.records import decode_job, syntax
from jobmond.ganglia.records.encode_job import MAX_ITEMS, OMITTED
from jobmond.ganglia.records.nodes import ROOM, node_item
from jobmond.model import Caller, Licence, Node, Reservation
from jobmond.toolkit import hostlist
from jobmond.toolkit.terminal import shorten

MAX_TEXT = 200  # encoded characters of a field, so that a whole row fits a chunk
MAX_SENTENCE = 450
MAX_REASON = 1000  # characters


class SentAlert(NamedTuple):
    """An alert without its members, which may be thousands."""

    rule: str
    level: Level
    subject: str
    text: str


class LikeNodes(NamedTuple):
    """What the nodes' own record leaves out, for nodes that are alike in it."""

    hosts: str
    queues: str | None
    memory_bytes: int | None
    drained: int
    since: int | None
    jobs_failed: int | None
    jobs_ended: int | None  # only where some have failed


class FreeNodes(NamedTuple):
    """For nodes that have a free core, and are alike in this."""

    hosts: str
    memory_free_bytes: int | None
    booked_for: str | None
    free_until: int | None


class NodeTimes(NamedTuple):
    """For nodes that have jobs or are under maintenance, and are alike in this."""

    hosts: str
    has_jobs: int
    empty_by: int | None
    maintenance_until: int | None


class LongReason(NamedTuple):
    """A piece of a reason that the nodes' own record has cut."""

    hosts: str
    place: int  # of this piece, from 0
    text: str


class GpuNodes(NamedTuple):
    """The nodes that have GPUs of one type."""

    hosts: str
    name: str


ROWS: dict[str, Any] = {
    "alerts": SentAlert,
    "queues": Queue,
    "gpus": Gpus,
    "licences": Licence,
    "reservations": Reservation,
    "users": Holder,
    "accounts": Holder,
    "callers": Caller,
    "strays": Stray,
    "like_nodes": LikeNodes,
    "long_reasons": LongReason,
    "gpu_nodes": GpuNodes,
    "rooms": Room,
    "openings": Opening,
    "free_nodes": FreeNodes,
    "node_times": NodeTimes,
}
_ONLY_FOR_THE_PAGE = ("long_reasons", "gpu_nodes")
TEXTS = {
    "name", "rule", "level", "subject", "text", "hosts", "queues", "top_holder", "top_waiter",
    "node", "owner", "command", "job", "queue", "booked_for",
}  # fmt: skip


def chunks(poll: Poll, gpu_weight: int | None = None, most: float = math.inf) -> list[str]:
    """If there would be more than `most`, the nodes' times give way, so that the rest is whole."""
    alerts = [
        SentAlert(alert.rule, alert.level, alert.subject, alert.text) for alert in poll.alerts
    ]
    rows = {"alerts": alerts, **poll.overview._asdict()}
    more = {name: len(some) - MAX_ITEMS for name, some in rows.items() if len(some) > MAX_ITEMS}
    rows = {name: some[:MAX_ITEMS] for name, some in rows.items()}
    rows["like_nodes"] = list(_like_nodes(poll.nodes or ()))
    rows["free_nodes"] = list(_free_nodes(poll.nodes or ()))
    rows["node_times"] = list(_node_times(poll.nodes or ()))
    rows["long_reasons"] = list(_long_reasons(poll.nodes or ()))
    rows["gpu_nodes"] = list(_gpu_nodes(poll.nodes or ()))
    lists = [(name, list(map(_item, rows[name]))) for name in ROWS if rows[name]]
    pairs = [f"{name}{OMITTED}={number}" for name, number in more.items()]
    if gpu_weight is not None:
        pairs.append(f"gpu_weight={gpu_weight}")
    bodies = syntax.chunks(pairs, lists, ROOM) if lists else []
    if len(bodies) > most and rows["node_times"]:
        bodies = syntax.chunks(pairs, [kept for kept in lists if kept[0] != "node_times"], ROOM)
    return [f"reported={int(poll.time)} chunks={len(bodies)} {body}" for body in bodies]


def _item(row: Any) -> str:
    def cell(field: str, value: object) -> str:
        if isinstance(value, str):
            return syntax.encoded(value, MAX_SENTENCE if field == "text" else MAX_TEXT)
        return "" if value is None else str(int(value) if isinstance(value, bool) else value)

    return ",".join(map(cell, row._fields, row))


def _like_nodes(nodes: Sequence[Node]) -> Iterator[LikeNodes]:
    def facts(node: Node) -> tuple[Any, ...]:
        queues, ended = ",".join(node.queues) or None, node.jobs_ended if node.jobs_failed else None
        return queues, node.memory_bytes, int(node.drained), node.since, node.jobs_failed, ended

    return starmap(LikeNodes, _grouped((node.name, facts(node)) for node in nodes))


def _free_nodes(nodes: Sequence[Node]) -> Iterator[FreeNodes]:
    facts = (
        (node.name, (node.memory_free_bytes, node.booked_for, node.free_until))
        for node in nodes
        if node.cores_free and (node.booked_for or node.memory_free_bytes is not None)
    )
    return starmap(FreeNodes, _grouped(facts))


def _node_times(nodes: Sequence[Node]) -> Iterator[NodeTimes]:
    facts = (
        (node.name, (int(node.has_jobs), node.empty_by, node.maintenance_until))
        for node in nodes
        if node.has_jobs or node.maintenance_until
    )
    return starmap(NodeTimes, _grouped(facts))


def _long_reasons(nodes: Sequence[Node]) -> Iterator[LongReason]:
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        if node.reason:
            groups.setdefault(node.reason, []).append(node)
    cut = [reason for reason, alike in groups.items() if node_item(alike[0]).endswith("...")]
    for reason in cut[:MAX_ITEMS]:
        pieces = list(enumerate(_pieces(shorten(reason, MAX_REASON))))
        for hosts in _short_lists([node.name for node in groups[reason]]):
            yield from (LongReason(hosts, *piece) for piece in pieces)


def _pieces(text: str) -> list[str]:
    if len(quote(text, safe="", errors="replace")) <= MAX_SENTENCE:
        return [text]
    return _pieces(text[: len(text) // 2]) + _pieces(text[len(text) // 2 :])


def _gpu_nodes(nodes: Sequence[Node]) -> Iterator[GpuNodes]:
    facts = ((node.name, (kind.name,)) for node in nodes for kind in node.gpu_types)
    return starmap(GpuNodes, _grouped(facts))


def _grouped(facts: Iterable[tuple[str, tuple[Any, ...]]]) -> Iterator[tuple[Any, ...]]:
    """From nodes' names with their facts, to rows: a host list, and the facts that it shares."""
    groups: dict[tuple[Any, ...], list[str]] = {}
    for name, alike in facts:
        groups.setdefault(alike, []).append(name)
    for alike, names in groups.items():
        yield from ((hosts, *alike) for hosts in _short_lists(names))


def _short_lists(names: Sequence[str]) -> Iterator[str]:
    folded = hostlist.fold(names)
    if len(syntax.encoded(folded, 3 * len(folded) + 3)) <= MAX_TEXT or len(names) == 1:
        yield folded
    else:
        yield from _short_lists(names[: len(names) // 2])
        yield from _short_lists(names[len(names) // 2 :])


class Decoded(NamedTuple):
    overview: Overview
    alerts: list[Alert]
    like_nodes: list[LikeNodes]
    free_nodes: list[FreeNodes]
    node_times: list[NodeTimes]


def decode(lists: Mapping[str, Sequence[str]]) -> Decoded:
    """Anyone can send a record, so a row that makes no sense is left out."""
    rows = {
        name: [row for item in lists.get(name, ()) if (row := _row(kind, item))]
        for name, kind in ROWS.items()
        if name not in _ONLY_FOR_THE_PAGE
    }
    levels = get_args(Level)
    alerts = [Alert(*sent) for sent in rows.pop("alerts") if sent.level in levels and all(sent)]
    rows["strays"] = [stray._replace(is_login=bool(stray.is_login)) for stray in rows["strays"]]
    rows["rooms"] = [room for room in rows["rooms"] if room.queue]
    rows["openings"] = [opening for opening in rows["openings"] if None not in opening]
    of_nodes = [rows.pop(name) for name in ("like_nodes", "free_nodes", "node_times")]
    return Decoded(Overview(**rows), alerts, *of_nodes)


def _row(kind: Any, item: str) -> Any:
    cells = item.split(",")  # a later release may add fields
    values = [
        unquote(cell) or None if field in TEXTS else decode_job.number(cell)
        for field, cell in zip(kind._fields, cells)
    ]
    return kind(*values) if len(values) == len(kind._fields) else None
