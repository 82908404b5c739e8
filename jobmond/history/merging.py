"""Merges another history's runs and known times, as a part of an import."""

from __future__ import annotations

from collections.abc import Collection

from jobmond.history import (
    alerts,
    bundles,
    claims,
    journal,
    lookup,
    outage_merging,
    spans,
    totals_merging,
)
from jobmond.history.importing import CLOCK_LEEWAY, Loader, Tally
from jobmond.history.journal import Import
from jobmond.history.other_history import OtherHistory
from jobmond.model import HOLDING, Run


def add_runs(into: Import, other: OtherHistory, backend: str, loader: Loader) -> None:
    """Of two sightings of one run, the later counts. So a backup ends no run that still goes on."""
    last_poll = lookup.last_poll(into.history, backend) or 0

    def as_of(run: Run) -> float:
        seen = run.end_time or 0
        return max(seen, last_poll) + CLOCK_LEEWAY if run.state in HOLDING else seen

    loader.add(other.runs(backend), as_of)


def add_totals(into: Import, other: OtherHistory, backend: str, tally: Tally) -> int:
    """Those of its removed runs. Returns how many of them had to be left out."""
    left_out = 0
    for bundle in other.bundles(backend):
        marks = bundles.marks_of(bundle)
        ends = [end for *_, end in marks]
        with into.step() as number:
            new, inseparable = totals_merging.add(into.history, number, bundle)
            journal.count(into.history, number, ends, new)
        started = sum(1 for _, start, _ in marks if start)
        tally.runs += started
        tally.never_started += len(marks) - started
        tally.new += new
        tally.first_end = min(*ends, tally.first_end or ends[0])
        tally.last_end = max(*ends, tally.last_end or 0)
        left_out += inseparable
    return left_out


def overlap_warning(name: str, left_out: int) -> str:
    return (
        f"{name}: removed runs that are left out, since both histories have totals of their month "
        f"that overlap in part: {left_out:,}; import the scheduler's accounting for that time"
    )


def add_times(into: Import, other: OtherHistory, backend: str) -> None:
    watched = other.watched(backend)
    collected, imported = (
        spans.without(other.accounted(backend, is_collected), other.doubted(backend))
        for is_collected in (True, False)
    )
    with into.step() as number:
        history = into.history
        # The collector goes on where a restored history ended, but is not moved once it has begun.
        kind = "imported" if claims.known(history, backend, "collected") else "collected"
        claims.add_watched(history, number, backend, watched)
        claims.add_accounted(history, number, backend, collected, kind)
        claims.add_accounted(history, number, backend, imported, "imported")


def add_outages(into: Import, other: OtherHistory, backend: str) -> None:
    """If some may be lost, its time stays unwatched: or else it would read as free of them."""
    found, is_whole = other.outages(backend)
    watched = other.nodes_watched(backend) if is_whole else []
    if found or watched:
        with into.step() as number:
            outage_merging.add(into.history, number, backend, found, watched)


def add_alerts(into: Import, other: OtherHistory, chosen: Collection[str]) -> None:
    """Those of the chosen backends, or of all."""
    if events := [event for event in other.alerts() if event.backend in chosen or not chosen]:
        with into.step() as number:
            alerts.add(into.history, events, number)


def damage_warning(name: str, saved: int, is_whole: bool) -> str:
    if is_whole:
        return f"{name} is damaged, but all its runs are saved: {saved:,}"
    return (
        f"{name} is damaged. Runs that are saved: {saved:,}. Others may be lost, so its time "
        "stays unknown until you import the scheduler's accounting for it"
    )
