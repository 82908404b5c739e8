"""From a run to its row in the table `runs`, and back."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from jobmond.history import old_outcomes
from jobmond.model import Run, Verdict

_VERDICTS = Run._fields.index("verdicts")  # which the table holds as JSON


def formulas_of(history: sqlite3.Connection) -> dict[str, str]:
    """For each column that the file has, its name, or else what corrects an older file's values."""
    present = {name: name for _, name, *_ in history.execute("PRAGMA table_info(runs)")}
    [(version,)] = history.execute("PRAGMA user_version")
    if version < old_outcomes.FIRST_FORMAT_WITH_CAUSES:
        present |= old_outcomes.corrections(has_reason="reason" in present)
    return present


def columns(history: sqlite3.Connection, formulas: Mapping[str, str] | None = None) -> str:
    """What to SELECT for `to_run`. A column that an older file lacks is unknown."""
    sources = {**formulas_of(history), **(formulas or {})}
    return ", ".join(f"{sources.get(name, 'NULL')} AS {name}" for name in Run._fields)


def from_run(run: Run) -> Sequence[Any]:
    if run.verdicts is None:
        return run
    return (*run[:_VERDICTS], json.dumps(run.verdicts), *run[_VERDICTS + 1 :])


def to_run(row: Sequence[Any]) -> Run:
    if row[_VERDICTS] is None:
        return Run._make(row)
    verdicts = tuple(Verdict(*pair) for pair in json.loads(row[_VERDICTS]))
    return Run._make((*row[:_VERDICTS], verdicts, *row[_VERDICTS + 1 :]))
