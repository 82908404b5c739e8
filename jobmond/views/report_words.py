"""A report's figures in words, for the terminal and the page alike."""

from __future__ import annotations

import datetime
import time
from collections.abc import Iterable, Iterator

from jobmond.history.capacity import Cluster
from jobmond.history.filters import Filters
from jobmond.history.lines import FAILURES, Line, Rates
from jobmond.queries import digest_effect
from jobmond.queries.report import Report, why_left_out
from jobmond.toolkit.numbers import known_sum, percent
from jobmond.toolkit.terminal import UNKNOWN, moment, span

OUTCOME_WORDS = {
    "completed": "completed",
    "failed": "with an error",
    "timeout": "timed out",
    "out_of_memory": "out of memory",
    "node_failure": "on a node that failed",
    "preempted": "preempted",
    "cancelled": "cancelled",
    "requeued": "requeued",
    "unknown": "ended unobserved",
}
RESOURCE_WORDS = {"cores": "cores", "memory": "memory", "gpus": "GPUs"}
MOST_NAMES = 5  # of one filter that are spelled out


def period(since: int, until: int) -> str:
    first, end = map(datetime.datetime.fromtimestamp, (since, until))
    is_whole_days = first.time() == end.time() == datetime.time() and until > since
    if not is_whole_days and until - since < 14 * 86400:
        return f"{first:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"
    last = end - datetime.timedelta(seconds=1)
    if is_whole_days and first.day == end.day == 1 and f"{first:%Y%m}" == f"{last:%Y%m}":
        return f"{first:%B %Y}"
    if is_whole_days and first.day == end.day == 1:
        if first.year != last.year:
            return f"{first:%B %Y} to {last:%B %Y}"
        return str(first.year) if first.month == end.month else f"{first:%B} to {last:%B %Y}"
    return str(first.date()) if first.date() == last.date() else f"{first.date()} to {last.date()}"


def hours(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 100 or not value else f"{value:.{1 if value >= 1 else 3}f}"


def share(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.1f}%" if 0 < value < 10 or 99 < value < 100 else f"{value:.0f}%"


def lead(report: Report) -> list[str]:
    """What a reader should take away, in a few sentences. The names of filters are users' text."""
    if not any(report.filters):
        return [*summary(report.total, report.cluster), *shortage(report.cluster)]
    # What the polls saw is of all jobs, so it would only mislead beside a part of them.
    return [f"Only jobs {filter_words(report.filters)}.", *summary(report.total, Cluster(0, 0))]


def filter_words(filters: Filters) -> str:
    named = {
        "of the user": filters.users,
        "of the account": filters.accounts,
        "in the queue": filters.queues,
        "on the node": filters.hosts,
        "in the state": filters.states,
        "with the verdict": filters.verdicts,
    }
    parts = [f"{words} {_any_of(sorted(names))}" for words, names in named.items() if names]
    if filters.only_wasteful and not filters.verdicts:
        parts.append("with a verdict")
    return ", and ".join(parts)


def _any_of(names: list[str]) -> str:
    more = len(names) - MOST_NAMES
    return " or ".join([*names[:MOST_NAMES], *([f"{more:,} more"] if more > 0 else [])])


def summary(total: Line, cluster: Cluster) -> list[str]:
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
            idle += f", and those GPUs alone took about {hours(total.gpu_energy_kwh)} kWh"
        sentences.append(f"Of the {share(measured)} of GPU-hours that were measured, {idle}.")
    if total.wait_median_seconds is not None:
        sentences.append(
            f"Half of the runs started within {span(total.wait_median_seconds)}, "
            f"and nine in ten within {span(total.wait_p90_seconds)}."
        )
    if has_two_waits(total):
        sentences.append(
            "From when they could have started, and with an array counted once, half were queued "
            f"for at most {span(total.queue_wait_median_seconds)}, "
            f"and nine in ten for at most {span(total.queue_wait_p90_seconds)}."
        )
    return [*sentences, *_lost(total)]


def has_two_waits(line: Line) -> bool:
    in_queue = line.queue_wait_median_seconds, line.queue_wait_p90_seconds
    return in_queue != (line.wait_median_seconds, line.wait_p90_seconds)


def lost_core_hours(line: Line) -> float | None:
    return known_sum([line.node_failure_core_hours, line.preempted_core_hours])


def _lost(total: Line) -> list[str]:
    causes = {
        "failed nodes": total.node_failure_core_hours,
        "preemption": total.preempted_core_hours,
    }
    parts = [f"{hours(lost)} to {cause}" for cause, lost in causes.items() if lost]
    return [f"Core-hours lost: {', and '.join(parts)}."] if parts else []


def shortage(cluster: Cluster) -> list[str]:
    """What ran out, if the polls have seen any job wait for it."""
    shares = cluster.short_of_percent or {}
    parts = [
        f"of {RESOURCE_WORDS[name]} for {share(shares[name])}"
        for name in sorted(shares, key=shares.__getitem__, reverse=True)
        if shares[name]
    ]
    if not parts:
        return []
    parts[0] += f" of the {span(cluster.shortage_watched_hours * 3600)} watched"
    first = RESOURCE_WORDS.get(cluster.ran_out_first or "")
    conclusion = f": {first} ran out first" if first else ""
    return [f"Waiting jobs were short {', and '.join(parts)}{conclusion}."]


def digests(effect: digest_effect.Effect) -> Iterator[str]:
    """It claims no cause: those who are picked for being the worst improve somewhat anyway."""
    yield f"Digests of waste went to {effect.users:,} user{'' if effect.users == 1 else 's'}."
    if effect.idle_percent_before is None:
        yield (
            f"To tell what followed, {digest_effect.LEAST_USERS} of them need measured jobs both "
            f"before and after, and {digest_effect.LEAST_DAYS} days have to pass."
        )
        return
    yield (
        f"Of the {effect.compared_users:,} with measured jobs on both sides, "
        f"{share(effect.idle_percent_before)} of the core-hours were idle in the "
        f"{digest_effect.DAYS} days before their first digest of the period, and "
        f"{share(effect.idle_percent_after)} in up to {digest_effect.DAYS} days after it. "
        f"The share fell by {digest_effect.CLEAR_CHANGE} points or more for "
        f"{effect.less_idle_users or 'none'} of them, "
        f"and rose as much for {effect.more_idle_users or 'none'}."
    )
    if effect.others_idle_percent_before is None:
        yield "Too few other users were measured to compare them with."
    else:
        yield (
            f"For everyone else on the same days, it was {share(effect.others_idle_percent_before)}"
            f" and {share(effect.others_idle_percent_after)}."
        )
    if effect.less_idle_users:
        yield "Users get a digest after a bad week, so some fall is to be expected without one."


def endings(total: Line) -> list[str]:
    def counts(outcomes: Iterable[str]) -> list[str]:
        ended = total.outcomes
        return [f"{ended[name]:,} {OUTCOME_WORDS[name]}" for name in outcomes if ended[name]]

    failed = f"{total.failed_runs:,} failed ({', '.join(counts(FAILURES))})"
    parts = [*counts(["completed"]), *([failed] if total.failed_runs else [])]
    parts += counts(["cancelled", "requeued", "unknown"])
    return [f"Runs that ended: {', '.join(parts)}."] if parts else []


def _capacity(cluster: Cluster) -> list[str]:
    if cluster.utilisation_percent is None:
        return []
    return [
        f"On average {share(cluster.utilisation_percent)} of the cores were in use, "
        f"and {share(cluster.down_percent)} were down or closed."
    ]


def unknown_time(report: Report) -> Iterator[str]:
    """The weightiest caveats, if they apply."""
    for since, until in report.left_out:
        yield f"The period is shorter than you asked for: {why_left_out(since, until)}."
    if report.since > time.time():
        yield "This period has not begun."
    elif (unknown := report.cluster.unknown_hours * 3600) >= 2:
        yield (
            f"Unknown time: for {span(unknown)} of these {span(report.until - report.since)}, "
            "jobmond was not watching and has no accounting. Jobs of that time may be missing, "
            "and it does not count as idle."
        )


def caveats(report: Report) -> Iterator[str]:
    """What else the figures leave out."""
    total, watched = report.total, report.cluster.watched_hours * 3600
    if any(report.filters):
        yield "Utilisation, downtime and shortages are the whole cluster's, and not these jobs'."
    elif report.cluster.capacity_core_hours is None:
        yield "Utilisation and downtime are unknown: jobmond did not see the nodes then."
    elif report.cluster.utilisation_percent is None:
        yield f"Utilisation and downtime are unknown: jobmond watched for only {span(watched)}."
    elif watched < report.until - report.since - 2:
        yield f"Utilisation and downtime are for the {span(watched)} that jobmond watched."
    if report.totals_until:
        yield (
            f"Runs that ended before {moment(report.totals_until)} are removed, and count through "
            "their totals by month, user, account and queue. Their waits are rounded to two digits."
        )
    if total.runs and total.idle_core_hours is None:
        yield "Idle hours are unknown: no job's use was measured."
    if total.gpu_hours and total.idle_gpu_hours is None:
        yield "Idle GPU-hours are unknown: no GPU's use was measured."
    yield from _billing(total, report.rates)
    if has_two_waits(total) and total.without_eligible_time:
        runs = "Runs that do not tell when they could have started, and count from submission"
        yield f"{runs}: {total.without_eligible_time:,}."
    if total.unsized:
        yield f"Runs of unknown size, which the hours leave out: {total.unsized:,}."
    if total.never_started:
        yield f"Jobs that ended without starting, not counted: {total.never_started:,}."


def _billing(total: Line, rates: Rates) -> Iterator[str]:
    if any(rates):
        units = zip(rates, ("core-hour", "GPU-hour", "GiB-hour"))
        each = ", ".join(f"{rate:g} for a {unit}" for rate, unit in units if rate)
        yield f"Billing is by this site's present rates: {each}."
    billed = total.billed_percent
    if billed is not None and billed < 100 and (total.billing_hours or any(rates)):
        yield f"Billing is too low: it is known for at most {share(billed)} of the core-hours."
