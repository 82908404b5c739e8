"""A report as text, JSON or CSV. Each has one table."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from jobmond.history.lines import Line
from jobmond.model import BLAMELESS
from jobmond.queries.report import Report
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import span
from jobmond.views import report_words
from jobmond.views.job_files import csv_table
from jobmond.views.report_words import Column, hours, lost_core_hours, share

# A narrow terminal leaves these out, the first ones first.
SPARE = (
    "CANCELLED", "COMPLETED", "WAIT 90%", "MEMORY USED", "QUEUED 90%", "LOST", "WAIT", "FAILED",
    "GIB-HOURS", "IDLE GPU", "QUEUED",
)  # fmt: skip


def as_text(report: Report, screen: Screen) -> str:
    [(by, lines)] = report.tables.items()
    title = report_words.period(report.since, report.until)
    parts = [screen.prose("\n".join([title, *report_words.lead(report)]))]
    if lines:
        parts.append(_table(by.split(","), lines, report.total, screen))
    if report.digests:
        parts.append(screen.prose(" ".join(report_words.digests(report.digests))))
    notes = [*report_words.endings(report.total), *_notes(report)]
    return "\n\n".join(filter(None, [*parts, screen.prose("\n".join(notes))]))


def _table(groupings: Sequence[str], lines: Sequence[Line], total: Line, screen: Screen) -> str:
    columns = [column for column in _columns([*lines, total]) if column.is_shown]
    heading = [*map(str.upper, groupings), *(column.title for column in columns)]
    names = [*(line.keys.values() for line in lines), ["total", ""][: len(groupings)]]
    rows = [
        (*keys, *(column.cell(line) for column in columns))
        for keys, line in zip(names, (*lines, total))
    ]
    spare = [heading.index(title) for title in SPARE if title in heading]
    figures = range(len(groupings), len(heading))
    return screen.table([heading, *rows], figures, spare, whole=range(len(groupings)))


def _columns(lines: Sequence[Line]) -> Iterator[Column]:
    """The last line is the total. A column that would only repeat another is not shown."""
    total = lines[-1]
    yield Column("JOBS", lambda line: f"{line.jobs:,}")
    yield Column("COMPLETED", lambda line: f"{line.outcomes['completed']:,}")
    yield Column("FAILED", lambda line: f"{line.failed_runs:,}")
    yield Column("CANCELLED", lambda line: f"{line.outcomes['cancelled']:,}")
    yield Column("CORE-HOURS", lambda line: hours(line.core_hours))
    yield Column("GPU-HOURS", lambda line: hours(line.gpu_hours))
    yield Column("IDLE", lambda line: hours(line.idle_core_hours))
    yield Column("MEASURED", lambda line: share(line.measured_percent))
    yield Column("WAIT", lambda line: span(line.wait_median_seconds))
    yield Column("WAIT 90%", lambda line: span(line.wait_p90_seconds))
    yield Column("IDLE GPU", lambda line: hours(line.idle_gpu_hours), total.measured_gpu_hours)
    differ = any(map(report_words.has_two_waits, lines))
    yield Column("QUEUED", lambda line: span(line.queue_wait_median_seconds), differ)
    yield Column("QUEUED 90%", lambda line: span(line.queue_wait_p90_seconds), differ)
    yield Column("BILLING", lambda line: hours(line.billing_hours), total.billing_hours)
    yield Column("GIB-HOURS", lambda line: hours(line.memory_gib_hours), total.memory_gib_hours)
    is_measured = total.measured_memory_gib_hours
    yield Column("MEMORY USED", lambda line: share(line.used_memory_percent), is_measured)
    yield Column("LOST", lambda line: hours(lost_core_hours(line)), lost_core_hours(total))


def _notes(report: Report) -> list[str]:
    return [*report_words.unknown_time(report), *report_words.caveats(report)]


def as_json(report: Report) -> str:
    [(by, lines)] = report.tables.items()
    filters = report.filters._asdict()
    document = {
        "since": report.since,
        "until": report.until,
        "by": by,
        "rows": [line._asdict() for line in lines],
        "total": report.total._asdict(),
        "cluster": report.cluster._asdict(),
        "notes": _notes(report),
        "filters": {name: only is True or sorted(only) for name, only in filters.items() if only},
        "billing_rates": report.rates._asdict() if any(report.rates) else None,
        "totals_until": report.totals_until,
        "left_out": [{"since": since, "until": until} for since, until in report.left_out],
        "digests": report.digests and report.digests._asdict(),
    }
    return json.dumps(document)


def csv_name(report: Report) -> str:
    """For a download, such as `jobmond-report-November-2026-by-account.csv`."""
    [by] = report.tables
    words = f"{report_words.period(report.since, report.until).replace(':', '')} by {by}"
    words += " filtered" if any(report.filters) else ""
    return f"jobmond-report-{re.sub('[^A-Za-z0-9]+', '-', words)}.csv"


def as_csv(report: Report) -> str:
    """Without the total, which would spoil a spreadsheet's own sums."""
    [(by, lines)] = report.tables.items()
    split = Line._fields.index("keys")  # a column keeps its place, so later ones come last
    columns = [
        *(name for name in Line._fields[:split] if name != "outcomes"),
        *(name for name in report.total.outcomes if name not in BLAMELESS),
        *BLAMELESS,
        *Line._fields[split + 1 :],
        *by.split(","),
    ]
    return csv_table(columns, ({**line._asdict(), **line.outcomes, **line.keys} for line in lines))
