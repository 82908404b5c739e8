"""The report as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import html
import re
import time
from collections.abc import Mapping, Sequence
from importlib import resources

from jobmond.history.report import COLUMN_OF, Cluster, Line, Period
from jobmond.toolkit.numbers import percent
from jobmond.toolkit.terminal import printable, shorten, span
from jobmond.views import report_chart, report_words
from jobmond.views.report_words import share

MOST_ROWS = 15  # of a table; the rest are folded away
OUTCOME_NAMES = {
    "completed": "Completed",
    "failed": "Failed",
    "timeout": "Timed out",
    "out_of_memory": "Out of memory",
    "cancelled": "Cancelled",
    "requeued": "Requeued",
    "unknown": "Unknown",
}
DEFINITIONS = (
    "A core-hour is one core held by a job for one hour, whether it worked or not. It is idle as "
    "far as the job used less CPU time than it held. Hours are the part that lies inside the "
    "period, without suspension. A wait lasts from submission to start."
)


def render(period: Period, first: str, hides_owners: bool, is_demo: bool) -> str:
    """`first` is the grouping whose table leads."""
    tables = {by: period.by(by) for by in dict.fromkeys([first, *COLUMN_OF])}
    total, cluster = tables[first][1], period.cluster(period.since, period.until)
    title = f"Cluster use, {report_words.period(period.since, period.until)}"
    style = resources.files(__package__).joinpath("report_page.css").read_text("utf-8")
    days = period.by_day()
    lead = re.sub(r"(?<=\d) ", "&nbsp;", " ".join(report_words.summary(total, cluster)))
    caveats = report_words.caveats(total, cluster, period.until - period.since)
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title}</title><style>\n{style}</style></head><body>",
        f"<h1>{title}{' <small>made-up data</small>' * is_demo}</h1>",
        f'<p class="lead">{lead}</p>',
        _tiles(total, cluster),
        *(f'<p class="caveat">{line}</p>' for line in caveats if line.startswith("Unknown time")),
        _section("Cores, as a mean for each day", report_chart.cores_by_day(days))
        if total.runs
        else "",
        *(
            _section(f"By {by}", _table(by, lines, total, hides_owners and by != "queue"))
            for by, (lines, _) in tables.items()
            if any(line.name for line in lines)
        ),
        _section("How runs ended", _outcomes(total)) if any(total.outcomes.values()) else "",
        "<footer>",
        *(f"<p>{line}</p>" for line in caveats if not line.startswith("Unknown time")),
        f"<p>{DEFINITIONS}</p><p>Made by jobmond on {time.strftime('%Y-%m-%d %H:%M %Z')}.</p>",
        "</footer></body></html>",
    ]
    # Plain ASCII, so that no locale or mail program can garble it.
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def _section(title: str, body: str) -> str:
    return f"<section><h2>{title}</h2>{body}</section>"


def _tiles(total: Line, cluster: Cluster) -> str:
    tiles = [
        (f"{total.jobs:,}", "jobs"),
        (report_words.hours(total.core_hours), "core-hours"),
        *([(report_words.hours(total.gpu_hours), "GPU-hours")] if total.gpu_hours else []),
        (report_words.share(cluster.utilisation_percent), "of the cores in use"),
        (report_words.share(report_words.idle_percent(total)), "idle, if measured"),
        (span(total.wait_median_seconds), "median wait"),
    ]
    cells = (
        f"<div><b>{value if value != '-' else 'unknown'}</b>{text}</div>" for value, text in tiles
    )
    return f'<div class="tiles">{"".join(cells)}</div>'


def _table(by: str, lines: Sequence[Line], total: Line, is_nameless: bool) -> str:
    largest = lines[0].core_hours or 1
    titles = [
        "Core-hours",
        "Share",
        "Idle hours",
        "Idle",
        "Measured",
        "Jobs",
        "Median wait",
        "90% within",
    ]
    gpu_titles = ["GPU-hours"] * bool(total.gpu_hours) + ["GPUs idle"] * bool(
        total.measured_gpu_hours
    )
    titles[5:5] = gpu_titles
    head = f"<tr><th>{by.title()}</th><th></th>{''.join(f'<th>{one}</th>' for one in titles)}</tr>"

    def row(name: str, line: Line, bar: str) -> str:
        cells = [
            report_words.hours(line.core_hours),
            report_words.share(percent(line.core_hours, total.core_hours)),
            report_words.hours(line.idle_core_hours),
            report_words.share(report_words.idle_percent(line)),
            report_words.share(line.measured_percent),
            *([report_words.hours(line.gpu_hours)] if total.gpu_hours else []),
            *(
                [report_words.share(report_words.idle_gpu_percent(line))]
                if total.measured_gpu_hours
                else []
            ),
            f"{line.jobs:,}",
            *map(span, (line.wait_median_seconds, line.wait_p90_seconds)),
        ]
        label = html.escape(shorten(printable(name), 40))
        figures = "".join(f"<td>{one}</td>" for one in cells)
        return f"<tr><th>{label}</th><td>{bar}</td>{figures}</tr>"

    rows = [
        row(f"{by} {place}" if is_nameless else line.name or "(none)", line, _use(line, largest))
        for place, line in enumerate(lines, 1)
    ]
    shown, rest = (rows, []) if len(rows) <= MOST_ROWS + 3 else (rows[:MOST_ROWS], rows[MOST_ROWS:])
    text = (
        f'<div class="scroll"><table><thead>{head}</thead><tbody>{"".join(shown)}</tbody>'
        f"<tfoot>{row('All', total, '')}</tfoot></table></div>"
    )
    if rest:
        text += (
            f"<details><summary>The other {len(rest):,}</summary>"
            f'<div class="scroll"><table><thead>{head}</thead>{"".join(rest)}</table></div>'
            "</details>"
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
