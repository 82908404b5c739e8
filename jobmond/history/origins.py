"""The column `origins` of a run: who has told of it, and what each said. With that, a run can be
made anew without one of its imports.

NULL is a run of the daemon's alone, and a number that of one import alone. Any other has JSON, such
as [[0, 0, {"13": 4}], [2, 9, {}]]: the daemon said 4 for the field at place 13 of Run, and imports
2 to 9 said just what the row does. The oldest account comes first.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Union

from jobmond.history.matching import reconcile
from jobmond.history.rows import from_run, to_run
from jobmond.model import Run

DAEMON = 0  # in place of an import's number; also for what earlier releases have imported
Stored = Union[int, str, None]
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Account(NamedTuple):
    """What the imports from `first` to `last` have said of a run."""

    first: int
    last: int
    run: Run


def of_one(number: int) -> Stored:
    return number or None


def decode(stored: Stored, row: Run) -> list[Account]:
    if not isinstance(stored, str):
        return [Account(stored or DAEMON, stored or DAEMON, row)]
    try:
        return [Account(first, last, _changed(row, own)) for first, last, own in json.loads(stored)]
    except (ValueError, TypeError, LookupError, AttributeError):  # damage must not stop the daemon
        return [Account(DAEMON, DAEMON, row)]


def tellers(stored: Stored) -> set[int]:
    accounts = decode(stored, Run("", "unknown"))
    return {number for first, last, _ in accounts for number in range(first, last + 1)}


def encode(accounts: Iterable[Account], row: Run) -> Stored:
    folded = _folded(accounts)
    first, last, run = folded[0]
    if len(folded) == 1 and first == last and run == row:
        return of_one(first)
    return _as_json([(first, last, _differences(run, row)) for first, last, run in folded])


def without(accounts: Iterable[Account], number: int) -> Iterator[Account]:
    for first, last, run in accounts:
        if first < number:
            yield Account(first, min(last, number - 1), run)
        if last > number:
            yield Account(max(first, number + 1), last, run)


def _folded(accounts: Iterable[Account]) -> list[Account]:
    """So that a run does not grow with each poll, nor with each night's import of the same file."""
    kept: list[Account] = []
    for account in accounts:
        own = next((old for old in kept if old.first == old.last == account.first), None)
        if own and account[:2] == own[:2] and len(both := reconcile([own.run, account.run])) == 1:
            kept.remove(own)
            account = account._replace(run=both[0])
        before = kept[-1] if kept else None
        is_next = before and DAEMON < before.first <= account.first <= before.last + 1
        if before and is_next and before.run == account.run:
            kept[-1] = Account(before.first, max(before.last, account.last), before.run)
        else:
            kept.append(account)
    return kept


def _differences(run: Run, row: Run) -> dict[int, object]:
    if run == row:
        return {}
    pairs = enumerate(zip(from_run(run), from_run(row)))
    found = {place: value for place, (value, stored) in pairs if value != stored}
    if any(isinstance(value, int) and value.bit_length() > 63 for value in found.values()):
        raise OverflowError  # as SQLite would, but only once this account had to become a row
    return found


def _changed(row: Run, differences: dict[str, object]) -> Run:
    if not differences:
        return row
    values: Sequence[object] = from_run(row)
    return to_run([differences.get(str(place), value) for place, value in enumerate(values)])
