"""From a group's sums to its line in a report."""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jobmond.history import sums
from jobmond.model import BLAMELESS
from jobmond.toolkit.numbers import known_sum, percent

# The outcomes that a report calls failed. The first is that of a run that ended with an error.
FAILURES = ("failed", "timeout", "out_of_memory", *BLAMELESS)
_Sums = collections.namedtuple("_Sums", sums.FIGURES)  # type: ignore[misc]
FEW_WAITS, SAMPLED = 5000, 31  # from so many waits, one in so many guides the search
_OUTCOMES = slice(sums.FIGURES.index(sums.OUTCOMES[0]), sums.FIGURES.index(sums.OUTCOMES[-1]) + 1)


class Rates(NamedTuple):
    """The billing units for an hour of each. If all are 0, the scheduler's own units count."""

    core: float = 0
    gpu: float = 0
    memory_gib: float = 0


class Line(NamedTuple):
    """One group's figures, or everyone's. Hours are the part that lies inside the period."""

    name: str | None  # with two groupings, both keys, as "bio/kim"
    jobs: int  # that ran at some time in the period
    runs: int  # more than that if jobs were requeued
    core_hours: float | None
    gpu_hours: float | None
    idle_core_hours: float | None  # of those that were measured
    measured_core_hours: float
    measured_percent: float | None
    wait_median_seconds: int | None  # of the runs that started in the period
    wait_p90_seconds: int | None
    outcomes: Mapping[str, int]  # of the runs that ended in the period; each has one
    never_started: int
    unsized: int  # runs that ended in the period, and whose cores are unknown
    idle_gpu_hours: float | None  # of those that were measured
    measured_gpu_hours: float
    gpu_energy_kwh: float | None  # an estimate, for the measured hours
    keys: Mapping[str, str | None]  # by grouping; the total has none
    billing_hours: float | None
    billed_percent: float | None  # of the core-hours, those whose billing is wholly known
    memory_gib_hours: float | None
    measured_memory_gib_hours: float  # of the runs whose peak is known
    used_memory_gib_hours: float | None  # of those; as if each were at its peak throughout
    queue_wait_median_seconds: int | None  # since it could have started; an array counts once
    queue_wait_p90_seconds: int | None
    without_eligible_time: int  # runs whose wait in the queue has to count from their submission
    failed_runs: int  # with any outcome among FAILURES
    node_failure_core_hours: float | None  # of the runs that ended so
    preempted_core_hours: float | None

    @property
    def idle_percent(self) -> float | None:
        return percent(self.idle_core_hours, self.measured_core_hours)

    @property
    def idle_gpu_percent(self) -> float | None:
        return percent(self.idle_gpu_hours, self.measured_gpu_hours)

    @property
    def used_memory_percent(self) -> float | None:
        return percent(self.used_memory_gib_hours, self.measured_memory_gib_hours)


def name_of(keys: Mapping[str, str | None]) -> str | None:
    if len(keys) == 1:
        return next(iter(keys.values()))
    return "/".join(key or "-" for key in keys.values()) or "total"


def size_name(least_cores: int) -> str:
    """
    >>> [size_name(least) for least in (1, 5, 1025)]
    ['1', '5-16', '1025+']
    """
    most = next((size - 1 for size in sums.SIZES if size > least_cores), None)
    return f"{least_cores}{'+' if not most else f'-{most}' if most > least_cores else ''}"


def line(
    keys: Mapping[str, str | None], figures: Sequence[Any], since: int, rates: Rates, uncounted: int
) -> Line:
    """Of sums that begin at `since`. They lack the earlier runs of `uncounted` requeued jobs."""
    row: Any = _Sums._make(figures)
    runs = (row.started or 0) + (row.carried_in or 0)
    reruns = sum(end >= since for end in sums.parsed(row.previous_ends)) if row.previous_ends else 0
    outcomes = {name: count or 0 for name, count in zip(sums.OUTCOMES, figures[_OUTCOMES])}
    billing, unbilled = _billing(row, rates)
    wait, queue_wait = _waits(row)
    cores = row.core_seconds

    def held(seconds: float | None) -> float | None:
        """Of no runs at all, the hours are 0. Of runs that do not tell, they are unknown."""
        return None if runs and seconds is None else hours(seconds)

    return Line(
        name_of(keys),
        runs - reruns + uncounted,
        runs,
        held(cores),
        held(row.gpu_seconds),
        hours(row.idle_core_seconds) if row.measured_core_seconds else None,
        hours(row.measured_core_seconds),
        percent(row.measured_core_seconds or 0, cores),
        *wait,
        outcomes,
        row.never_started or 0,
        row.unsized or 0,
        hours(row.idle_gpu_seconds) if row.measured_gpu_seconds else None,
        hours(row.measured_gpu_seconds),
        None if row.gpu_joules is None else round(row.gpu_joules / 3.6e6, 6),
        keys,
        held(billing),
        _billed_percent(cores, unbilled),
        held(row.gib_seconds),
        hours(row.measured_gib_seconds),
        hours(row.used_gib_seconds) if row.measured_gib_seconds else None,
        *queue_wait,
        row.without_eligible_time or 0,
        sum(map(outcomes.__getitem__, FAILURES)),
        _lost(row.node_failure_core_seconds, row.node_failure),
        _lost(row.preempted_core_seconds, row.preempted),
    )


def hours(seconds: float | None) -> float:
    return round(seconds / 3600, 6) if seconds else 0.0


def _lost(core_seconds: float | None, runs: int | None) -> float | None:
    return None if runs and core_seconds is None else hours(core_seconds)


def _billing(row: Any, rates: Rates) -> tuple[float | None, float]:
    """The billing units' seconds, and the core-seconds for which those are not wholly known."""
    if not any(rates):
        return row.billing_seconds, row.core_seconds_without_billing or 0
    amounts = row.core_seconds, row.gpu_seconds, row.gib_seconds
    lacks = 0, row.core_seconds_without_gpus, row.core_seconds_without_memory
    return (
        known_sum([amount and rate * amount for rate, amount in zip(rates, amounts) if rate]),
        max(lack or 0 for rate, lack in zip(rates, lacks) if rate),
    )


def _billed_percent(core_seconds: float | None, unbilled: float) -> float | None:
    """Never rounded up to 100, since a site may charge by it."""
    share = percent((core_seconds or 0) - unbilled, core_seconds)
    return 99.9 if unbilled and share == 100 else share


_Percentiles = tuple["int | None", "int | None"]


def _waits(row: Any) -> tuple[_Percentiles, _Percentiles]:
    """Since submission, and in the queue."""
    both = sums.parsed(row.both_waits)
    if not row.waits:
        return (_percentiles(both),) * 2
    of_arrays = [wait for *_, wait in sums.parsed(row.array_waits)]
    waits, queue_waits = sums.parsed(row.waits), sums.parsed(row.queue_waits) + of_arrays
    return _percentiles(both + waits), _percentiles(both + queue_waits)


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
