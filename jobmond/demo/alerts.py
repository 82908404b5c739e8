"""The demo's past alerts, as the daemon would have kept them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jobmond.analysis.alert_events import Event
from jobmond.analysis.alert_tracker import SETTLE, Tracker
from jobmond.analysis.alerts import Alert
from jobmond.analysis.poll import Poll
from jobmond.config.alert_settings import RULE_NAMES
from jobmond.demo.incidents import Failure
from jobmond.history.store import DAY, HOUR
from jobmond.model import Node

INTERVAL = 30


def events(poll: Poll, failures: Sequence[Failure]) -> Iterator[Event]:
    """Of the nodes' failures, of a slow hour, and the openings of the poll's own alerts."""
    now, calm = int(poll.as_of), poll._replace(alerts=())
    for name, since, until, reason in failures:
        if until:
            text = f"1 of {len(poll.nodes or ())} nodes is down: {name}"
            alert = Alert("nodes_down", "warning", name, text, (name,))
            down = calm._replace(alerts=(alert,), nodes=(Node(name, "down", reason=reason),))
            yield from _played([(down, since), (down, until - INTERVAL), *[(calm, until)] * SETTLE])
    text = "the scheduler struggles: it took 14 s to answer"
    slow = calm._replace(alerts=(Alert("scheduler", "warning", poll.backend, text),))
    end = now // DAY * DAY - DAY - 9 * HOUR
    yield from _played([(slow, end - HOUR), (slow, end - INTERVAL), *[(calm, end)] * SETTLE])
    began = {node.name: node.since for node in poll.nodes or ()}
    for alert in poll.alerts:
        first = max(filter(None, map(began.get, alert.members)), default=now - INTERVAL)
        yield from _played([(calm._replace(alerts=(alert,)), first)])


def _played(polls: Sequence[tuple[Poll, int]]) -> Iterator[Event]:
    tracker = Tracker(polls[0][0].backend)
    for poll, time in polls:
        yield from tracker.observe(poll._replace(time=time), RULE_NAMES, INTERVAL, False).kept
