"""Arithmetic on stretches of time. Each is its first moment, and the first one after it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Sequence

Span = tuple[float, float]


def joined(spans: Iterable[Span], longest_gap: float = 0) -> list[Span]:
    """In order, with those that overlap or lie that close made one."""
    found: list[Span] = []
    for since, until in sorted(spans):
        if found and since <= found[-1][1] + longest_gap:
            found[-1] = found[-1][0], max(found[-1][1], until)
        elif since < until:
            found.append((since, until))
    return found


def outside(span: Span, others: Sequence[Span]) -> list[Span]:
    """The parts of the span that the others leave. They have to be `joined`."""
    since, until = span
    parts = []
    for place in range(max(bisect.bisect(others, (since, math.inf)) - 1, 0), len(others)):
        begin, end = others[place]
        if begin >= until:
            break
        parts.append((since, begin))
        since = max(since, end)
    return [(begin, end) for begin, end in (*parts, (since, until)) if begin < end]


def without(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    taken = joined(others)
    return [part for span in joined(spans) for part in outside(span, taken)]


def length_within(spans: Iterable[Span], period: Span) -> float:
    return sum(max(min(until, period[1]) - max(since, period[0]), 0) for since, until in spans)
