"""The figures of a period: by group, by day, and for the cluster's capacity."""

from __future__ import annotations

import bisect
import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jobmond.history import days, lookup, spans
from jobmond.toolkit.numbers import known_sum, percent

COLUMN_OF = {"user": "owner", "account": "account", "queue": "queue"}
_SUMS = (
    "core_seconds", "gpu_seconds", "measured_core_seconds", "idle_core_seconds",
    "measured_gpu_seconds", "idle_gpu_seconds", "gpu_joules",
)  # fmt: skip
_COUNTS = ("never_started", "unsized", *days.OUTCOMES)
_WIDTH = 1 + len(_SUMS) + len(_COUNTS)  # of a group's sums, which begin with its number of runs


class Line(NamedTuple):
    """One group's figures, or everyone's. Hours are the part that lies inside the period."""

    name: str | None
    jobs: int  # that ran at some time in the period
    runs: int  # more than that if jobs were requeued
    core_hours: float | None
    gpu_hours: float | None
    idle_core_hours: float | None  # of those that were measured
    measured_core_hours: float
    measured_percent: float | None
    wait_median_seconds: int | None  # of the runs that started in the period
    wait_p90_seconds: int | None
    outcomes: Mapping[str, int]  # of the runs that ended in the period
    never_started: int
    unsized: int  # runs that ended in the period, and whose cores are unknown
    idle_gpu_hours: float | None  # of those that were measured
    measured_gpu_hours: float
    gpu_energy_kwh: float | None  # an estimate, for the measured hours

    @property
    def idle_percent(self) -> float | None:
        return percent(self.idle_core_hours, self.measured_core_hours)

    @property
    def idle_gpu_percent(self) -> float | None:
        return percent(self.idle_gpu_hours, self.measured_gpu_hours)


class Cluster(NamedTuple):
    """From the nodes' figures at each poll, so only for the time that jobmond watched."""

    watched_hours: float
    unknown_hours: float  # that were not watched, and are not in any accounting either
    capacity_core_hours: float | None
    down_core_hours: float | None
    utilisation_percent: float | None
    down_percent: float | None
    gpu_utilisation_percent: float | None


class Day(NamedTuple):
    since: int
    until: int
    core_hours: float
    measured_core_hours: float
    idle_core_hours: float
    cluster: Cluster


class Period:
    """Reads the history's sums for one period. Without `backends`, those of all."""

    def __init__(
        self, history: sqlite3.Connection, since: int, until: int, backends: Sequence[str] = ()
    ) -> None:
        self.since, self.until = since, until
        self._history = history
        names = {f"backend{number}": name for number, name in enumerate(backends)}
        self._values = {"since": since, "until": until, **names}
        self._chosen = f"backend IN ({', '.join(f':{key}' for key in names)})" if names else "1"
        self._gather()
        self._sums = f"""(
            SELECT * FROM day_sums WHERE since IN (SELECT since FROM temp.summed) AND {self._chosen}
            UNION ALL SELECT * FROM temp.further_sums WHERE {self._chosen}
        )"""

    def _gather(self) -> None:
        """Sums what has no stored sums: parts of days, days that have changed, and open runs."""
        execute, summed = self._history.execute, days.summed(self._history)
        execute("CREATE TEMP TABLE summed (since INTEGER PRIMARY KEY)")
        execute("CREATE TEMP TABLE further_sums AS SELECT * FROM day_sums WHERE 0")
        execute(f"CREATE TEMP TABLE going_on AS {lookup.open_runs(self._history)}")
        going_on = f"SELECT * FROM temp.going_on WHERE {lookup.IN_PERIOD}"
        parts = []
        for day in days.slices_with_runs(self._history, self.since, self.until):
            if day in summed:
                execute("INSERT INTO temp.summed VALUES (?)", [day[0]])
            else:
                parts.append((lookup.ENDED_RUNS, day))
        [(first, last)] = execute("SELECT min(start_time), max(end_time) FROM temp.going_on")
        if first is not None:
            open_days = days.slices_touching(self.since, self.until, first, last)
            parts += [(going_on, day) for day in open_days]
        for runs, (since, until) in parts:
            sums = days.SUMS_OF.format(runs=runs)
            execute(f"INSERT INTO temp.further_sums {sums}", {"since": since, "until": until})

    def by(self, grouping: str) -> tuple[list[Line], Line]:
        """A line for each group, the largest first; and their total."""
        column = COLUMN_OF[grouping]
        reruns = Counter(
            name
            for (name,) in self._history.execute(
                f"SELECT {column} FROM runs INDEXED BY reruns"
                f" WHERE previous_end >= :since AND start_time < :until AND {self._chosen}",
                self._values,
            )
        )
        lines, all_waits = [], []
        all_sums: list[list[float | None]] = [[None] * _WIDTH]  # without groups, all is unknown
        for name, listed, *sums in self._history.execute(
            f"SELECT {column}, group_concat(waits), sum(started + carried_in * (since = :since)),"
            f" {', '.join(f'sum({column_name})' for column_name in (*_SUMS, *_COUNTS))}"
            f" FROM {self._sums} GROUP BY 1",
            self._values,
        ):
            waits = sorted(json.loads(f"[{listed or ''}]"))
            line = _line(name, sums, reruns[name], [waits])
            if line.runs or line.never_started:
                lines.append(line)
            all_sums.append(sums)
            all_waits.append(waits)
        totals = [known_sum(figures) for figures in zip(*all_sums)]
        lines.sort(key=lambda line: (-(line.core_hours or 0), line.name or ""))
        return lines, _line("total", totals, sum(reruns.values()), all_waits)

    def by_day(self) -> list[Day]:
        sums = {
            since: [(seconds or 0) / 3600 for seconds in figures]
            for since, *figures in self._history.execute(
                "SELECT since, sum(core_seconds), sum(measured_core_seconds),"
                f" sum(idle_core_seconds) FROM {self._sums} GROUP BY 1",
                self._values,
            )
        }
        known = spans.joined(
            self._history.execute(
                "SELECT since, until FROM watched WHERE until > :since"
                " UNION ALL SELECT since, until FROM accounted",
                self._values,
            )
        )
        found = []
        for day in days.slices(self.since, self.until):
            since, until = day
            held, measured, idle = sums.get(since, (0, 0, 0))
            if spans.outside(day, known) == [day]:  # there may be decades of these
                cluster = Cluster(0.0, _hours(until - since), None, None, None, None, None)
            else:
                cluster = self.cluster(since, until)
            found.append(Day(since, until, held, measured, idle, cluster))
        return found

    def cluster(self, since: int, until: int) -> Cluster:
        """For any part of the period."""
        values = {**self._values, "since": since, "until": until}
        inside = "max(since, :since), min(until, :until)"
        overlaps = f"until > :since AND since < :until AND until > since AND {self._chosen}"
        watched: dict[str, list[tuple[float, float]]] = {}
        sums = [0.0] * 5
        for backend, begin, end, length, *figures in self._history.execute(
            f"SELECT backend, {inside}, until - since, core_seconds, used_core_seconds,"
            f" down_core_seconds, gpu_seconds, used_gpu_seconds FROM watched WHERE {overlaps}"
            " AND until < :until + 7 * 86400",  # none is longer; this lets SQLite use the index
            values,
        ):
            watched.setdefault(backend, []).append((begin, end))
            sums = [total + figure * (end - begin) / length for total, figure in zip(sums, figures)]
        known = {backend: list(times) for backend, times in watched.items()}
        for backend, begin, end in self._history.execute(
            f"SELECT backend, {inside} FROM accounted WHERE {overlaps}", values
        ):
            known.setdefault(backend, []).append((begin, end))
        query = f"SELECT {inside} FROM losses WHERE {overlaps}"
        doubted = self._history.execute(query, values).fetchall()
        seconds_known = [_length(spans.without(times, doubted)) for times in known.values()]
        cores, used, down, gpus, gpus_used = sums
        return Cluster(
            _hours(min(map(_length, watched.values()), default=0)),
            _hours(until - since - min(seconds_known, default=0)),
            _hours(cores) if cores else None,
            _hours(down) if cores else None,
            percent(used, cores),
            percent(down, cores),
            percent(gpus_used, gpus),
        )


def _line(
    name: str | None, sums: Sequence[float | None], reruns: int, waits: Sequence[Sequence[int]]
) -> Line:
    runs, cores, gpus, measured, idle, measured_gpus, idle_gpus, joules, *counts = sums
    never_started, unsized, *outcomes = (int(count or 0) for count in counts)
    # Of no runs at all, the hours are 0. Of runs that do not tell their size, they are unknown.
    core_hours, gpu_hours = (
        None if runs and seconds is None else _hours(seconds) for seconds in (cores, gpus)
    )
    return Line(
        name,
        int(runs or 0) - reruns,
        int(runs or 0),
        core_hours,
        gpu_hours,
        _hours(idle) if measured else None,
        _hours(measured),
        percent(measured or 0, cores),
        _percentile(waits, 50),
        _percentile(waits, 90),
        dict(zip(days.OUTCOMES, outcomes)),
        never_started,
        unsized,
        _hours(idle_gpus) if measured_gpus else None,
        _hours(measured_gpus),
        None if joules is None else round(joules / 3.6e6, 6),
    )


def _hours(seconds: float | None) -> float:
    return round((seconds or 0) / 3600, 6)


def _percentile(lists: Sequence[Sequence[int]], share: int) -> int | None:
    """The least value that this share of the values is within. Each list is sorted."""
    rank = math.ceil(sum(map(len, lists)) * share / 100)
    if not rank:
        return None
    low, high = 0, max(values[-1] for values in lists if values)
    while low < high:  # which is quicker than merging the lists
        middle = (low + high) // 2
        if sum(bisect.bisect_right(values, middle) for values in lists) >= rank:
            high = middle
        else:
            low = middle + 1
    return low


def _length(times: Iterable[spans.Span]) -> float:
    """The seconds that they cover, counting overlaps once."""
    return sum(end - begin for begin, end in spans.joined(times))
