"""Writes one poll to the history."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator

from jobmond.history import clock, coverage, lookup, outage_watch, sightings, store
from jobmond.history.backlog import Entry
from jobmond.model import HOLDING, Run
from jobmond.toolkit.terminal import counted

LEAST_JUMP = 60  # seconds; a smaller step of the clock is left alone


def write(history: sqlite3.Connection, backend: str, entry: Entry) -> list[str]:
    """It belongs in a transaction. Returns warnings."""
    if entry.is_restored and coverage.has_poll(history, backend, entry.time):
        store.add_runs(history, backend, [run for run in entry.runs if run.state not in HOLDING])
        return []
    now, slack = entry.time, max(entry.longest_gap, LEAST_JUMP)
    detour = clock.detour(history, backend, now, slack)
    runs = entry.runs
    if not (detour and detour.offset > 0):
        runs = clock.not_shortened(history, backend, runs, now, slack, entry.is_whole)
    vanished = list(_as_vanished(history, backend)) if entry.is_whole else []
    accounted = [run for stretch in entry.accounted for run in stretch.runs]
    for job_id, submit_time in entry.waiting:
        _forget_end(history, backend, job_id, submit_time)
    _, refused = store.add_runs(history, backend, [*vanished, *runs, *accounted])
    history.executemany(  # or else it would grow for ever
        "UPDATE runs INDEXED BY runs_by_id SET state = 'unknown', scheduler_state = NULL"
        f" WHERE id = ? AND backend = ? AND {lookup.IS_OPEN}",
        [(job_id, backend) for job_id, _ in refused if job_id.isprintable()],
    )
    warnings = [f"the history leaves out job {job_id}: {why}" for job_id, why in refused[:10]]
    if detour:
        outage_watch.take_back(history, backend, detour)
        clock.take_back(history, backend, detour, now)
        warnings.append(str(detour))
    longest_gap = 0 if detour else entry.longest_gap
    coverage.add_poll(history, backend, now, entry.capacity, longest_gap)
    if entry.node_changes is not None:
        before = entry.nodes_before or {}
        nodes = sightings.applied(before, entry.node_changes)
        outage_watch.add_poll(history, backend, now, nodes, longest_gap, before)
    for since, until, _, is_complete in entry.accounted:
        if is_complete and _goes_on(history, backend, since, now):
            coverage.add_accounted(history, backend, since, min(until, int(now)), is_collected=True)
    if entry.lost:
        coverage.add_loss(history, backend, "backlog", now, runs=entry.lost)
        lost = counted(entry.lost, "ended run")
        warnings.append(f"the history has lost {lost}; their time counts as unknown")
    return warnings


def _goes_on(history: sqlite3.Connection, backend: str, since: int, now: float) -> bool:
    """A question from around a jump of the clock may leave a gap, which nobody would ask about."""
    known = lookup.collected_until(history, backend, now)
    skips_the_expired = since < now - store.DAY
    return since < now and (known is None or since <= known or skips_the_expired)


def _forget_end(
    history: sqlite3.Connection, backend: str, job_id: str, submit_time: int | None
) -> None:
    """Of a job that vanished while it waited, and is listed again."""
    with contextlib.suppress(OverflowError, UnicodeError):  # such a job was never stored
        history.execute(
            "DELETE FROM runs INDEXED BY runs_by_id WHERE id = ? AND submit_time IS ?"
            " AND backend = ? AND start_time IS NULL AND state = 'unknown' AND is_watched",
            [job_id, submit_time, backend],
        )


def _as_vanished(history: sqlite3.Connection, backend: str) -> Iterator[Run]:
    for run in lookup.going_on(history, backend):
        yield run._replace(state="unknown", scheduler_state=None)
