"""The median and the 90th percentile of the waits that sums list."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

FEW_WAITS, SAMPLED = 5000, 31  # from so many waits, one in so many guides the search

_Percentiles = tuple["int | None", "int | None"]


def of_group(
    both: list[int], waits: list[int], queue_waits: list[int], tasks: list[Any]
) -> tuple[int | None, ...]:
    """Those since submission, and then those in the queue. The arguments are of sums.LISTS."""
    if not waits:
        return _percentiles(both) * 2
    of_arrays = [wait for *_, wait in tasks]
    return _percentiles(both + waits) + _percentiles(both + queue_waits + of_arrays)


def _percentiles(waits: Sequence[int]) -> _Percentiles:
    """The least values that half of them, and nine in ten, are within."""
    if not waits:
        return None, None
    median, high = math.ceil(len(waits) / 2) - 1, math.ceil(len(waits) * 9 / 10) - 1
    if len(waits) < FEW_WAITS:
        in_order = sorted(waits)
        return in_order[median], in_order[high]
    sample = sorted(waits[::SAMPLED])
    return _as_if_sorted(waits, median, sample), _as_if_sorted(waits, high, sample)


def _as_if_sorted(values: Sequence[int], place: int, sample: Sequence[int]) -> int:
    """Sorts only the values that the sample puts near that place, or all if it has misled."""
    middle, reach = place // SAMPLED, 2 * math.isqrt(len(sample))
    low, high = sample[max(middle - reach, 0)], sample[min(middle + reach, len(sample) - 1)]
    from_low = [value for value in values if value >= low]
    near = sorted([value for value in from_low if value <= high])
    place_in_near = place - (len(values) - len(from_low))
    return near[place_in_near] if 0 <= place_in_near < len(near) else sorted(values)[place]
