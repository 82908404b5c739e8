"""Slurm's times and durations. Placeholders such as N/A, NONE and UNLIMITED are unknown."""

from __future__ import annotations

import inspect
from datetime import datetime

from jobmond.toolkit.fields import duration_reader
from jobmond.toolkit.numbers import parse_int

seconds = duration_reader(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d\d)")
uncached_seconds = inspect.unwrap(seconds)  # for durations that are new at every poll


def instant(text: str) -> int | None:
    """Epoch seconds, or a time without a zone, which is read as this host's."""
    if len(text) == len("2026-01-01T00:00:00") and not text.isdecimal():
        try:
            return int(datetime.fromisoformat(text).timestamp())
        except (ValueError, OverflowError):
            return None
    return parse_int(text) or None
