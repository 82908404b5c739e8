"""From groups' sums to their lines in a report."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jobmond.history import days, sums, waits
from jobmond.model import BLAMELESS
from jobmond.toolkit.numbers import known_sum, percent

# The outcomes that a report calls failed. The first is that of a run that ended with an error.
FAILURES = ("failed", "timeout", "out_of_memory", *BLAMELESS)
_Sums = collections.namedtuple("_Sums", sums.FIGURES)  # type: ignore[misc]
Column = Sequence[Any]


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
    return "/".join([key or "-" for key in keys.values()]) or "total"


def size_name(least_cores: int) -> str:
    """
    >>> [size_name(least) for least in (1, 5, 1025)]
    ['1', '5-16', '1025+']
    """
    most = next((size - 1 for size in sums.SIZES if size > least_cores), None)
    return f"{least_cores}{'+' if not most else f'-{most}' if most > least_cores else ''}"


def of_groups(
    keys: Sequence[Mapping[str, str | None]],
    figures: Sequence[Column],
    since: int,
    rates: Rates,
    uncounted: Sequence[int],
) -> Iterator[Line]:
    """Of sums that begin at `since`. They lack the earlier runs of `uncounted` requeued jobs.

    It goes column by column, which is twice as quick. Each column has a value for each group.
    """
    column: Any = _Sums._make(figures)
    runs = list(map(operator.add, _counts(column.started), _counts(column.carried_in)))
    ends = sums.each_parsed(column.previous_ends)
    reruns = [sum(end >= since for end in listed) if listed else 0 for listed in ends]
    outcomes = {name: _counts(getattr(column, name)) for name in sums.OUTCOMES}
    billing, unbilled = _billing(column, rates)
    lists = column.both_waits, column.waits, column.queue_waits, column.array_waits
    wait, wait_p90, queue_wait, queue_wait_p90 = zip(
        *map(waits.of_group, *map(sums.each_parsed, lists))
    )
    columns = (
        map(name_of, keys),
        map(operator.add, map(operator.sub, runs, reruns), uncounted),
        runs,
        _held(column.core_seconds, runs),
        _held(column.gpu_seconds, runs),
        _if_measured(column.idle_core_seconds, column.measured_core_seconds),
        _hours(column.measured_core_seconds),
        map(percent, _counts(column.measured_core_seconds), column.core_seconds),
        wait,
        wait_p90,
        (dict(zip(outcomes, counts)) for counts in zip(*outcomes.values())),
        _counts(column.never_started),
        _counts(column.unsized),
        _if_measured(column.idle_gpu_seconds, column.measured_gpu_seconds),
        _hours(column.measured_gpu_seconds),
        [None if joules is None else round(joules / 3.6e6, 6) for joules in column.gpu_joules],
        keys,
        _held(billing, runs),
        map(_billed_percent, column.core_seconds, _counts(unbilled)),
        _held(column.gib_seconds, runs),
        _hours(column.measured_gib_seconds),
        _if_measured(column.used_gib_seconds, column.measured_gib_seconds),
        queue_wait,
        queue_wait_p90,
        _counts(column.without_eligible_time),
        map(sum, zip(*(outcomes[name] for name in FAILURES))),
        _held(column.node_failure_core_seconds, column.node_failure),
        _held(column.preempted_core_seconds, column.preempted),
    )
    return map(Line._make, zip(*columns))


def in_order(found: list[Line], groupings: Sequence[str]) -> list[Line]:
    """By the first grouping, and within each of its groups by the second."""
    sizes = {size_name(least): least for least in sums.SIZES}
    of_first: dict[str | None, float] = {}
    for line in found:
        key = line.keys[groupings[0]]
        of_first[key] = of_first.get(key, 0) + (line.core_hours or 0)

    def place(by: str, key: str | None, core_hours: float | None) -> tuple[float, str]:
        if by == "size":
            return sizes.get(key or "", float("inf")), ""
        return 0 if by in days.UNITS else -(core_hours or 0), key or ""

    first, last = groupings[0], groupings[-1]
    places = {key: place(first, key, core_hours) for key, core_hours in of_first.items()}
    return sorted(
        found,
        key=lambda line: (places[line.keys[first]], place(last, line.keys[last], line.core_hours)),
    )


def hours(seconds: float | None) -> float:
    return _hours([seconds])[0]


def _hours(column: Column) -> list[float]:
    """To six decimals. `round` would take five times as long."""
    return [(seconds / 0.0036 + 0.5) // 1 / 1e6 if seconds else 0.0 for seconds in column]


def _counts(column: Column) -> list[Any]:
    return [count or 0 for count in column]


def _held(seconds: Column, runs: Column) -> list[float | None]:
    """Of no runs at all, the hours are 0. Of runs that do not tell, they are unknown."""
    groups = zip(_hours(seconds), seconds, runs)
    return [None if known is None and count else held for held, known, count in groups]


def _if_measured(seconds: Column, measured: Column) -> list[float | None]:
    return [part if whole else None for part, whole in zip(_hours(seconds), measured)]


def _billing(column: Any, rates: Rates) -> tuple[Column, Column]:
    """The billing units' seconds, and the core-seconds for which those are not wholly known."""
    if not any(rates):
        return column.billing_seconds, column.core_seconds_without_billing
    amounts = zip(column.core_seconds, column.gpu_seconds, column.gib_seconds)
    lacks = zip(column.core_seconds_without_gpus, column.core_seconds_without_memory)

    def billed(held: Sequence[float | None]) -> float | None:
        return known_sum([amount and rate * amount for rate, amount in zip(rates, held) if rate])

    return list(map(billed, amounts)), [
        max((rates.gpu and gpus) or 0, (rates.memory_gib and memory) or 0) for gpus, memory in lacks
    ]


def _billed_percent(core_seconds: float | None, unbilled: float) -> float | None:
    """Never rounded up to 100, since a site may charge by it."""
    if not unbilled:
        return 100.0 if core_seconds else None
    share = percent((core_seconds or 0) - unbilled, core_seconds)
    return 99.9 if share == 100 else share
