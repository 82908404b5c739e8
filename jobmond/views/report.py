"""A report as text, JSON or CSV. Each has one table."""

from __future__ import annotations

import functools
import itertools
import json
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any

from jobmond.history.lines import Line
from jobmond.model import BLAMELESS
from jobmond.queries.report import Report
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import span
from jobmond.views import report_words
from jobmond.views.job_files import csv_table
from jobmond.views.report_words import hours, lost_core_hours, share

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
    columns = dict(_columns([*lines, total]))
    heading = [*map(str.upper, groupings), *columns]
    names = [
        [*(line.keys[by] for line in lines), last] for by, last in zip(groupings, ("total", ""))
    ]
    rows = itertools.chain([heading], zip(*names, *columns.values()))
    spare = [heading.index(title) for title in SPARE if title in heading]
    figures = range(len(groupings), len(heading))
    return screen.table(rows, figures, spare, whole=range(len(groupings)))


def _columns(lines: Sequence[Line]) -> Iterator[tuple[str, Iterator[str]]]:
    """Each title with its cells. The last line is the total. No column only repeats another."""
    total = lines[-1]
    # Most of these figures come again and again.
    count, wait, part = map(functools.cache, ("{:,}".format, span, share))

    def each(figure: str) -> Iterator[Any]:
        return map(operator.attrgetter(figure), lines)

    yield "JOBS", map(count, each("jobs"))
    yield "COMPLETED", (count(line.outcomes["completed"]) for line in lines)
    yield "FAILED", map(count, each("failed_runs"))
    yield "CANCELLED", (count(line.outcomes["cancelled"]) for line in lines)
    yield "CORE-HOURS", map(hours, each("core_hours"))
    yield "GPU-HOURS", map(hours, each("gpu_hours"))
    yield "IDLE", map(hours, each("idle_core_hours"))
    yield "MEASURED", map(part, each("measured_percent"))
    yield "WAIT", map(wait, each("wait_median_seconds"))
    yield "WAIT 90%", map(wait, each("wait_p90_seconds"))
    if total.measured_gpu_hours:
        yield "IDLE GPU", map(hours, each("idle_gpu_hours"))
    if any(map(report_words.has_two_waits, lines)):
        yield "QUEUED", map(wait, each("queue_wait_median_seconds"))
        yield "QUEUED 90%", map(wait, each("queue_wait_p90_seconds"))
    if total.billing_hours:
        yield "BILLING", map(hours, each("billing_hours"))
    if total.memory_gib_hours:
        yield "GIB-HOURS", map(hours, each("memory_gib_hours"))
    if total.measured_memory_gib_hours:
        yield "MEMORY USED", map(part, each("used_memory_percent"))
    if lost_core_hours(total):
        yield "LOST", map(hours, map(lost_core_hours, lines))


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
