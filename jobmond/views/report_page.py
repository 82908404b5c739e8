"""The report as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import html
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

from jobmond.history.capacity import Cluster
from jobmond.history.lines import Line
from jobmond.queries.report import Report
from jobmond.toolkit.numbers import percent
from jobmond.toolkit.terminal import printable, shorten, span
from jobmond.views import report_chart, report_words
from jobmond.views.report_words import hours, share

MOST_ROWS = 15  # of a table; the rest are folded away
OUTCOME_NAMES = {
    "completed": "Completed",
    "failed": "Ended with an error",
    "timeout": "Timed out",
    "out_of_memory": "Out of memory",
    "node_failure": "Node failed",
    "preempted": "Preempted",
    "cancelled": "Cancelled",
    "requeued": "Requeued",
    "unknown": "Unknown",
}
DEFINITIONS = (
    "A core-hour is one core held by a job for one hour, whether it worked or not. It is idle as "
    "far as the job used less CPU time than it held. Hours are the part that lies inside the "
    "period, without suspension. A wait lasts from submission to start."
)


def render(report: Report, is_demo: bool) -> str:
    total = report.total
    title = f"Cluster use, {report_words.period(report.since, report.until)}"
    style = resources.files(__package__).joinpath("report_page.css").read_text("utf-8")
    sentences = html.escape(printable(" ".join(report_words.lead(report))), quote=False)
    lead = re.sub(r"(?<=\d) ", "&nbsp;", sentences)
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title}</title><style>\n{style}</style></head><body>",
        f"<h1>{title}{' <small>made-up data</small>' if is_demo else ''}</h1>",
        f'<p class="lead">{lead}</p>',
        _tiles(total, Cluster(0, 0) if any(report.filters) else report.cluster),
        *(f'<p class="caveat">{line}</p>' for line in report_words.unknown_time(report)),
        *(f"<section><h2>{heading}</h2>{body}</section>" for heading, body in _sections(report)),
        "<footer>",
        *(f"<p>{line}</p>" for line in report_words.caveats(report)),
        f"<p>{DEFINITIONS}</p><p>Made by jobmond on {time.strftime('%Y-%m-%d %H:%M %Z')}.</p>",
        "</footer></body></html>",
    ]
    # Plain ASCII, so that no locale or mail program can garble it.
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def _sections(report: Report) -> Iterator[tuple[str, str]]:
    if report.total.runs:
        yield "Cores, as a mean for each day", report_chart.cores_by_day(report.days)
    for by, lines in report.tables.items():
        if any(line.name for line in lines):
            yield f"By {by}", _table(by, lines, report.total)
    if any(report.total.outcomes.values()):
        yield "How runs ended", _outcomes(report.total)


def _tiles(total: Line, cluster: Cluster) -> str:
    tiles = [
        (f"{total.jobs:,}", "jobs"),
        (hours(total.core_hours), "core-hours"),
        *([(hours(total.gpu_hours), "GPU-hours")] if total.gpu_hours else []),
        (share(cluster.utilisation_percent), "of the cores in use"),
        (share(total.idle_percent), "of measured hours idle"),
        (span(total.wait_median_seconds), "median wait"),
    ]
    cells = (
        f"<div><b>{value if value != '-' else 'unknown'}</b>{text}</div>" for value, text in tiles
    )
    return f'<div class="tiles">{"".join(cells)}</div>'


def _cells(line: Line, total: Line) -> Iterator[tuple[str, str]]:
    """Each with its column's title."""
    yield "Core-hours", hours(line.core_hours)
    yield "Share", share(percent(line.core_hours, total.core_hours))
    yield "Idle hours", hours(line.idle_core_hours)
    yield "Idle", share(line.idle_percent)
    yield "Measured", share(line.measured_percent)
    if total.gpu_hours:
        yield "GPU-hours", hours(line.gpu_hours)
    if total.measured_gpu_hours:
        yield "GPUs idle", share(line.idle_gpu_percent)
    yield "Jobs", f"{line.jobs:,}"
    yield "Median wait", span(line.wait_median_seconds)
    yield "90% within", span(line.wait_p90_seconds)


def _table(by: str, lines: Sequence[Line], total: Line) -> str:
    def row(name: str, line: Line, bar: str) -> str:
        figures = "".join(f"<td>{cell}</td>" for _, cell in _cells(line, total))
        return (
            f"<tr><th>{html.escape(shorten(printable(name), 40))}</th><td>{bar}</td>{figures}</tr>"
        )

    def table(body: str) -> str:
        titles = "".join(f"<th>{title}</th>" for title, _ in _cells(total, total))
        head = f"<thead><tr><th>{by.title()}</th><th></th>{titles}</tr></thead>"
        return f'<div class="scroll"><table>{head}{body}</table></div>'

    rows = [
        row(line.name or "(none)", line, _use(line, lines[0].core_hours or 1)) for line in lines
    ]
    shown, rest = (rows, []) if len(rows) <= MOST_ROWS + 3 else (rows[:MOST_ROWS], rows[MOST_ROWS:])
    text = table(f"<tbody>{''.join(shown)}</tbody><tfoot>{row('All', total, '')}</tfoot>")
    if rest:
        text += (
            f"<details><summary>The other {len(rest):,}</summary>{table(''.join(rest))}</details>"
        )
    return text


def _use(line: Line, whole: float) -> str:
    idle = line.idle_core_hours or 0
    unmeasured = (line.core_hours or 0) - line.measured_core_hours
    return _bar(
        {"busy": line.measured_core_hours - idle, "idle": idle, "unmeasured": unmeasured}, whole
    )


def _outcomes(total: Line) -> str:
    counts = {
        outcome: total.outcomes[outcome] for outcome in OUTCOME_NAMES if total.outcomes[outcome]
    }
    whole = sum(counts.values())
    keys = {
        outcome: f"{OUTCOME_NAMES[outcome]} <b>{runs:,}</b> ({share(percent(runs, whole))})"
        for outcome, runs in counts.items()
    }
    return _bar(counts, whole) + report_chart.legend(keys)


def _bar(parts: Mapping[str, float], whole: float) -> str:
    pieces = (
        f'<i class="{part}" style="width:{100 * size / whole:.2f}%"></i>'
        for part, size in parts.items()
        if size > 0
    )
    return f'<div class="bar">{"".join(pieces)}</div>'
