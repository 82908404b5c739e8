"""From the metrics that a daemon has sent, back to its poll."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from operator import attrgetter
from types import MappingProxyType
from typing import cast
from urllib.parse import unquote

from jobmond.analysis import cluster, places
from jobmond.analysis.places import Places
from jobmond.analysis.poll import Poll
from jobmond.errors import ReadError
from jobmond.ganglia.catalogue import MONARCH
from jobmond.ganglia.records import decode_job, overview, syntax
from jobmond.ganglia.records.decode_job import Record, number
from jobmond.model import Booked, Measure, Node, NodeState, Withheld
from jobmond.toolkit import hostlist, measures
from jobmond.toolkit.numbers import parse_int

POLLS_FAIL = "the daemon's polls of the scheduler fail; read its journal"
_MEASURES = {
    measure.name: measure
    for measure in (
        *measures.CLUSTER,
        *measures.EFFICIENCY,
        *measures.SCHEDULER,
        *measures.PER_MINUTE.values(),
        *measures.ALERTS.values(),
    )
}


def poll(backend: str, values: Mapping[str, str], age_seconds: int, is_whole: bool = True) -> Poll:
    """`values` are those of one host, by name. Raises ReadError unless they hold a good poll."""
    prefix = f"jobmond_{backend}_"
    own = {name[len(prefix) :]: text for name, text in values.items() if name.startswith(prefix)}
    heartbeat = number(own.get(measures.HEARTBEAT.name))
    if not heartbeat:
        raise ReadError(POLLS_FAIL)
    figures = {
        _MEASURES.get(name) or Measure(name, "", name, "double"): value
        for name, text in own.items()
        if not measures.is_reserved(name) and (value := number(text)) is not None
    }
    omitted = parse_int(own.get(measures.RECORDS_OMITTED.name)) or 0
    counted = sum(figures.get(measure, 0) for measure in measures.JOBS_BY_STATE.values())
    records = _current(_records(backend, prefix, values), heartbeat, 0 if omitted else counted)
    jobs = [record.job for record in records]
    groups = cluster.by_state(jobs)
    fresh = [record for record in records if record.reported >= heartbeat]
    known_places: Places = {record.job.id: record.places for record in fresh if record.places}
    if is_whole and not (known_places or omitted):  # the daemon of an earlier release sends none
        known_places = places.of(groups["queued"], groups["running"] + groups["suspended"])
    problems = ["the daemon's latest poll has failed"] if own.get(measures.UP.name) == "0" else []
    if not omitted and (missing := int(counted - cluster.count(jobs))) > 0:
        problems.append(f"{missing} of its jobs are not in Ganglia")
    node_lists, nodes_are_whole = _lists(own, "nodes")
    lists, overview_is_whole = _lists(own, "overview")
    decoded = overview.decode(lists)
    if not (overview_is_whole and nodes_are_whole):
        problems.append("a part of its nodes or its overview is not in Ganglia")
    return Poll(
        backend,
        heartbeat,
        heartbeat,
        jobs=tuple(jobs),
        nodes=_nodes(node_lists, decoded) if node_lists and nodes_are_whole else None,
        figures=MappingProxyType(figures),
        job_counts=cluster.counts(groups),
        problems=tuple(problems),
        overview=decoded.overview,
        places=known_places,
        alerts=tuple(decoded.alerts),
        age_seconds=age_seconds,
        omitted=omitted,
    )


def _records(backend: str, prefix: str, values: Mapping[str, str]) -> list[Record]:
    """A job changes its metric's name with its state, so of two the newer one counts."""
    shared = [record for record in decode_job.records(values, MONARCH) if record.backend == backend]
    own = decode_job.records(values, prefix)
    oldest_first = sorted([*shared, *own], key=attrgetter("reported"))
    return list({record.wire_id: record for record in oldest_first}.values())


def _current(records: Sequence[Record], heartbeat: float, counted: float) -> list[Record]:
    """Ganglia may be read halfway through an update. The poll before then fills the gaps."""
    fresh = [record for record in records if record.reported >= heartbeat]
    times = {record.reported for record in records}
    if sum(record.job.count for record in fresh) >= counted or max(times, default=0) > heartbeat:
        return fresh
    before = max(times - {heartbeat}, default=0)
    return [record for record in records if record.reported >= before]


def _lists(own: Mapping[str, str], name: str) -> tuple[dict[str, list[str]], bool]:
    """The lists of the record `NAME_CHUNK`, and whether all its chunks are there."""
    first = syntax.parse(own.get(f"{name}_0", ""))
    expected = min(parse_int(first.get("chunks")) or 0, len(own))
    chunks = [syntax.parse(own.get(f"{name}_{place}", "")) for place in range(expected)]
    lists: dict[str, dict[str, None]] = {}  # chunks of two polls may have some items twice
    for pairs in chunks:
        for key, text in pairs.items():
            lists.setdefault(key, {}).update(dict.fromkeys(text.split(";")))
    has_any = any(re.fullmatch(rf"{name}_\d+", metric) for metric in own)
    is_whole = all(chunks) and bool(chunks) == has_any
    return {key: list(items) for key, items in lists.items()}, is_whole


def _nodes(lists: Mapping[str, Sequence[str]], decoded: overview.Decoded) -> tuple[Node, ...]:
    nodes: dict[str, Node] = {}
    for item in lists.get("nodes", ()):
        name, state, *sizes, reason = (item.split(",") + [""] * 6)[:7]
        cores_used, cores, gpus_used, gpus = map(parse_int, sizes)
        known = cast(NodeState, state if state in measures.NODES_BY_STATE else "unknown")
        why = unquote(reason) or None
        nodes[name] = Node(name, known, cores, cores_used, gpus, gpus_used, reason=why)
    for item in lists.get("notes", ()):
        name, word, withheld, cause = (item.split(",") + [""] * 3)[:4]
        if node := nodes.get(name):
            unused = (node.cores or 0) - (node.cores_used or 0)
            nodes[name] = node._replace(
                scheduler_state=unquote(word) or None,
                withheld_for=cast(Withheld, cause) or None,
                cores_open=max(unused - (parse_int(withheld) or 0), 0) if cause else 0,
            )
    for alike in decoded.like_nodes:
        for name in nodes.keys() & hostlist.readable(alike.hosts):
            nodes[name] = nodes[name]._replace(
                queues=tuple(alike.queues.split(",")) if alike.queues else (),
                memory_bytes=alike.memory_bytes,
                drained=bool(alike.drained),
                since=alike.since,
                jobs_failed=alike.jobs_failed,
                jobs_ended=alike.jobs_ended,
            )
    for hosts, memory_free, booked_for, free_until in decoded.free_nodes:
        for name in nodes.keys() & hostlist.readable(hosts):
            memory = nodes[name].memory_bytes
            nodes[name] = nodes[name]._replace(
                memory_used_bytes=None
                if memory is None or memory_free is None
                else memory - memory_free,
                booked_for=cast(Booked, booked_for),
                free_until=free_until,
            )
    for hosts, has_jobs, empty_by, until in decoded.node_times:
        for name in nodes.keys() & hostlist.readable(hosts):
            nodes[name] = nodes[name]._replace(
                has_jobs=bool(has_jobs), empty_by=empty_by, maintenance_until=until
            )
    return tuple(nodes.values())
