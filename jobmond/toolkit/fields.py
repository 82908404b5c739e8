"""Reading the fields of one record: durations, reasons to wait, and the parts that fail."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Callable, TypeVar

from jobmond.model import ReasonClass
from jobmond.toolkit.cache import cached

__all__ = ["Problems", "Reasons", "duration_reader", "month_number"]

T = TypeVar("T")

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def month_number(name: str) -> int | None:
    """From its English abbreviation, whatever the locale.

    >>> month_number("Jan"), month_number("DEC"), month_number("Okt")
    (1, 12, None)
    """
    return _MONTHS.index(name.title()) + 1 if name.title() in _MONTHS else None


def duration_reader(pattern: str) -> Callable[[str | None], int | None]:
    r"""Makes a function that gives a duration in seconds, or None if the text is none.

    The pattern has four groups: days, hours, minutes and seconds. Any may be left unmatched.

    >>> seconds = duration_reader(r"(?:(\d+)d)?(\d+):(\d+):(\d+)")
    >>> seconds("1d00:00:30"), seconds("unlimited")
    (86430, None)
    """
    compiled = re.compile(pattern, re.ASCII)

    @cached
    def seconds(text: str | None) -> int | None:
        match = compiled.fullmatch(text or "")
        if not match:
            return None
        days, hours, minutes, rest = match.groups()
        whole_minutes = (int(days or 0) * 24 + int(hours or 0)) * 60 + int(minutes or 0)
        return whole_minutes * 60 + int(rest or 0)

    return seconds


class Reasons:
    """Sorts a scheduler's reasons to wait into classes. The first pattern that is found decides.

    >>> reasons = Reasons([("limit", "(?i)quota"), ("resources", "^No free")])
    >>> [reasons.classify(text) for text in ("Over Quota", "Full moon", None)]
    ['limit', 'other', 'unstated']

    Where a `separator` stands between several reasons, a pattern has to be found within one.

    >>> Reasons([("limit", "limit.*queue")], separator=";").classify("Host limit; Wrong queue")
    'other'
    """

    def __init__(self, patterns: Sequence[tuple[ReasonClass, str]], separator: str = "") -> None:
        self._patterns = [(name, re.compile(pattern)) for name, pattern in patterns]
        self._separator = separator
        self.classify = cached(self._classify)

    def _classify(self, reason: str | None) -> ReasonClass:
        if not reason:
            return "unstated"
        clauses = reason.split(self._separator) if self._separator else [reason]
        found = (name for name, pattern in self._patterns if any(map(pattern.search, clauses)))
        return next(found, "other")


class Problems:
    """Collects why parts of one record could not be read, so that each costs only that part.

    >>> problems = Problems()
    >>> problems.attempt(int, "4"), problems.attempt(int, "many")
    (4, None)
    >>> problems.text()  # for the job's or node's `problem`
    "invalid literal for int() with base 10: 'many'"
    """

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, line: str) -> None:
        self._lines.append(line)

    def attempt(self, read: Callable[..., T], *arguments: Any) -> T | None:
        """The function's result, or None if it raises ValueError."""
        try:
            return read(*arguments)
        except ValueError as error:
            self.add(str(error))
            return None

    def text(self) -> str | None:
        return "; ".join(self._lines) or None
