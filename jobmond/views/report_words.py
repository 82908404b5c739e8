"""A report's figures in words, for the terminal and the page alike."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

from jobmond.history.period import Cluster, Line
from jobmond.queries.report import Report
from jobmond.toolkit.numbers import percent
from jobmond.toolkit.terminal import UNKNOWN, span

OUTCOME_WORDS = {
    "completed": "completed",
    "failed": "failed",
    "timeout": "timed out",
    "out_of_memory": "ran out of memory",
    "cancelled": "cancelled",
    "requeued": "requeued",
    "unknown": "ended unobserved",
}


def period(since: int, until: int) -> str:
    first, end = map(datetime.datetime.fromtimestamp, (since, until))
    is_whole_days = first.time() == end.time() == datetime.time() and until > since
    if not is_whole_days and until - since < 14 * 86400:
        return f"{first:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"
    last = end - datetime.timedelta(seconds=1)
    if is_whole_days and first.day == end.day == 1 and f"{first:%Y%m}" == f"{last:%Y%m}":
        return f"{first:%B %Y}"
    return str(first.date()) if first.date() == last.date() else f"{first.date()} to {last.date()}"


def hours(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 100 or not value else f"{value:.{1 if value >= 1 else 3}f}"


def share(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.1f}%" if 0 < value < 10 or 99 < value < 100 else f"{value:.0f}%"


def summary(total: Line, cluster: Cluster) -> list[str]:
    """What a reader should take away, in a few sentences."""
    if not total.runs:
        return ["No job is known to have run.", *_capacity(cluster)]
    jobs = "1 job" if total.jobs == 1 else f"{total.jobs:,} jobs"
    gpus = f" and {hours(total.gpu_hours)} GPU-hours" if total.gpu_hours else ""
    held = f"held {hours(total.core_hours)} core-hours{gpus}"
    sentences = [f"{jobs} {'ran' if total.core_hours is None else held}.", *_capacity(cluster)]
    if total.idle_core_hours is not None:
        sentences.append(
            f"Use was measured for {share(total.measured_percent)} of the core-hours; of those, "
            f"{hours(total.idle_core_hours)} ({share(total.idle_percent)}) were idle."
        )
    if total.idle_gpu_hours is not None:
        measured = percent(min(total.measured_gpu_hours, total.gpu_hours or 0), total.gpu_hours)
        idle = f"{hours(total.idle_gpu_hours)} ({share(total.idle_gpu_percent)}) were idle"
        if total.gpu_energy_kwh is not None:
            idle += f", and all took about {hours(total.gpu_energy_kwh)} kWh"
        sentences.append(f"Of the {share(measured)} of GPU-hours that were measured, {idle}.")
    if total.wait_median_seconds is not None:
        sentences.append(
            f"Half of the runs started within {span(total.wait_median_seconds)}, "
            f"and nine in ten within {span(total.wait_p90_seconds)}."
        )
    return sentences


def _capacity(cluster: Cluster) -> list[str]:
    if cluster.utilisation_percent is None:
        return []
    return [
        f"On average {share(cluster.utilisation_percent)} of the cores were in use, "
        f"and {share(cluster.down_percent)} were down or closed."
    ]


def unknown_time(report: Report) -> Iterator[str]:
    """The weightiest caveat, if it applies."""
    if (unknown := report.cluster.unknown_hours * 3600) >= 2:
        yield (
            f"Unknown time: for {span(unknown)} of these {span(report.until - report.since)}, "
            "jobmond was not watching and has no accounting. Jobs of that time may be missing, "
            "and it does not count as idle."
        )


def caveats(report: Report) -> Iterator[str]:
    """What else the figures leave out."""
    total, watched = report.total, report.cluster.watched_hours * 3600
    if report.cluster.utilisation_percent is None:
        yield "Utilisation and downtime are unknown: jobmond did not see the nodes then."
    elif watched < report.until - report.since - 2:
        yield f"Utilisation and downtime are for the {span(watched)} that jobmond watched."
    if total.runs and total.idle_core_hours is None:
        yield "Idle hours are unknown: no job's use was measured."
    if total.gpu_hours and total.idle_gpu_hours is None:
        yield "Idle GPU-hours are unknown: no GPU's use was measured."
    if total.unsized:
        yield f"Runs of unknown size, which the hours leave out: {total.unsized:,}."
    if total.never_started:
        yield f"Jobs that ended without starting, not counted: {total.never_started:,}."
