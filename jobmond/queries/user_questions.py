"""The questions that any account may put to the history's service, and their bounds.

A part that is not declared here is refused. Before you declare one, ask whether the answer could
then depend on a hidden value; if so, it has to go through `Asker.owners_for`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Callable

from jobmond.analysis import likeness
from jobmond.errors import UsageError, excerpt
from jobmond.history.store import LATEST_TIME
from jobmond.queries import remote

MOST_CHARACTERS = 2000
MOST_NAMES = 500  # the oldest SQLite takes 999 values in a statement
MOST_HOSTS = 20_000
# Where owners are hidden, a report by anything else covers only the asker's own runs.
PUBLIC_GROUPINGS = frozenset(("queue", "qos", "size", "day", "week", "month"))

Check = Callable[[Any], bool]


def _is_text(value: Any) -> bool:
    """JSON can spell half of a character, which SQLite does not take."""
    is_short = isinstance(value, str) and len(value) <= MOST_CHARACTERS
    return is_short and value.encode(errors="replace").decode() == value


def _is_number(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 62


def _is_time(value: Any) -> bool:
    return type(value) is int and 0 <= value <= LATEST_TIME


def _is_switch(value: Any) -> bool:
    return isinstance(value, bool)


def _is_width(value: Any) -> bool:
    return type(value) is int and 1 <= value <= 100_000


def _is_format(value: Any) -> bool:
    return value in ("table", "text", "json", "csv", "html")


def _list_of(check: Check, most: int) -> Check:
    return lambda value: isinstance(value, list) and len(value) <= most and all(map(check, value))


_are_names = _list_of(_is_text, MOST_NAMES)
_PERIOD = {"since": _is_time, "until": _is_time, "backends": _are_names}
_LAYOUT = {"format": _is_format, "width": _is_width}
FILTERS: dict[str, Check] = {
    **dict.fromkeys(("users", "accounts", "queues", "states", "verdicts"), _are_names),
    "hosts": _list_of(_is_text, MOST_HOSTS),
    "only_wasteful": _is_switch,
}
ASKS: dict[str, Mapping[str, Check]] = {
    "about": {},
    "jobs": {**_PERIOD, **FILTERS, "ids": _are_names},
    "runs": {"id": _is_text, "backends": _are_names},
    "like_runs": {
        **dict.fromkeys(likeness.FIELDS, _is_number),
        **dict.fromkeys(("backend", "id", "name", "owner", "queue"), _is_text),
        "end_time": _is_time,
    },
    "report": {**_PERIOD, **_LAYOUT, **FILTERS, "by": _is_text, "one_page": _is_switch},
    "outages": {
        **_PERIOD,
        **_LAYOUT,
        "hosts": FILTERS["hosts"],
        "states": _are_names,
        "all": _is_switch,
    },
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
        if not ASKS[ask][name](value):
            limits = f"up to {MOST_NAMES} names, of {MOST_CHARACTERS:,} characters"
            raise UsageError(f"the history's service does not take these {name!r} ({limits})")
    return ask, parts
