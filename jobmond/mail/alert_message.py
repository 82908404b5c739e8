"""One message about alerts, as a mail and as JSON. It is worded for a telephone's screen."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from email.message import EmailMessage
from typing import NamedTuple

from jobmond.analysis.alert_events import Event, in_order, label
from jobmond.analysis.alert_tracker import Open
from jobmond.toolkit.terminal import counted, first_few, moment, printable, shorten, span

MOST_EVENTS = 30  # in a message's text; its JSON has all
LONGEST_HEADLINE = 110


class Message(NamedTuple):
    cluster: str
    events: Sequence[Event]  # the earliest first; none in a test
    still_open: Sequence[Open] = ()
    given_up: int = 0  # earlier events that could not be handed over

    @property
    def subject(self) -> str:
        start = f"[{printable(self.cluster)}]"
        if not self.events:
            return f"{start} Test: alerts reach you"
        first, *others = _by_weight(self.events)
        notes = [f"+{len(others)} more"] if others else []
        if first.event == "closed" and self.still_open:
            notes.append(f"{len(self.still_open)} still open")
        ending = f" ({', '.join(notes)})" if notes else ""
        return f"{start} {_heading(first)}: {shorten(first.headline, LONGEST_HEADLINE)}{ending}"

    @property
    def text(self) -> str:
        if not self.events:
            return "This is a test from jobmond check. Nothing has gone wrong."
        events = _by_weight(self.events)
        parts = list(map(_paragraph, events[:MOST_EVENTS]))
        if len(events) > MOST_EVENTS:
            parts.append(f"And {len(events) - MOST_EVENTS:,} more.")
        if self.given_up:
            parts.append(f"{counted(self.given_up, 'earlier change')} could not be sent.")
        lines = [f"- {it.backend} {it.rule}: {it.subject}" for it in self.still_open]
        parts += ["\n".join(["Open now:", *first_few(lines)])] if lines else []
        since = moment(min(event.since or event.time for event in events), "%Y-%m-%dT%H:%M")
        return "\n\n".join([*parts, f"More: jobmond alerts --since {since}"])

    def as_mail(self, addresses: Sequence[str], sender: str) -> bytes:
        mail = EmailMessage()
        if sender:
            mail["From"] = sender
        mail["To"] = ", ".join(addresses)
        # In a header, =? begins an encoded word, which could stand for any character.
        mail["Subject"] = self.subject.replace("=?", "= ?")
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(self.text)
        return mail.as_bytes()

    def as_json(self) -> bytes:
        document = {
            "cluster": self.cluster,
            "subject": self.subject,
            "text": f"{self.subject}\n\n{self.text}",
            "is_test": not self.events,
            "alerts": [event._asdict() for event in self.events],
            "open": [alert._asdict() for alert in self.still_open],
        }
        return json.dumps(document).encode() + b"\n"


def merged(events: Iterable[Event]) -> list[Event]:
    """Nodes that went out over several polls make one event, as do those that came back."""
    result: list[Event] = []
    last: dict[tuple[str, str], int] = {}  # the place of each rule's latest
    for event in events:
        place = last.get((event.backend, event.rule))
        if place is not None and (both := _as_one(result[place], event)):
            result[place] = both
        else:
            last[event.backend, event.rule] = len(result)
            result.append(event)
    return result


def _as_one(earlier: Event, later: Event) -> Event | None:
    if not earlier.nodes:
        return None
    nodes = in_order([*earlier.nodes, *later.nodes])
    since = min(earlier.since or earlier.time, later.since or later.time)
    if earlier.event != "closed" and later.event == "worsened" and since == later.since:
        return later._replace(time=earlier.time, event=earlier.event, nodes=nodes)
    ending = later.text.removeprefix(later.subject)
    is_alike = earlier.text == earlier.subject + ending and earlier.last_seen == later.last_seen
    if earlier.event == later.event == "closed" and later.nodes and is_alike:
        subject = label(nodes)
        return later._replace(subject=subject, text=subject + ending, nodes=nodes, since=since)
    return None


def _by_weight(events: Sequence[Event]) -> list[Event]:
    """What is wrong now comes first, and last what has opened and closed again."""

    def is_over(place: int) -> bool:
        event = events[place]
        closings = [
            later
            for later in events[place + 1 :]
            if (later.event, later.backend, later.rule) == ("closed", event.backend, event.rule)
        ]
        if event.nodes:
            return set(event.nodes) <= {node for later in closings for node in later.nodes}
        return any(later.since == event.since for later in closings)

    def weight(place: int) -> tuple[int, bool]:
        stage = 1 if events[place].event == "closed" else 2 if is_over(place) else 0
        return stage, events[place].level != "critical"

    return [events[place] for place in sorted(range(len(events)), key=weight)]


def _heading(event: Event) -> str:
    return "Cleared" if event.event == "closed" else event.level.upper()


def _paragraph(event: Event) -> str:
    when = f"{event.event} {moment(event.time, '%Y-%m-%d %H:%M %Z')}"
    if event.last_seen is not None:
        when = f"opened {moment(event.since, '%Y-%m-%d %H:%M %Z')}"
    elif event.event == "closed" and event.since:
        when += f", after {span(max(event.time - event.since, 0))}"
    return f"{_heading(event)}: {event.sentence}\n{event.backend} {event.rule}, {when}"
