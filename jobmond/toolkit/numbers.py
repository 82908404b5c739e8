"""Arithmetic in which None means unknown, and unknown never becomes 0."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

__all__ = ["believable_cpu", "column_sums", "known_sum", "parse_int", "percent", "product_or_none"]

Number = TypeVar("Number", int, float)

MAX_DIGITS = 20  # a 64-bit number
MOST_OVERUSE = 4  # times a job's cores; more than 1, since threads may spill onto others


def parse_int(text: str | None) -> int | None:
    """A whole number from 0 up, or None for a placeholder.

    >>> parse_int("48"), parse_int("N/A")
    (48, None)
    """
    if text and text.isdecimal() and len(text) <= MAX_DIGITS:
        return int(text)
    return None


def product_or_none(*factors: int | None) -> int | None:
    """A product, which is unknown if any factor is.

    >>> product_or_none(2, 16), product_or_none(2, None)
    (32, None)
    """
    product = 1
    for factor in factors:
        if factor is None:
            return None
        product *= factor
    return product


def known_sum(values: Iterable[Number | None]) -> Number | int | None:
    """The sum of the values that are known. It is unknown if none is, but 0 if there are none.

    >>> known_sum([4, None]), known_sum([None]), known_sum([])
    (4, None, 0)
    """
    listed = list(values)
    known = [value for value in listed if value is not None]
    return sum(known) if known or not listed else None


def percent(part: float | None, whole: float | None) -> float | None:
    """A share, to one decimal. A share of nothing is unknown.

    >>> percent(1, 3), percent(1, 0)
    (33.3, None)
    """
    return None if part is None or not whole else round(100 * part / whole, 1)


def believable_cpu(
    cpu_seconds: Number | None, seconds: int | None, cores: int | None
) -> Number | None:
    """An ended job's CPU time, unless it is far more than its cores can give, as counters that
    have gone wrong make it.

    >>> believable_cpu(7000, 3600, 1), believable_cpu(160_000, 3600, 1)
    (7000, None)
    """
    if cpu_seconds is None or seconds is None or not cores:
        return cpu_seconds
    return cpu_seconds if cpu_seconds <= MOST_OVERUSE * cores * max(seconds, 60) else None


def column_sums(rows: Iterable[Sequence[Number | None]]) -> list[Number | None]:
    """The sum of each column, which is unknown if any of its values is.

    >>> column_sums([(1, 4), (2, None)])
    [3, None]
    """
    return [None if None in column else sum(column) for column in zip(*rows)]
