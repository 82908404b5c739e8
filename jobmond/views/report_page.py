"""The whole report as a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from jobmond.history.lines import FAILURES, Line
from jobmond.queries import digest_effect
from jobmond.queries.report import Report
from jobmond.toolkit.numbers import percent
from jobmond.toolkit.terminal import span
from jobmond.views import report_chart, report_html, report_words
from jobmond.views.report_html import section
from jobmond.views.report_words import hours, share

MOST_ROWS = 15  # of a table; the rest are folded away, but not on paper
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
GROUPING_NAMES = {"qos": "QOS", "size": "size in cores"}
DEFINITIONS = (
    "A core-hour is one core held by a job for one hour, whether it worked or not. It is idle as "
    "far as the job used less CPU time than it held. Hours are the part that lies inside the "
    "period, without suspension. Lost hours are of runs that a failed node or preemption ended. "
    "Memory used is each measured run's peak, as a share of what it held. A wait lasts from "
    "submission to start; a job is queued from when it could have started, and an array only once. "
    "Billing hours weigh what a job held by the scheduler's billing units, or by this site's rates."
)


class Column(NamedTuple):
    """Of a report's table."""

    title: str
    cell: Callable[[Line], str]
    is_shown: object = True


def render(report: Report, is_demo: bool) -> str:
    parts = [
        report_html.lead(report_words.lead(report)),
        report_html.tiles(_tiles(report)),
        *map(report_html.caveat, report_words.unknown_time(report)),
        *_sections(report),
    ]
    title = f"Cluster use, {report_words.period(report.since, report.until)}"
    notes = [*report_words.caveats(report), DEFINITIONS]
    return report_html.page(title, is_demo, "whole", parts, notes)


def _sections(report: Report) -> Iterator[str]:
    if report.total.runs and report.days:
        chart = report_chart.cores_by_day(report.days, shows_capacity=not any(report.filters))
        yield section("Cores, as a mean for each day", chart)
    for by, lines in report.tables.items():
        if any(line.name for line in lines):
            yield _tables(by, lines, report.total)
    if any(report.total.outcomes.values()):
        yield section("How runs ended", _outcomes(report.total))
    if report.digests:
        yield section("Before and after the digests of waste", _digests(report.digests))


def _tiles(report: Report) -> Iterator[tuple[str, str]]:
    total = report.total
    yield f"{total.jobs:,}", "jobs"
    yield hours(total.core_hours), "core-hours"
    if total.gpu_hours:
        yield hours(total.gpu_hours), "GPU-hours"
    if not any(report.filters):
        yield share(report.cluster.utilisation_percent), "of the cores in use"
    yield share(total.idle_percent), "of measured hours idle"
    yield span(total.wait_median_seconds), "median wait"


def _of_hours(lines: Sequence[Line], total: Line) -> Iterator[Column]:
    largest = max(line.core_hours or 0 for line in lines) or 1
    yield Column("", lambda line: "" if line is total else _use(line, largest))
    yield Column("Core-hours", lambda line: hours(line.core_hours))
    yield Column("Share", lambda line: share(percent(line.core_hours, total.core_hours)))
    yield Column("Idle hours", lambda line: hours(line.idle_core_hours))
    yield Column("Idle", lambda line: share(line.idle_percent))
    yield Column("Measured", lambda line: share(line.measured_percent))
    yield Column("GPU-hours", lambda line: hours(line.gpu_hours), total.gpu_hours)
    yield Column("GPUs idle", lambda line: share(line.idle_gpu_percent), total.measured_gpu_hours)
    billing = "Billing hours" if total.billed_percent == 100 else "Billing hours, at least"
    yield Column(billing, lambda line: hours(line.billing_hours), total.billing_hours)


def _of_jobs(lines: Sequence[Line], total: Line) -> Iterator[Column]:
    lost = report_words.lost_core_hours
    yield Column("Jobs", lambda line: f"{line.jobs:,}")
    yield Column("Failed", lambda line: f"{line.failed_runs:,}")
    yield Column("Lost hours", lambda line: hours(lost(line)), lost(total))
    yield Column("Median wait", lambda line: span(line.wait_median_seconds))
    yield Column("90% within", lambda line: span(line.wait_p90_seconds))
    differ = any(map(report_words.has_two_waits, (total, *lines)))
    yield Column("Median queued", lambda line: span(line.queue_wait_median_seconds), differ)
    yield Column("90% within", lambda line: span(line.queue_wait_p90_seconds), differ)
    held, is_measured = total.memory_gib_hours, total.measured_memory_gib_hours
    yield Column("Memory GiB-hours", lambda line: hours(line.memory_gib_hours), held)
    yield Column("Memory used", lambda line: share(line.used_memory_percent), is_measured)


def _tables(by: str, lines: Sequence[Line], total: Line) -> str:
    """Two of the same rows, since one would be too wide for paper."""
    groupings = [GROUPING_NAMES.get(grouping, grouping) for grouping in by.split(",")]
    titles = [grouping[0].upper() + grouping[1:] for grouping in groupings]
    names = [list(map(report_html.name, line.keys.values())) for line in lines]
    shown = len(lines) if len(lines) <= MOST_ROWS + 3 else MOST_ROWS

    def table(kinds: Iterator[Column]) -> str:
        columns = [column for column in kinds if column.is_shown]
        *rows, last = (
            report_html.row(keys, [column.cell(line) for column in columns])
            for keys, line in zip([*names, ["All", ""][: len(titles)]], (*lines, total))
        )
        return (
            '<div class="scroll"><table>'
            f"<thead>{report_html.row(titles, (column.title for column in columns))}</thead>"
            f'<tbody>{"".join(rows[:shown])}</tbody><tbody class="rest">{"".join(rows[shown:])}'
            f"</tbody><tfoot>{last}</tfoot></table></div>"
        )

    unfold = f'<input type="checkbox" id="{by}"><label for="{by}">Show all {len(lines):,}</label>'
    body = table(_of_hours(lines, total)) + table(_of_jobs(lines, total))
    return section(f"By {' and '.join(groupings)}", unfold + body if lines[shown:] else body)


def _use(line: Line, whole: float) -> str:
    return report_html.bar(report_chart.parts_of(line), whole)


def _outcomes(total: Line) -> str:
    counts = {name: total.outcomes[name] for name in OUTCOME_NAMES if total.outcomes[name]}
    whole = sum(counts.values())

    def counted(label: str, runs: int) -> str:
        return f"{label} <b>{runs:,}</b> ({share(percent(runs, whole))})"

    keys = {name: counted(OUTCOME_NAMES[name], runs) for name, runs in counts.items()}
    failures: dict[str, str] = {name: keys.pop(name) for name in FAILURES if name in keys}
    failed = f'<p class="legend"><span>{counted("Failed", total.failed_runs)}, of which:</span></p>'
    below = failed + report_html.legend(failures) if failures else ""
    return report_html.bar(counts, whole) + report_html.legend(keys) + below


def _digests(effect: digest_effect.Effect) -> str:
    words = f"<p>{' '.join(report_words.digests(effect))}</p>"
    if effect.idle_percent_before is None:
        return words
    groups = {
        "Users who got one": (effect.idle_percent_before, effect.idle_percent_after),
        "Everyone else": (effect.others_idle_percent_before, effect.others_idle_percent_after),
    }
    rows = "".join(report_html.row([name], map(share, shares)) for name, shares in groups.items())
    head = report_html.row([""], ["Idle before", "Idle after"])
    return f'<table class="small"><thead>{head}</thead>{rows}</table>{words}'
