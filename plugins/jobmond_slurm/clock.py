"""Slurm's times and durations. Placeholders such as N/A, NONE and UNLIMITED are unknown."""

from __future__ import annotations

import functools
import re
from datetime import datetime

from jobmond.toolkit.numbers import parse_int

_DURATION = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d\d)", re.A)


def instant(text: str) -> int | None:
    """Epoch seconds, or a time without a zone, which is read as this host's."""
    if len(text) == len("2026-01-01T00:00:00") and not text.isdecimal():
        try:
            return int(datetime.fromisoformat(text).timestamp())
        except (ValueError, OverflowError):
            return None
    return parse_int(text) or None


@functools.lru_cache(1024)
def seconds(text: str) -> int | None:
    match = _DURATION.fullmatch(text)
    if not match:
        return None
    days, hours, minutes, rest = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest
