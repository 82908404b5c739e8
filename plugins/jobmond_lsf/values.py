"""Sizes, durations and times, as LSF prints them."""

from __future__ import annotations

import re
from datetime import datetime

from jobmond.toolkit.fields import month_number

_SIZE = re.compile(r"(\d{1,20}(?:\.\d*)?) ?(?:([kmgtp])(?:b|bytes)?|(bytes))?", re.A | re.I)
_CLOCK = re.compile(r"(\d{1,9}):(\d\d):(\d\d)", re.A)
# A limit may name the host whose speed it is measured in.
_PLAIN = re.compile(r"(\d{1,12}(?:\.\d*)?)(?: second\(s\)|/\S+)?", re.A)
# A letter after a time says where a forecast comes from.
_TIME = re.compile(r"(\w{3}) +(\d\d?) (\d\d):(\d\d)(?::(\d\d))?(?: (\d{4}))?(?: [A-Z])?", re.A)
LEAP_YEARS_APART = 8


def size(text: str | None, unit: str | None = None) -> int | None:
    """In bytes. `unit` is that of a bare number, which is unknown without one."""
    match = _SIZE.fullmatch(text or "")
    prefix = match and (" " if match[3] else match[2] or unit)
    if not (match and prefix):
        return None
    return round(float(match[1]) * (1 << 10 * " kmgtp".index(prefix[0].lower())))


def seconds(text: str | None, unit_seconds: int = 1) -> float | None:
    """`79 second(s)`, `00:01:19`, or a bare number of the given unit."""
    if clock := _CLOCK.fullmatch(text or ""):
        return (int(clock[1]) * 60 + int(clock[2])) * 60 + int(clock[3])
    plain = _PLAIN.fullmatch(text or "")
    return float(plain[1]) * unit_seconds if plain else None


def instant(text: str | None, latest: int) -> int | None:
    """A local time. One without a year gets the last that puts it no later than `latest`."""
    match = _TIME.fullmatch(text or "")
    if not match or not (month := month_number(match[1])):
        return None
    day, hour, minute, second, year = (int(part or 0) for part in match.groups()[1:])
    last_year = datetime.fromtimestamp(latest).year
    for candidate in [year] if year else range(last_year, last_year - LEAP_YEARS_APART - 1, -1):
        try:
            time = int(datetime(candidate, month, day, hour, minute, second).timestamp())
        except (ValueError, OverflowError):
            continue
        if year or time <= latest:
            return time
    return None
