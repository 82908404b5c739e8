"""A report as text, JSON or CSV. Each has one grouping."""

from __future__ import annotations

import json

from jobmond.history.period import Line
from jobmond.queries.report import Report
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import span
from jobmond.views import report_words
from jobmond.views.job_files import csv_table
from jobmond.views.report_words import OUTCOME_WORDS, hours, share

HEADING = (
    "JOBS", "COMPLETED", "FAILED", "CANCELLED", "CORE-HOURS", "GPU-HOURS", "IDLE", "MEASURED",
    "WAIT", "WAIT 90%", "IDLE GPU",
)  # fmt: skip


def as_text(report: Report, screen: Screen) -> str:
    [(by, lines)], total = report.tables.items(), report.total
    title = report_words.period(report.since, report.until)
    parts = [screen.prose("\n".join([title, *report_words.summary(total, report.cluster)]))]
    if lines:
        rows = [(by.upper(), *HEADING), *map(_cells, (*lines, total))]
        if not total.measured_gpu_hours:
            rows = [row[:-1] for row in rows]
        parts.append(screen.table(rows, range(1, len(rows[0])), spare=[4, 2, 10, 9, 3]))
    ended = [f"{runs:,} {OUTCOME_WORDS[word]}" for word, runs in total.outcomes.items() if runs]
    notes = [f"Runs that ended: {', '.join(ended)}."] if ended else []
    notes += [*report_words.unknown_time(report), *report_words.caveats(report)]
    return "\n\n".join(filter(None, [*parts, screen.prose("\n".join(notes))]))


def _cells(line: Line) -> tuple[str | None, ...]:
    ended = line.outcomes
    failed = ended["failed"] + ended["timeout"] + ended["out_of_memory"]
    return (
        line.name,
        *(f"{count:,}" for count in (line.jobs, ended["completed"], failed, ended["cancelled"])),
        *map(hours, (line.core_hours, line.gpu_hours, line.idle_core_hours)),
        share(line.measured_percent),
        *map(span, (line.wait_median_seconds, line.wait_p90_seconds)),
        hours(line.idle_gpu_hours),
    )


def as_json(report: Report) -> str:
    [(by, lines)] = report.tables.items()
    document = {
        "since": report.since,
        "until": report.until,
        "by": by,
        "rows": [line._asdict() for line in lines],
        "total": report.total._asdict(),
        "cluster": report.cluster._asdict(),
        "notes": [*report_words.unknown_time(report), *report_words.caveats(report)],
    }
    return json.dumps(document)


def as_csv(report: Report) -> str:
    """Without the total, which would spoil a spreadsheet's own sums."""
    [lines] = report.tables.values()
    columns = [*(name for name in Line._fields if name != "outcomes"), *report.total.outcomes]
    return csv_table(columns, ({**line._asdict(), **line.outcomes} for line in lines))
