"""Jobs as JSON and CSV, for programs."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence

from jobmond.analysis.poll import Poll
from jobmond.queries.arrays import Array
from jobmond.queries.job_rows import Row
from jobmond.toolkit.terminal import printable
from jobmond.views import arrays
from jobmond.views.json_objects import about, job_object, post_mortem_object

CSV_COLUMNS = (
    "backend", "id", "name", "owner", "queue", "state", "count", "nodes", "cores", "gpus",
    "memory_bytes", "time_limit_seconds", "submit_time", "start_time", "end_time", "run_seconds",
    "hosts", "account", "reason", "outcome", "exit_code", "signal", "time_limit_used_percent",
    "cpu_efficiency_percent", "memory_efficiency_percent", "verdict", "wasted_core_hours",
)  # fmt: skip


def as_json(rows: Sequence[Row], polls: Sequence[Poll], summaries: Sequence[Array] = ()) -> str:
    jobs = [job_object(row.poll, row.job) for row in rows]
    for job, (_, _, post_mortem, outlook, _) in zip(jobs, rows):
        job["post_mortem"] = post_mortem and post_mortem_object(post_mortem)
        job["outlook"] = outlook and {
            **outlook._asdict(),
            "places": [place._asdict() for place in outlook.places],
            "dependencies": [other._asdict() for other in outlook.dependencies],
        }
    return json.dumps(
        {"jobs": jobs, "arrays": list(map(arrays.as_object, summaries)), **about(polls)}
    )


def as_csv(rows: Sequence[Row]) -> str:
    objects = (
        {
            **job_object(row.poll, row.job),
            "hosts": " ".join(row.job.hosts),
            "verdict": row.verdict,
            "wasted_core_hours": row.job.wasted_core_hours,
        }
        for row in rows
    )
    return csv_table(CSV_COLUMNS, objects)


def csv_table(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return output.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that begins with one of `= + - @`, unless a quote precedes it.

    One that splits at semicolons would find such a beginning after any of those, too.
    """
    if not isinstance(value, str):
        return value
    return re.sub(r"(^|;)(?=[\s\"]*[=+@-])", r"\1'", printable(value))
