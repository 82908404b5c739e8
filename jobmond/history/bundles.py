"""A bundle is what is left of some removed runs: their sums for each month by user, account and
queue, and a mark of each run, by which it is known if it is ever told again.

It is one row of the table `totals`, so that damage never parts the sums from their marks.
"""

from __future__ import annotations

import functools
import itertools
import json
import operator
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jobmond.history import days, lookup, sums
from jobmond.history.file import Damaged

KEYS = ("owner", "account", "queue")
MOST_BYTES = 200 << 20  # of a bundle's JSON; far more than its runs can fill
_ROUNDED = ("both_waits", "waits", "queue_waits")
_DAY, _MINUTE = 86400, 60

Mark = tuple[str, "int | None", int]  # a run's id, start and end
Figures = list[Any]  # sums.FIGURES
Months = dict[str, dict[tuple[Any, ...], Figures]]  # by the month's name, and then by KEYS


class Bundle(NamedTuple):
    backend: str
    month: str  # in which its runs ended
    tellers: str  # in JSON, the imports that have told of any of them; 0 is the daemon
    runs: int
    first: int  # these are seconds in which one of them ran
    last: int
    marks: bytes
    sums: bytes


def made(backend: str, month: str, tellers: str, marks: Sequence[Mark], months: Months) -> Bundle:
    in_order = sorted(marks, key=lambda mark: mark[2])
    ends = [end for *_, end in in_order]
    columns = {  # like values side by side, and small ones, pack best
        "ids": [job_id for job_id, *_ in in_order],
        "steps": [end - before for before, end in zip([0, *ends], ends)],
        "lengths": [start and end - start for _, start, end in in_order],
    }
    rows = {
        name: [[*keys, *map(_stored, sums.FIGURES, figures)] for keys, figures in groups.items()]
        for name, groups in months.items()
    }
    first, last = bounds(marks)
    packed = _packed(columns), _packed({"figures": sums.FIGURES, "months": rows})
    return Bundle(backend, month, tellers, len(marks), first, last, *packed)


def bounds(marks: Sequence[Mark]) -> tuple[int, int]:
    """The first and the last second in which one of them ran."""
    return min(start or end for _, start, end in marks), max(map(last_second, marks))


def last_second(mark: Mark) -> int:
    _, start, end = mark
    return max(end - 1, start or end)


def marks_of(bundle: Bundle) -> list[Mark]:
    return _marks(bundle.marks)


def months_of(bundle: Bundle) -> Months:
    """A bundle outlives many releases, so its figures go by name. One that it lacks is unknown."""
    found = _unpacked(bundle.sums)
    places = {name: place for place, name in enumerate(found["figures"], len(KEYS))}
    figures_of = operator.itemgetter(*(places.get(name, -1) for name in sums.FIGURES))
    return {
        name: {tuple(row[: len(KEYS)]): list(figures_of([*row, None])) for row in rows}
        for name, rows in found["months"].items()
    }


def checked(bundle: Bundle) -> Bundle:
    """Of another history. Only its packed parts have checksums, so the rest is taken from them."""
    marks, months = marks_of(bundle), months_of(bundle)
    for name in months:
        days.month_named(name)
    first, last = bounds(marks)
    return bundle._replace(month=max(months), runs=len(marks), first=first, last=last)


class Marks:
    """Tells whether a run is among some others. No two runs of one id overlap."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        self._by_id: dict[str, tuple[Mark, ...]] = {}
        for mark in marks:
            self._by_id[mark[0]] = (*self._by_id.get(mark[0], ()), mark)

    def __contains__(self, mark: Mark) -> bool:
        return any(_is_same_run(mark, other) for other in self._by_id.get(mark[0], ()))


def index_of(bundle: Bundle) -> Marks:
    return _index(bundle.marks)


def _is_same_run(mark: Mark, other: Mark) -> bool:
    (_, start, end), (_, other_start, other_end) = mark, other
    if not (start and other_start):
        return start == other_start and abs(end - other_end) < _DAY
    earlier, later = sorted((start, other_start))
    is_same_start = earlier in (later, later - later % _MINUTE)  # a listing may have only minutes
    return is_same_start or later < min(end, other_end) - 1


def summed(history: sqlite3.Connection, marks: Mapping[int, Mark]) -> Months:
    """The sums of the stored runs that have these rowids and marks."""
    runs = (
        f"SELECT * FROM runs WHERE rowid IN ({','.join(map(str, marks))})"
        f" AND coalesce(start_time, end_time) < :until AND {lookup.LAST_SECOND} >= :since"
    )
    query = f"WITH each ({sums.COLUMNS}) AS ({sums.of_runs(history, runs)})"
    query += f" SELECT {', '.join(KEYS)}, {sums.added_up(history)} FROM each GROUP BY 1, 2, 3"
    first, last = bounds(list(marks.values()))
    months: Months = {}
    for name, *_ in days.in_units("month", first, last + 1):
        rows = history.execute(query, dict(zip(("since", "until"), days.month_named(name))))
        if groups := {row[: len(KEYS)]: list(row[len(KEYS) :]) for row in rows}:
            months[name] = groups
    return months


def add(months: Months, more: Months) -> None:
    for name, groups in more.items():
        own = months.setdefault(name, {})
        for keys, figures in groups.items():
            own[keys] = list(map(_plus, own[keys], figures)) if keys in own else figures


def subtract(months: Months, part: Months) -> None:
    """Two histories may have measured a run differently, so nothing is left below 0."""
    for name, groups in part.items():
        own = months.get(name, {})
        for keys in groups.keys() & own.keys():
            own[keys] = list(map(_minus, sums.FIGURES, own[keys], groups[keys]))
            left = dict(zip(sums.FIGURES, own[keys]))
            if not (left["started"] or left["carried_in"] or left["never_started"]):
                del own[keys]


def _plus(figure: Any, other: Any) -> Any:
    if figure is None or other is None:
        return other if figure is None else figure
    return f"{figure},{other}" if isinstance(figure, str) else figure + other


def _minus(name: str, figure: Any, other: Any) -> Any:
    if figure is None or other is None or name == "array_waits":  # an array counts once anyway
        return figure
    if name in sums.NUMBERS:
        return max(figure - other, 0)
    whole, part = (Counter(sums.parsed(_stored(name, listed))) for listed in (figure, other))
    return sums.listed((whole - part).elements())


def _stored(name: str, figure: Any) -> Any:
    if figure and name in _ROUNDED:  # to two digits, which then take next to no room
        return sums.listed(sorted(map(_rounded, sums.parsed(figure))))
    return round(figure, 4) if isinstance(figure, float) else figure


def _rounded(wait: int) -> int:
    return round(wait, min(2 - len(str(wait)), 0))


@functools.lru_cache(4)  # an import asks with each batch
def _index(packed: bytes) -> Marks:
    return Marks(_marks(packed))


def _marks(packed: bytes) -> list[Mark]:
    found = _unpacked(packed)
    columns = zip(found["ids"], found["lengths"], itertools.accumulate(found["steps"]))
    return [(job, None if length is None else end - length, end) for job, length, end in columns]


def _packed(value: object) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode())


def _unpacked(packed: bytes) -> Any:
    try:
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(packed, MOST_BYTES)
        if unpacker.eof:  # only then has its checksum been compared
            return json.loads(text)
    except (zlib.error, ValueError, TypeError):
        pass
    raise Damaged("the history's totals of removed runs are damaged")
