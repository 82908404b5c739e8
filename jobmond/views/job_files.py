"""Jobs as JSON and CSV, for programs."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from jobmond.analysis.poll import Poll
from jobmond.queries.arrays import Array
from jobmond.queries.job_rows import Row, owners_of
from jobmond.toolkit.terminal import printable
from jobmond.views import arrays
from jobmond.views.json_objects import about, job_object, post_mortem_object

CSV_COLUMNS = (
    "backend", "id", "name", "owner", "queue", "state", "count", "nodes", "cores", "gpus",
    "memory_bytes", "time_limit_seconds", "submit_time", "start_time", "end_time", "run_seconds",
    "hosts", "account", "reason", "outcome", "exit_code", "signal", "time_limit_used_percent",
    "cpu_efficiency_percent", "memory_efficiency_percent", "verdict", "wasted_core_hours",
)  # fmt: skip
_BEFORE_A_FORMULA = re.compile(r"(?:^|;)(?=[\s\"]*[=+@-])")


def as_json(
    rows: Sequence[Row],
    polls: Sequence[Poll],
    summaries: Sequence[Array] = (),
    running_at: int | None = None,
) -> Iterator[str]:
    """In pieces, as is `as_csv`, so that a long list is never in memory as a whole."""
    yield '{"jobs": ['
    for place, row in enumerate(rows):
        yield (", " if place else "") + json.dumps(_as_object(row))
    rest = {"arrays": list(map(arrays.as_object, summaries)), **about(polls)}
    if running_at is not None:
        rest.update(running_at=running_at, owners=owners_of(rows))
    yield f"], {json.dumps(rest)[1:]}\n"


def _as_object(row: Row) -> dict[str, object]:
    job, outlook = job_object(row.poll, row.job), row.outlook
    job["post_mortem"] = row.post_mortem and post_mortem_object(row.post_mortem)
    job["outlook"] = outlook and {
        **outlook._asdict(),
        "places": [place._asdict() for place in outlook.places],
        "dependencies": [other._asdict() for other in outlook.dependencies],
    }
    return job


def as_csv(rows: Sequence[Row]) -> Iterator[str]:
    objects = (
        {
            **job_object(row.poll, row.job),
            "hosts": " ".join(row.job.hosts),
            "verdict": row.verdict,
            "wasted_core_hours": row.job.wasted_core_hours,
        }
        for row in rows
    )
    return _csv_lines(CSV_COLUMNS, objects)


def csv_table(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    return "".join(_csv_lines(columns, rows))


def _csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    cells = ([_cell(row.get(column)) for column in columns] for row in rows)
    for line in itertools.chain([columns], cells):
        writer.writerow(line)
        yield output.getvalue()
        output.seek(0)
        output.truncate()


def _cell(value: object) -> object:
    """A spreadsheet runs text that begins with one of `= + - @`, unless a quote precedes it.

    One that splits at semicolons would find such a beginning after any of those, too.
    """
    if not isinstance(value, str):
        return value
    return _BEFORE_A_FORMULA.sub(lambda before: f"{before[0]}'", printable(value))
