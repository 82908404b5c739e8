"""Sizes, durations and times, as Torque and PBS print them."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from jobmond.toolkit.fields import duration_reader, month_number
from jobmond.toolkit.numbers import parse_int

_SIZE = re.compile(r"(\d{1,20})([kmgtpe]?)([bw]?)", re.A | re.I)
_FACTORS = {prefix: 1 << 10 * power for power, prefix in enumerate(["", *"kmgtpe"])}
_TIME = re.compile(r"\w{3} +(\w{3}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})", re.A)

seconds = duration_reader(r"(?:(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,9}):)?(\d{1,18})(?:\.\d*)?")


def parse_size(text: str | None, pbs_pro: bool = False) -> int | None:
    if not (match := text and _SIZE.fullmatch(text)):
        return None
    number, prefix, unit = match.groups()
    size = int(number) * _FACTORS[prefix.lower()]
    word_bytes = 8 if pbs_pro else 4
    return size * word_bytes if unit in ("w", "W") else size


def instant(text: str | None, in_utc: bool) -> int | None:
    """Epoch seconds, or `Fri Dec 25 11:07:48 2026`, which names no zone."""
    match = _TIME.fullmatch(text or "")
    if not match or not (month := month_number(match[1])):
        return parse_int(text) or None
    day, hour, minute, second, year = map(int, match.groups()[1:])
    try:
        zone = timezone.utc if in_utc else None
        return int(datetime(year, month, day, hour, minute, second, tzinfo=zone).timestamp())
    except (ValueError, OverflowError):
        return None


def signed(text: str | None) -> int | None:
    number = parse_int((text or "").removeprefix("-"))
    return -number if number and text and text[0] == "-" else number
