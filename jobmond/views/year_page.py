"""The year on one sheet of paper, for a reader who has never seen a scheduler.

Every part has a bound on its rows and its text, so that the page cannot outgrow the sheet.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Sequence

from jobmond.history import days
from jobmond.history.lines import Line
from jobmond.history.store import DAY
from jobmond.queries.report import OF_OWNERS, Report
from jobmond.queries.year import MOST_UNKNOWN, Month, Year
from jobmond.toolkit.numbers import known_sum, percent
from jobmond.toolkit.terminal import UNKNOWN, counted, shorten, span
from jobmond.views import report_chart, report_html, report_words
from jobmond.views.report_html import row, section
from jobmond.views.report_words import share

MOST_GROUPS = 7
LEAST_MEASURED = 50  # percent of the core-hours, for the idle share to speak for them all
DEFINITIONS = (
    "A job is one computation that a user hands in. A core-hour is one processor core held by a "
    "job for an hour; a GPU-hour, one graphics processor. Idle cores were held, but did no work. "
    "A wait lasts from when a job could have started until it did; half of the jobs waited less "
    "than the typical one. A dash is unknown."
)
OF_THE_CLUSTER = "In use is held by a job; out of service is broken, or closed for maintenance."


def render(year: Year, is_demo: bool) -> str:
    report = year.report
    parts = [
        report_html.lead(_lead(year)),
        report_html.tiles(_tiles(year)),
        *map(report_html.caveat, _unknown(year)),
        section("Core-hours, month by month", _months(year)),
    ]
    if report.total.runs:
        sizes = section("Job sizes, and who waits", _sizes(year))
        largest = section(f"The largest {year.by}s", _largest(year))
        parts.append(f'<div class="halves">{sizes}{largest}</div>')
    title = f"Cluster use, {_period(report)}"
    definitions = DEFINITIONS if any(report.filters) else f"{DEFINITIONS} {OF_THE_CLUSTER}"
    return report_html.page(title, is_demo, "year", parts, [definitions, *_notes(year)])


def _period(report: Report) -> str:
    return report_words.period(report.since, report.until)


def rounded(value: float | None) -> str:
    """
    >>> [rounded(value) for value in (0.25, 9_876, 98_765, 999_700, 98_765_432)]
    ['0.250', '9,876', '99,000', '1.00 million', '98.8 million']
    """
    if value is None or value < 10_000:
        return report_words.hours(value)
    if value < 999_500:
        return f"{round(value, -3):,.0f}"
    return f"{value / 1e6:,.{2 if value < 1e7 else 1 if value < 1e8 else 0}f} million"


def _count(number: int) -> str:
    return f"{number:,}" if number < 1_000_000 else rounded(number)


def _change(now: float | None, before: float | None) -> str:
    if now is None or not before:
        return UNKNOWN
    if now >= 10 * before:
        return f"{now / before:,.0f} times"
    points = round(100 * (now / before - 1))
    return f"{points:+}%".replace("-", "\u2212") if points else "0%"


def _lead(year: Year) -> Iterator[str]:
    report, total, cluster = year.report, year.report.total, year.report.cluster
    if is_filtered := any(report.filters):
        yield f"Only jobs {shorten(report_words.filter_words(report.filters), 150)}."
    if not total.runs:
        yield "No job is known to have run."
    else:
        least = "At least " if year.unknown > MOST_UNKNOWN else ""
        jobs = "1 job" if total.jobs == 1 else f"{_count(total.jobs)} jobs"
        held = "ran" if total.core_hours is None else f"held {rounded(total.core_hours)} core-hours"
        yield f"{least}{jobs} {held}."
    if not is_filtered and cluster.utilisation_percent is not None:
        yield (
            f"On average {share(cluster.utilisation_percent)} of the cores were in use, "
            f"and {share(cluster.down_percent)} were out of service."
        )
    if total.idle_percent is not None and (total.measured_percent or 0) >= LEAST_MEASURED:
        yield f"Of the core-hours that were measured, {share(total.idle_percent)} were idle."
    if not is_filtered and cluster.ran_out_first:
        resource = report_words.RESOURCE_WORDS[cluster.ran_out_first]
        yield f"When jobs waited for room, it was most often for {resource}."
    if year.is_comparable:
        yield f"The comparison is with {_period(year.before)}{_unlike_length(report, year.before)}."
    else:
        which = "this period" if year.unknown > year.unknown_before else "that time"
        yield f"Nothing is compared with {_period(year.before)}: too little of {which} is known."


def _unlike_length(report: Report, before: Report) -> str:
    """Or else March would seem 11% busier than February."""
    length = report.until - report.since
    extra = before.until - before.since - length
    if abs(extra) <= length / 100:
        return ""
    difference = counted(round(abs(extra) / DAY), "day")
    return f", which was {difference} {'longer' if extra > 0 else 'shorter'}"


def _tiles(year: Year) -> Iterator[tuple[str, str]]:
    def tile(
        label: str,
        figure: Callable[[Report], float | None],
        show: Callable[[float | None], str],
        is_total: bool = False,
    ) -> tuple[str, str]:
        now = figure(year.report) if year.report.total.runs or year.unknown < 1 else None
        before = figure(year.before)
        if not year.is_comparable or None in (now, before):
            return show(now), label
        change = f"{_change(now, before)}<br>" if is_total and before else ""
        return show(now), f"{label}<small>{change}was {show(before)}</small>"

    yield tile(
        "jobs",
        lambda of: of.total.jobs,
        lambda jobs: UNKNOWN if jobs is None else _count(int(jobs)),
        True,
    )
    yield tile("core-hours", lambda of: of.total.core_hours, rounded, True)
    if year.report.total.gpu_hours:
        yield tile("GPU-hours", lambda of: of.total.gpu_hours, rounded, True)
    wait = tile("typical wait", lambda of: of.total.queue_wait_median_seconds, span)
    yield wait if year.has_like_waits else (wait[0], "typical wait")
    if not any(year.report.filters):
        yield tile("in use", lambda of: of.cluster.utilisation_percent, share)
        yield tile("out of service", lambda of: of.cluster.down_percent, share)


def _unknown(year: Year) -> Iterator[str]:
    if year.report.left_out:
        yield (
            f"The totals leave out {share(100 * year.unknown)} of this period. Of old jobs, only "
            "sums are kept: for whole months, by user, account and queue."
        )
    elif year.unknown > MOST_UNKNOWN:
        yield (
            f"There are no records for {share(100 * year.unknown)} of this period. The totals "
            "leave that time out, and it does not count as unused."
        )


def _months(year: Year) -> str:
    months = year.months
    highest = max((month.line and month.line.core_hours) or 0 for month in months) or 1

    def of_jobs(label: str, cell: Callable[[Line], str]) -> str:
        return row([label], (cell(month.line) if month.line else UNKNOWN for month in months))

    rows = [
        row([""], (_column(month, highest) for month in months)),
        row([""], (_label(month, month is months[0]) for month in months)),
        row(["Jobs"], map(_jobs, months)),
        of_jobs("Typical wait", lambda line: span(line.queue_wait_median_seconds)),
    ]
    if not any(year.report.filters):
        rows.append(row(["In use"], (share(month.cluster.utilisation_percent) for month in months)))
        rows.append(
            row(["Out of service"], (share(month.cluster.down_percent) for month in months))
        )
    drawn = report_chart.parts_of(year.report.total)
    keys = {part: report_chart.PARTS[part] for part, hours in drawn.items() if hours}
    if any(month.unknown > MOST_UNKNOWN for month in months):
        keys["unknown"] = "Records are missing, wholly or in part"
    table = f'<table class="months">{"".join(rows)}</table>'
    return f'<div class="scroll">{table}</div>{report_html.legend(keys)}'


def _jobs(month: Month) -> str:
    if month.line:
        return _count(month.line.jobs)
    return UNKNOWN if month.unknown > MOST_UNKNOWN else "0"


def _column(month: Month, highest: float) -> str:
    is_unknown = month.unknown > MOST_UNKNOWN
    if is_unknown and not month.line:
        return '<div class="column unknown none"><span>no<br>records</span></div>'
    parts = report_chart.parts_of(month.line) if month.line else {}
    pieces = "".join(
        f'<i class="{part}" style="height:{78 * hours / highest:.2f}%"></i>'
        for part, hours in reversed(parts.items())
    )
    amount = rounded(month.line.core_hours if month.line else 0).replace(" ", "<br>")
    label = f"<span>{'at least<br>' if is_unknown else ''}{amount}</span>"
    return f'<div class="column{" unknown" if is_unknown else ""}">{label}{pieces}</div>'


def _label(month: Month, is_first: bool) -> str:
    day = datetime.date.fromtimestamp(month.since)
    name = f"{day:%b<br>%Y}" if is_first or day.month == 1 else f"{day:%b}"
    is_whole = days.month_of(month.since) == (month.since, month.until)
    return f"<b>{name}</b>{'' if is_whole else '<br>in part'}"


def _table(titles: Sequence[str], rows: Sequence[str]) -> str:
    return f"<table><thead>{row(titles[:1], titles[1:])}</thead>{''.join(rows)}</table>"


def _sizes(year: Year) -> str:
    if not (sizes := year.sizes) or not sizes.total.runs:
        return "<p>Unknown: only monthly totals are kept of this time.</p>"
    rows = [
        row(
            [line.name or "unknown"],
            [
                share(percent(line.jobs, sizes.total.jobs)),
                share(percent(line.core_hours, sizes.total.core_hours)),
                *map(span, (line.queue_wait_median_seconds, line.queue_wait_p90_seconds)),
            ],
        )
        for line in sizes.tables["size"]
        if line.runs
    ]
    titles = (
        "Cores in a job",
        "Of all jobs",
        "Of all core&#8209;hours",
        "Typical wait",
        "9 in 10 within",
    )
    only = f"<p>Only for {_period(sizes)}: of earlier months, just the totals are kept.</p>"
    return _table(titles, rows) + (only if sizes.since > year.report.since else "")


def _largest(year: Year) -> str:
    lines, total = year.report.tables[year.by], year.report.total.core_hours
    # A number in place of a name may mean another group in the period before.
    is_compared = year.is_comparable and not (year.hides_owners and year.by in OF_OWNERS)
    before = {line.name: line.core_hours for line in year.before.tables[year.by]}
    largest = lines[0].core_hours or 1

    def group(line: Line) -> str:
        held = line.core_hours
        bar = report_html.bar(report_chart.parts_of(line), largest)
        change = _change(held, before[line.name]) if line.name in before else "new"
        cells = [bar, rounded(held), share(percent(held, total)), *[change] * is_compared]
        return row([report_html.name(line.name)], cells)

    shown = len(lines) if len(lines) <= MOST_GROUPS + 1 else MOST_GROUPS
    rows = list(map(group, lines[:shown]))
    if rest := lines[shown:]:
        held = known_sum([line.core_hours for line in rest])
        cells = ["", rounded(held), share(percent(held, total)), *[""] * is_compared]
        rows.append(row([f"{len(rest):,} others"], cells))
    titles = [year.by.title(), "", "Core&#8209;hours", "Share", *["Change"] * is_compared]
    return _table(titles, rows)


def _notes(year: Year) -> Iterator[str]:
    report, total = year.report, year.report.total
    notes = []
    if 0.001 < year.unknown <= MOST_UNKNOWN:
        notes.append(f"There are no records for {share(100 * year.unknown)} of this period.")
    if not any(report.filters) and report.cluster.utilisation_percent is None:
        notes.append("In use and out of service are known only for time in which jobmond watched.")
    if total.node_failure_core_hours:
        lost = rounded(total.node_failure_core_hours)
        notes.append(f"Jobs lost {lost} core-hours to machines that failed under them.")
    if total.unsized:
        notes.append(f"The hours leave out {total.unsized:,} runs of unknown size.")
    if total.without_eligible_time:
        notes.append("Some waits count from submission, for lack of a better record.")
    if (report.totals_until or 0) > report.since:
        notes.append("The waits of months that are kept only as totals are approximate.")
    if len(year.months) > 1 and total.runs:
        notes.append("A job that spans two months is among the jobs of both.")
    if notes:
        yield " ".join(notes)
