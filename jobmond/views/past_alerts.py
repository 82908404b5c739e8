"""The alerts that opened and closed, as a table and as JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from jobmond.queries.past_alerts import PastAlerts
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import moment, span


def as_text(past: PastAlerts, screen: Screen) -> str:
    several = len({event.backend for event in past.events}) > 1
    rows: list[list[str]] = [["TIME", "EVENT", "LEVEL", "RULE", "WHAT"]]
    for event in past.events:
        text = event.sentence
        if several and not text.startswith(event.backend):
            text = f"{event.backend}: {text}"
        if event.event == "closed" and event.since and event.last_seen is None:
            text += f" (after {span(max(event.time - event.since, 0))})"
        rows.append([moment(event.time), event.event, event.level, event.rule, text])
    table = screen.table(rows, spare=[3, 2], whole=(0, 1, 3), wraps=[4])
    first = table if past.events else "The history has no alert that opened or closed in that time."
    return "\n".join([first, *map(screen.prose, notes(past))])


def as_object(past: PastAlerts) -> dict[str, Any]:
    return {
        "alerts": [event._asdict() for event in past.events],
        "unwatched_seconds": past.unwatched_seconds,
        "notes": notes(past),
    }


def as_json(past: PastAlerts, problems: Sequence[str] = ()) -> str:
    return json.dumps({**as_object(past), "problems": problems})


def for_the_page(past: PastAlerts) -> dict[str, Any]:
    """The latest first, and without the nodes' names, which may be thousands."""
    latest = reversed(past.events)
    events = [{**event._asdict(), "text": event.headline, "nodes": []} for event in latest]
    return {**as_object(past), "alerts": events}


def notes(past: PastAlerts) -> list[str]:
    """What the list may lack."""
    lines = ["There are earlier ones; choose a shorter period."] if past.has_earlier else []
    if past.first_time is None:
        lines.append("It has none at all. The daemon keeps them, from version 2.2 on.")
    elif (past.since or 0) < past.first_time and not past.has_earlier:
        lines.append(f"The history's first alert is of {moment(past.first_time)}.")
    if past.unwatched_seconds:
        lines.append(f"No poll succeeded for {span(past.unwatched_seconds)} of that time.")
    return lines
