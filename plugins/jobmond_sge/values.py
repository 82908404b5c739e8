"""Amounts, durations and times, as Grid Engine and its descendants print them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Callable

from jobmond.errors import excerpt
from jobmond.toolkit.cache import cached
from jobmond.toolkit.fields import duration_reader

_NUMBER = r"(\+?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][+-]?[01]?\d)?)"
# An RSMAP has its ids after the count, as in `2(0 1)`. qacct adds `B` to a size, and `s` to a time.
_AMOUNT = re.compile(rf"{_NUMBER}([kmgtKMGT]?)[Bs]?(?:\(.*\))?", re.A)
_TIME_READERS: Sequence[Callable[[str], datetime]] = (
    datetime.fromisoformat,
    lambda text: datetime.strptime(text, "%a %b %d %H:%M:%S %Y"),  # of qacct
    lambda text: datetime.strptime(text, "%m/%d/%Y %H:%M:%S"),  # of Univa's
)

seconds = duration_reader(r"(?:(?:(\d{1,9}):)?(\d{1,9}):(\d{1,9}):)?(\d{1,18})(?:\.\d*)?")


@cached
def amount(text: str) -> float:
    """`1G` is 1024 cubed, and `1g` is 1000 cubed. Raises ValueError."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        raise ValueError(f"{excerpt(text)} is no amount")
    base = 1024 if match[2].isupper() else 1000
    return float(match[1]) * float(base ** " kmgt".index(match[2].lower() or " "))


def count(text: str | None) -> int | None:
    """A rounded amount, or None for `-` and the like."""
    return round(amount(text)) if text and _AMOUNT.fullmatch(text) else None


def instant(text: str | None, in_utc: bool) -> int | None:
    """Times name no zone. Univa adds milliseconds, and Open Cluster Scheduler microseconds."""
    whole_seconds = (text or "").partition(".")[0]
    for read in _TIME_READERS if text else ():
        try:
            moment = read(whole_seconds).replace(tzinfo=timezone.utc if in_utc else None)
            return int(moment.timestamp()) or None
        except (ValueError, OverflowError):
            continue
    return None
