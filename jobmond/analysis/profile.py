"""A job's use over time, in at most 250 characters however long it runs.

The time since its start is cut into up to 64 steps, whose length doubles as it goes on. A point
is the highest that was seen in its step. So two profiles of one run can be laid over each other,
in any order and any number of times.

>>> profile = Profile()
>>> profile.add(0, 2, (4, 1 << 30, None))
>>> profile.add(3, 4, (1, 1 << 30, None))
>>> profile.text()
'1 512 cc!3 1073741824 cc!c 0 '
>>> points(profile.text(), 100).cores_busy
[4.0, 4.0, None, 1.0]
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

MOST_POINTS = 64
_LEVELS = 90  # a point is a character; the peak is exact, and the rest up to 1/45 of it too low
_GAP, _ZERO = ord("!"), ord("#")  # a gap is less than any level
_NONE = bytes([_GAP])
_EMPTY = _NONE * MOST_POINTS
_PER_UNIT = (128, 1, 128)  # cores and GPUs are counted in parts, and memory in bytes
_HIGHEST = 10**14 - 1
_LONGEST_SECONDS = 1 << 30
# The step, and for each row its peak and its points.
_TEXT = re.compile(r"([1-9][0-9]{0,7})" + r" ([0-9]{1,14}) ([!#-|]{0,64})" * 3)


class Points(NamedTuple):
    """Lists of one length. A point holds from its time to the next, and None is a gap."""

    times: list[int]
    cores_busy: list[float | None]
    memory_bytes: list[float | None]
    gpus_busy: list[float | None]


class Profile:
    """Its rows are cores, memory and GPUs."""

    __slots__ = ("_peaks", "_rows", "_step")

    def __init__(self) -> None:
        self._step = 1
        self._peaks = [0, 0, 0]
        self._rows = [bytearray(_EMPTY) for _ in _PER_UNIT]

    @classmethod
    def parse(cls, text: object) -> Profile | None:
        """None for a damaged one too."""
        parts = isinstance(text, str) and _TEXT.fullmatch(text)
        if not parts or int(parts[1]) & (int(parts[1]) - 1):
            return None
        profile = cls()
        profile._step = int(parts[1])
        profile._peaks = [int(peak) for peak in parts.group(2, 4, 6)]
        rows = parts.group(3, 5, 7)
        profile._rows = [bytearray(row.ljust(MOST_POINTS, chr(_GAP)), "ascii") for row in rows]
        return profile

    def text(self) -> str:
        rows = [b"%d %s" % (peak, row.rstrip(_NONE)) for peak, row in zip(self._peaks, self._rows)]
        return f"{self._step} {b' '.join(rows).decode()}"

    @property
    def busiest_cores(self) -> float | None:
        return round(self._peaks[0] / _PER_UNIT[0], 2) if self._rows[0] != _EMPTY else None

    def add(self, since: int, until: int, values: Sequence[float | None]) -> None:
        """Notes what it used in that stretch, given in seconds since its start."""
        if not 0 <= since < until <= _LONGEST_SECONDS:
            return
        if until > self._step * MOST_POINTS:  # this runs for each job at each poll
            self._cover(until)
        places = range(since // self._step, (until - 1) // self._step + 1)
        for index, value in enumerate(values):
            if value is None:
                continue
            amount = int(value * _PER_UNIT[index] + 0.5)
            if amount > self._peaks[index]:
                self._raise_peak(index, amount := min(amount, _HIGHEST))
            row, code = self._rows[index], _ZERO + (amount >> _shift(self._peaks[index]))
            for place in places:
                if row[place] < code:
                    row[place] = code

    def absorb(self, other: Profile) -> None:
        """Changes the other's scales too."""
        self._cover(other._step * MOST_POINTS)
        other._cover(self._step * MOST_POINTS)
        for index, (our_peak, their_peak) in enumerate(zip(self._peaks, other._peaks)):
            if our_peak != their_peak:
                lower = self if our_peak < their_peak else other
                lower._raise_peak(index, max(our_peak, their_peak))
        for ours, theirs in zip(self._rows, other._rows):
            # Mostly the other is a later state of this one, and then only our last point differs.
            alike = len(ours.rstrip(_NONE)) - 1
            if alike >= 0 and ours[:alike] == theirs[:alike]:
                ours[alike:] = bytes([max(ours[alike], theirs[alike])]) + theirs[alike + 1 :]
            elif theirs != _EMPTY:
                ours[:] = map(max, ours, theirs)

    def points(self, start: int, seconds: int) -> Points:
        self._cover(min(seconds, _LONGEST_SECONDS))
        measured = max(len(row.rstrip(_NONE)) for row in self._rows)
        count = min(max(measured, seconds // self._step), MOST_POINTS)
        times = [start + place * self._step for place in range(count)]
        return Points(times, *(self._values(index)[:count] for index in range(len(self._rows))))

    def _values(self, index: int) -> list[float | None]:
        peak, per_unit = self._peaks[index], _PER_UNIT[index]
        shift = _shift(peak)

        def value(level: int) -> float:
            amount = peak if level >= peak >> shift else level << shift
            return round(amount / per_unit, 2) if per_unit > 1 else amount

        return [None if code == _GAP else value(code - _ZERO) for code in self._rows[index]]

    def _cover(self, seconds: int) -> None:
        while seconds > self._step * MOST_POINTS:
            self._step *= 2
            for row in self._rows:
                if row != _EMPTY:
                    row[:] = bytes(map(max, row[::2], row[1::2])) + _EMPTY[MOST_POINTS // 2 :]

    def _raise_peak(self, index: int, peak: int) -> None:
        row = self._rows[index]
        if (more := _shift(peak) - _shift(self._peaks[index])) and self._peaks[index]:
            row[:] = [code if code == _GAP else _ZERO + (code - _ZERO >> more) for code in row]
        self._peaks[index] = peak


def _shift(peak: int) -> int:
    """A level is a power of two, so that no error adds up as the peak grows."""
    return (peak // _LEVELS).bit_length()


def overlaid(first: str | None, second: str | None) -> str | None:
    """All that either profile of one run has seen."""
    if not (first and second) or first == second:
        return first or second
    ours, theirs = Profile.parse(first), Profile.parse(second)
    if not (ours and theirs):
        return first if ours else second
    ours.absorb(theirs)
    return ours.text()


def points(text: str | None, start: int | None, end: int | None = None) -> Points | None:
    """With an `end`, they go on up to it, as a gap."""
    profile = Profile.parse(text)
    return profile.points(int(start), int((end or start) - start)) if profile and start else None
