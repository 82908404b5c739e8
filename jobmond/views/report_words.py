"""A report's figures in words, for the terminal and the page alike."""

from __future__ import annotations

import datetime

from jobmond.history.report import Cluster, Line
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
    return (
        f"{first:%Y-%m-%d}"
        if first.date() == last.date()
        else f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
    )


def hours(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 100 or not value else f"{value:.{1 if value >= 1 else 3}f}"


def share(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.1f}%" if 0 < value < 10 or 99 < value < 100 else f"{value:.0f}%"


def idle_percent(line: Line) -> float | None:
    return percent(line.idle_core_hours, line.measured_core_hours)


def idle_gpu_percent(line: Line) -> float | None:
    return percent(line.idle_gpu_hours, line.measured_gpu_hours)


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
            f"{hours(total.idle_core_hours)} ({share(idle_percent(total))}) were idle."
        )
    if total.idle_gpu_hours is not None:
        measured = share(
            percent(min(total.measured_gpu_hours, total.gpu_hours or 0), total.gpu_hours)
        )
        energy = total.gpu_energy_kwh
        sentences.append(
            f"Of the {measured} of GPU-hours that were measured, {hours(total.idle_gpu_hours)} "
            f"({share(idle_gpu_percent(total))}) were idle"
            + ("." if energy is None else f", and all took about {hours(energy)} kWh.")
        )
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


def caveats(total: Line, cluster: Cluster, seconds: int) -> list[str]:
    """What the figures of a period of that length leave out."""
    found = []
    if cluster.unknown_hours * 3600 >= 2:
        found.append(
            f"Unknown time: for {span(cluster.unknown_hours * 3600)} of these {span(seconds)}, "
            "jobmond was not watching and has no accounting. Jobs of that time may be missing, "
            "and it does not count as idle."
        )
    if cluster.utilisation_percent is None:
        found.append("Utilisation and downtime are unknown: jobmond did not see the nodes then.")
    elif cluster.watched_hours * 3600 < seconds - 2:
        watched = span(cluster.watched_hours * 3600)
        found.append(f"Utilisation and downtime are for the {watched} that jobmond watched.")
    if total.runs and total.idle_core_hours is None:
        found.append("Idle hours are unknown: no job's use was measured.")
    if total.gpu_hours and total.idle_gpu_hours is None:
        found.append("Idle GPU-hours are unknown: no GPU's use was measured.")
    if total.unsized:
        found.append(f"Runs of unknown size, which the hours leave out: {total.unsized:,}.")
    if total.never_started:
        found.append(f"Jobs that ended without starting, not counted: {total.never_started:,}.")
    return found
