"""The outages of the demo's past, as polls would have seen them."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.demo.incidents import Failure
from jobmond.history import outage_watch
from jobmond.history.sightings import UP, Sighting


def watch(
    history: sqlite3.Connection,
    poll: Poll,
    failures: Sequence[Failure],
    begin: int,
    maintenance: range,
    gap: range,
) -> None:
    """The polls on either side of each change stand for all that were made in between."""
    now, nodes = int(poll.as_of), poll.nodes or ()
    # Where two overlap, the later one of the list counts.
    outages = [(node.name, maintenance, Sighting("offline", "maintenance")) for node in nodes]
    lost = [job for job in poll.jobs or () if job.outcome == "node_failure"]
    failed_at = {host: job.end_time for job in lost for host in job.hosts}
    for node in nodes:
        if node.state in ("down", "offline"):
            since = node.since or failed_at.get(node.name) or begin
            outages.append((node.name, range(since, now + 1), Sighting(node.state, node.reason)))
    outages += [
        (node, range(since, until or now + 1), Sighting("down", reason))
        for node, since, until, reason in failures
    ]
    up = {node.name: UP for node in nodes}
    changes = {
        end - 1 + step for _, at, _ in outages for end in (at.start, at.stop) for step in (0, 1)
    }
    for time in sorted({begin, gap.start, gap.stop, now, *changes}):
        if begin <= time <= now and not gap.start < time < gap.stop:
            seen = {**up, **{node: sighting for node, at, sighting in outages if time in at}}
            longest_gap = 0 if time == gap.stop else now
            outage_watch.add_poll(history, poll.backend, time, seen, longest_gap, up)
