"""Slurm's times and durations. Placeholders such as N/A, NONE and UNLIMITED are unknown."""

from __future__ import annotations

import inspect
from datetime import datetime, tzinfo

from jobmond.errors import excerpt
from jobmond.toolkit.cache import cached
from jobmond.toolkit.fields import duration_reader
from jobmond.toolkit.numbers import parse_int

ZONELESS = len("2026-01-01T00:00:00")

seconds = duration_reader(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d\d)")
uncached_seconds = inspect.unwrap(seconds)  # for durations that are new at every poll


def instant(text: str) -> int | None:
    """Epoch seconds, or an ISO time. One without an offset from UTC is read as this host's."""
    if len(text) < ZONELESS or text.isdecimal():
        return parse_int(text) or None
    try:
        moment = datetime.fromisoformat(text[:ZONELESS])
        if offset := text[ZONELESS:].strip():
            moment = moment.replace(tzinfo=_zone(offset))
        return int(moment.timestamp())
    except (ValueError, OverflowError):
        return None


@cached
def _zone(offset: str) -> tzinfo | None:
    """From `+0100`, `+01:00`, `Z` or `UTC`. A name such as IST is ambiguous: ValueError."""
    return datetime.strptime("Z" if offset in ("UTC", "GMT") else offset, "%z").tzinfo


def demand_instant(text: str) -> int | None:
    """As `instant`, but text that is neither a time nor a placeholder raises ValueError."""
    epoch = instant(text)
    if epoch is None and text.strip().lower() not in ("", "unknown", "none", "n/a", "0"):
        raise ValueError(f"{excerpt(text)} is no time such as 2026-01-31T08:00:00")
    return epoch


def cpu_seconds(text: str) -> float | None:
    """A duration that may have a fraction, as in 22:53.824."""
    whole, _, fraction = text.partition(".")
    whole_seconds: int | None = uncached_seconds(whole)
    if whole_seconds is None or not fraction.isdecimal():
        return whole_seconds
    return whole_seconds + float(f"0.{fraction}")
