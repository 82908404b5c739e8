"""Slurm's times and durations. Placeholders such as N/A, NONE and UNLIMITED are unknown."""

from __future__ import annotations

import inspect
from datetime import datetime

from jobmond.errors import excerpt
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
