"""The questions that any account may put to the history's service, and their bounds.

A part that is not declared here is refused. Before you declare one, ask whether the answer could
then depend on a hidden value; if so, it has to go through `Asker.owners_for`.
A login node may run another version, so parts may be added, but none may go or change its meaning.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

from jobmond.errors import UsageError, excerpt
from jobmond.history.store import LATEST_TIME
from jobmond.queries import remote

MOST_CHARACTERS = 5000  # LSF names a job after its command, of up to 4,094
MOST_NAMES = 500  # the oldest SQLite takes 999 values in a statement
MOST_HOSTS = 20_000
# Where owners are hidden, a report by anything else covers only the asker's own runs.
PUBLIC_GROUPINGS = frozenset(("queue", "qos", "size", "day", "week", "month"))


class Kind(NamedTuple):
    in_words: str
    takes: Callable[[Any], bool]


def _is_text(value: Any) -> bool:
    """JSON can spell half of a character, which SQLite does not take."""
    is_short = isinstance(value, str) and len(value) <= MOST_CHARACTERS
    return is_short and value.encode(errors="replace").decode() == value


def _number(least: int, most: int) -> Kind:
    words = f"a whole number from {least} to {most:,}"
    return Kind(words, lambda value: type(value) is int and least <= value <= most)


def _names(most: int) -> Kind:
    def takes(value: Any) -> bool:
        return isinstance(value, list) and len(value) <= most and all(map(_is_text, value))

    return Kind(f"up to {most:,} names, each {_TEXT.in_words}", takes)


def _one_of(*words: str) -> Kind:
    return Kind(f"one of {', '.join(words)}", lambda value: value in words)


_TEXT = Kind(f"in UTF-8 and of up to {MOST_CHARACTERS:,} characters", _is_text)
_SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
_ZONE = Kind("a time zone", lambda value: _is_text(value) and remote.is_zone(value))
_NAMES, _TIME, _SIZE = _names(MOST_NAMES), _number(0, LATEST_TIME), _number(0, 2**63 - 1)
_PERIOD = {"since": _TIME, "until": _TIME, "backends": _NAMES}
# For an answer that the service writes out. Its days and months are those of the zone too.
_WRITTEN = {"format": _one_of("text", "json"), "width": _number(1, 100_000), "zone": _ZONE}
FILTERS = {
    **dict.fromkeys(("users", "accounts", "queues", "states", "verdicts"), _NAMES),
    "hosts": _names(MOST_HOSTS),
    "only_wasteful": _SWITCH,
}
ASKS: dict[str, Mapping[str, Kind]] = {
    "about": {},
    "jobs": {**_PERIOD, **FILTERS, "ids": _NAMES},
    "runs": {"id": _TEXT, "backends": _NAMES},
    "like_runs": {
        **dict.fromkeys(("backend", "id", "name", "owner", "queue"), _TEXT),
        **dict.fromkeys(("nodes", "cores", "gpus", "memory_bytes", "time_limit_seconds"), _SIZE),
        "end_time": _TIME,
    },
    "report": {
        **_PERIOD,
        **_WRITTEN,
        **FILTERS,
        "format": _one_of("text", "json", "csv", "html"),
        "by": _TEXT,
        "one_page": _SWITCH,
    },
    "outages": {**_PERIOD, **_WRITTEN, "hosts": FILTERS["hosts"], "states": _NAMES, "all": _SWITCH},
    "alerts": {**_PERIOD, **_WRITTEN, "rules": _NAMES},
}


def parse(text: bytes) -> tuple[str, dict[str, Any]] | None:
    """What is asked, and its parts. None if it names no protocol, as the page's do not."""
    if len(text) > remote.MOST_QUESTION_BYTES:
        raise UsageError(f"a question may have at most {remote.MOST_QUESTION_BYTES:,} bytes")
    try:
        parts = json.loads(text)
    except (ValueError, RecursionError):
        parts = None
    if not isinstance(parts, dict):
        raise UsageError("the question has to be a JSON object")
    if "protocol" not in parts:
        return None
    protocol, ask = parts.pop("protocol"), parts.pop("ask", None)
    if protocol != remote.PROTOCOL or not isinstance(ask, str) or ask not in ASKS:
        raise UsageError(f"{remote.OTHER_VERSION}, and does not know this question")
    for name, value in parts.items():
        if name not in ASKS[ask]:
            raise UsageError(f"{remote.OTHER_VERSION}, and does not take {excerpt(name)}")
        if not (kind := ASKS[ask][name]).takes(value):
            raise UsageError(f"for the history's service, {name!r} has to be {kind.in_words}")
    if parts.get("since", -1) >= parts.get("until", LATEST_TIME + 1):
        raise UsageError("the period has to end after it begins")
    return ask, parts
