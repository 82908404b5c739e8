"""The figures of a period: by group, by day, and for the cluster's capacity."""

from __future__ import annotations

import functools
import itertools
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Callable, NamedTuple

from jobmond.errors import UsageError
from jobmond.history import (
    bundles,
    capacity,
    days,
    filters,
    lines,
    lookup,
    rows,
    spans,
    summed,
    sums,
)
from jobmond.history.capacity import Cluster
from jobmond.history.filters import Filters
from jobmond.history.lines import Line, Rates
from jobmond.history.old_months import OldMonth
from jobmond.model import Run

COLUMN_OF = {"user": "owner", "account": "account", "queue": "queue"}
KEY_OF = {**COLUMN_OF, "qos": "qos", "size": "size"}  # among those of the sums
GROUPINGS = (*KEY_OF, *days.UNITS)
MOST_LINES = 200_000
BATCH = 200  # groups that are worked out at once


class Day(NamedTuple):
    since: int
    until: int
    core_hours: float
    measured_core_hours: float
    idle_core_hours: float
    cluster: Cluster


class Use(NamedTuple):
    """In core-seconds."""

    measured: float
    idle: float
    users: int  # at least


class Period:
    """Reads the history's sums for one period. Without `backends`, those of all.

    It can be asked only for these `groupings`; `by_day` counts as one by day.
    A connection serves one Period at a time: a new one takes the place of the last.
    """

    def __init__(
        self,
        history: sqlite3.Connection,
        since: int,
        until: int,
        backends: Sequence[str] = (),
        only: Filters = Filters(),  # noqa: B008
        rates: Rates = Rates(),  # noqa: B008
        has_verdict: Callable[[Run], bool] | None = None,
        old: Sequence[OldMonth] = (),
        groupings: Collection[str] = GROUPINGS,
    ) -> None:
        self.since, self.until = since, until
        self._history, self._rates, self._keys = history, rates, only.keys
        self._of_backends = filters.of_backends(backends)
        self._chosen = f"{self._of_backends} AND {filters.condition(history, only, has_verdict)}"
        # Sums that are made for this period have only chosen runs, and need no second test.
        self._stored = summed.parts(history) if self._keys.issubset(sums.KEYS) else {}
        self._kept = [key for by, key in KEY_OF.items() if by in groupings]
        self._gather(needs_days="day" in groupings or "week" in groupings)
        if old:
            self._add_old(old)

    def _gather(self, needs_days: bool) -> None:
        """Sums what has no stored sums: parts of days, days that have changed, and open runs."""
        history = self._history
        for table, query in {
            "further_sums": "SELECT * FROM sums WHERE 0",
            "going_on": lookup.open_runs(history),
        }.items():
            history.execute(f"DROP TABLE IF EXISTS temp.{table}")
            history.execute(f"CREATE TEMP TABLE {table} AS {query}")
        history.execute("CREATE INDEX temp.further_sums_by_day ON further_sums (since)")
        with_runs = days.slices_with_runs(history, self.since, self.until)
        missing = [day for day in with_runs if day not in self._stored]
        self._sum(lookup.ENDED_RUNS, missing if needs_days else days.joined_by_month(missing))
        [(first, last)] = history.execute("SELECT min(start_time), max(end_time) FROM going_on")
        if first is not None:
            open_days = days.slices_touching(self.since, self.until, first, last)
            self._sum(f"SELECT * FROM temp.going_on WHERE {lookup.IN_PERIOD}", list(open_days))

    def _add_old(self, months: Sequence[OldMonth]) -> None:
        """Each stands as the first day of its month, and is told from that by having a part."""
        columns = ("part", "since", "backend", *bundles.KEYS, *sums.FIGURES)
        for month in months:
            since = max(days.month_named(month.name)[0], self.since)
            values = f"0, {since}{', ?' * (len(columns) - 2)}"
            insert = f"INSERT INTO temp.further_sums ({', '.join(columns)}) VALUES ({values})"
            self._history.executemany(insert, month.rows)
        unwanted = f"part = 0 AND NOT coalesce({self._chosen}, 0)"
        self._history.execute(f"DELETE FROM temp.further_sums WHERE {unwanted}")

    def _sum(self, runs: str, each_of: Sequence[tuple[int, int]]) -> None:
        query = sums.of_runs(self._history, runs, self._chosen, self._kept)
        self._history.executemany(
            f"INSERT INTO temp.further_sums ({sums.COLUMNS}) {query}",
            [{"since": since, "until": until} for since, until in each_of],
        )

    def _sums(self, since: int, until: int, keys: Sequence[str]) -> str:
        """The fewest rows that have those keys, for some whole days of the period."""
        needed, parts = self._keys.union(keys), []
        for _, *month in days.in_units("month", since, until):
            if whole := summed.smallest(self._stored.get((month[0], month[1]), ()), needed):
                parts.append(whole)
                continue
            of_days = (self._stored.get(day, ()) for day in days.slices(*month))
            parts += filter(None, (summed.smallest(of_day, needed) for of_day in of_days))
        columns = ", ".join(("since", *keys, *sums.FIGURES))
        further = f"temp.further_sums WHERE since >= {since} AND since < {until}"
        sources = [f"{summed.rows_of(parts)} AND {self._chosen}"] if parts else []
        if not parts or self._history.execute(f"SELECT 1 FROM {further}").fetchone():
            sources.append(further)
        return "(" + " UNION ALL ".join(f"SELECT {columns} FROM {rows}" for rows in sources) + ")"

    def total(self) -> Line:
        uncounted = self._without_earlier_run((), self.since, self.until)[()]
        columns = [[figure] for figure in self._whole_sums]
        return next(lines.of_groups([{}], columns, self.since, self._rates, [uncounted]))

    @functools.cached_property
    def _whole_sums(self) -> Sequence[Any]:
        query = (
            f"SELECT {sums.added_up(self._history)} FROM {self._sums(self.since, self.until, ())}"
        )
        row: Sequence[Any] = self._history.execute(query, {"since": self.since}).fetchone()
        return row

    @functools.cached_property
    def _added_up(self) -> str:
        """A figure that the whole period lacks is not worth adding up for each group."""
        lacking = {name for name, figure in zip(sums.FIGURES, self._whole_sums) if figure is None}
        return sums.added_up(self._history, lacking - {"carried_in"})

    def by(self, *groupings: str) -> list[Line]:
        """A line for each group. Times and sizes are in order; of the rest, the largest is first.

        At most one of the groupings is of time.
        """
        unit = next((by for by in groupings if by in days.UNITS), None)
        if unit:
            times = days.in_units(unit, self.since, self.until)
            stretches = [({unit: name}, since, until) for name, since, until in times]
        else:
            stretches = [({}, self.since, self.until)]
        if unit in ("day", "week") and (keys := [KEY_OF[by] for by in groupings if by != unit]):
            # Only these are likely to be too long, and counting is far quicker than making them.
            counts = (self._count_groups(keys, since, until) for _, since, until in stretches)
            for count in itertools.accumulate(counts):
                _demand_few(count)
        every_line = (
            line
            for time, since, until in stretches
            for line in self._lines(groupings, since, until, time)
            if line.runs or line.never_started
        )
        found = list(itertools.islice(every_line, MOST_LINES + 1))
        _demand_few(len(found))
        return lines.in_order(found, groupings)

    def _count_groups(self, keys: Sequence[str], since: int, until: int) -> int:
        groups = f"SELECT DISTINCT {', '.join(keys)} FROM {self._sums(since, until, keys)}"
        return int(self._history.execute(f"SELECT count(*) FROM ({groups})").fetchone()[0])

    def _lines(
        self, groupings: Sequence[str], since: int, until: int, time: dict[str, str]
    ) -> Iterator[Line]:
        others = [by for by in groupings if by not in time]
        keys, width = [KEY_OF[by] for by in others], len(others)
        selected = ", ".join((*keys, self._added_up))
        query = f"SELECT {selected} FROM {self._sums(since, until, keys)}"
        query += f" GROUP BY {', '.join(keys)}" if keys else ""
        uncounted = self._without_earlier_run(keys, since, until)
        found = self._history.execute(query, {"since": since})
        while batch := found.fetchmany(BATCH):
            columns = list(zip(*batch))
            names = {by: _names(by, column) for by, column in zip(others, columns)}
            names.update({unit: [name] * len(batch) for unit, name in time.items()})
            named = [dict(zip(groupings, row)) for row in zip(*map(names.__getitem__, groupings))]
            lacking = [uncounted.get(row[:width], 0) for row in batch]
            yield from lines.of_groups(named, columns[width:], since, self._rates, lacking)

    def _without_earlier_run(
        self, keys: Sequence[str], since: int, until: int
    ) -> Counter[tuple[Any, ...]]:
        """By group, the runs of requeued jobs of which the filters let no earlier run through."""
        if not self._keys:
            return Counter()
        each = f"SELECT backend, {rows.columns(self._history)} FROM runs INDEXED BY"
        selected = ", ".join(("0", *(sums.SIZE if key == "size" else key for key in keys)))
        earlier = (
            f"FROM ({each} runs_by_id) WHERE id = later.id AND backend = later.backend"
            f" AND start_time < later.start_time AND {lookup.LAST_SECOND} >= :since"
        )
        # An earlier run that is removed cannot be tested, and most likely has the same keys.
        query = (
            f"SELECT {selected} FROM ({each} reruns WHERE previous_end >= :since) AS later"
            f" WHERE start_time < :until AND {self._chosen}"
            f" AND NOT (SELECT max(coalesce({self._chosen}, 0)) {earlier})"
        )
        found = self._history.execute(query, {"since": since, "until": until})
        return Counter(row[1:] for row in found)

    def by_day(self, first: int = 0) -> list[Day]:
        """Those that begin at `first` or later."""
        wanted = [day for day in self._days() if day[0] >= first]
        known = spans.joined(
            self._history.execute(
                "SELECT since, until FROM watched WHERE until > ?"
                " UNION ALL SELECT since, until FROM accounted",
                [self.since],
            )
        )
        parts = (summed.smallest(self._stored.get(day, ()), self._keys) for day in wanted)
        stored = f"{summed.rows_of(filter(None, parts))} AND {self._chosen}"
        columns = "since, core_seconds, measured_core_seconds, idle_core_seconds"
        sources = [f"SELECT {columns} FROM {stored}"] if self._stored else []
        sources.append(f"SELECT {columns} FROM temp.further_sums WHERE part IS NULL")
        hours = {
            since: [seconds / 3600 for seconds in figures]
            for since, *figures in self._history.execute(
                "SELECT since, total(core_seconds), total(measured_core_seconds),"
                f" total(idle_core_seconds) FROM ({' UNION ALL '.join(sources)}) GROUP BY 1"
            )
        }
        found = []
        for day in wanted:
            since, until = day
            held, measured, idle = hours.get(since, (0, 0, 0))
            if spans.outside(day, known) == [day]:  # there may be decades of these
                cluster = Cluster(0.0, lines.hours(until - since))
            else:
                cluster = self.cluster(since, until)
            found.append(Day(since, until, held, measured, idle, cluster))
        return found

    def use_by_day(self, users: Collection[str], enough: int) -> dict[tuple[str | None, int], Use]:
        """By user and midnight. All others come together as None, and are counted up to `enough`.

        Theirs is what is left of the day's sums, which is far quicker than adding up their rows.
        """
        found: dict[tuple[str | None, int], Use] = {}
        execute, names = self._history.execute, filters.as_list(users)
        use = "total(measured_core_seconds), total(idle_core_seconds)"
        for day in self._days():
            owned = f"{self._sums(*day, ['owner'])} WHERE measured_core_seconds AND owner"
            [(measured, idle)] = execute(f"SELECT {use} FROM {self._sums(*day, [])}")
            for user, *own in execute(f"SELECT owner, {use} FROM {owned} IN {names} GROUP BY 1"):
                found[user, day[0]] = Use(own[0], own[1], 1)
                measured, idle = measured - own[0], idle - own[1]
            others = execute(f"SELECT DISTINCT owner FROM {owned} NOT IN {names} LIMIT {enough}")
            found[None, day[0]] = Use(measured, idle, len(others.fetchall()))
        return found

    def _days(self) -> Iterator[tuple[int, int]]:
        return days.slices(self.since, self.until)

    def cluster(self, since: int, until: int) -> Cluster:
        """For any part of the period."""
        return capacity.of_period(self._history, since, until, self._of_backends)


def _demand_few(rows: int) -> None:
    if rows > MOST_LINES:
        remedy = "shorten the period, or add a filter"
        raise UsageError(f"the report would have over {MOST_LINES:,} rows; {remedy}")


def _names(by: str, keys: Sequence[Any]) -> Sequence[str | None]:
    return [size and lines.size_name(size) for size in keys] if by == "size" else keys
