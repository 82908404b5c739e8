"""From a run to its row in the table `runs`, and back."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from jobmond.model import Run, Verdict

_VERDICTS = Run._fields.index("verdicts")  # which the table holds as JSON


def from_run(run: Run) -> Sequence[Any]:
    if run.verdicts is None:
        return run
    return (*run[:_VERDICTS], json.dumps(run.verdicts), *run[_VERDICTS + 1 :])


def to_run(row: Sequence[Any]) -> Run:
    if row[_VERDICTS] is None:
        return Run._make(row)
    verdicts = tuple(Verdict(*pair) for pair in json.loads(row[_VERDICTS]))
    return Run._make((*row[:_VERDICTS], verdicts, *row[_VERDICTS + 1 :]))
