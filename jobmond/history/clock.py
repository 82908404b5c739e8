"""Keeps a wrong clock from spoiling the history. Each function belongs in a transaction.

Nobody can tell at the time whether a jump is wrong, or puts the clock right. So each poll is stored
as it comes, and a detour is taken back once the clock has returned to where it left.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.history import coverage, lookup, summed
from jobmond.history.spans import Span
from jobmond.history.store import DAY, HOUR
from jobmond.model import Run
from jobmond.toolkit.terminal import span

PROOF_SECONDS = 3 * DAY  # for which polls have to agree on the date before anything is removed
LEAST_STRETCH = 300  # what a lone poll counts toward that, as with `--once` from cron
_NEWEST_FIRST = "SELECT rowid, since, until FROM watched WHERE backend = ? ORDER BY rowid DESC"
# A run whose end is only our last sight of it, and so was read from our clock.
_ENDS_BY_OUR_CLOCK = "is_watched AND coalesce(outcome, 'requeued') = 'requeued'"


class Detour(NamedTuple):
    """The latest polls, which were taken under a wrong clock."""

    last_good_row: int  # of the table `watched`
    left_at: float  # the last poll before it
    offset: float  # by which the clock was ahead; negative if it was behind
    seconds: float  # for which it lasted, as far as polls have seen

    def __str__(self) -> str:
        error = f"{span(abs(self.offset))} {'ahead' if self.offset > 0 else 'behind'}"
        return f"the clock was {error}; the history counts that time as unknown"


def detour(history: sqlite3.Connection, backend: str, now: float, slack: float) -> Detour | None:
    """The latest polls are one if they fit into the time since an earlier poll, yet lie outside."""
    last = lookup.last_poll(history, backend)
    if last is None or abs(now - last) <= slack:
        return None
    # Rows below 0 were merged in from another history, so their order says nothing.
    stretches = [row for row in history.execute(_NEWEST_FIRST, [backend]) if row[0] >= 0]
    pairs = list(zip(stretches, stretches[1:]))
    pauses = [_pause_of_cron(newer[1:], older[1:], slack) for newer, older in pairs]
    total = sum(until - since for _, since, until in stretches) + sum(pauses)
    seconds, reached = 0.0, float("-inf")
    for ((_, since, until), (row, _, left_at)), pause in zip(pairs, pauses):
        seconds += until - since
        if seconds > max(DAY, total / 2):  # what most of the history agrees on is no detour
            break
        reached = max(reached, until) if since <= now else reached
        if reached < left_at <= now and seconds <= now - left_at + slack:
            return Detour(row, left_at, since - left_at, seconds)
        seconds += pause
    return None


def _pause_of_cron(newer: Span, older: Span, slack: float) -> float:
    """Polls of `--once` stand for no time, yet the time between them has passed."""
    are_lone = newer[0] == newer[1] and older[0] == older[1]
    pause = newer[0] - older[1]
    return pause if are_lone and 0 < pause <= HOUR + slack else 0


def take_back(history: sqlite3.Connection, backend: str, wrong: Detour, now: float) -> None:
    """Its time is unknown again, and no run is left reaching into the future."""
    values = {"backend": backend, "now": now, **wrong._asdict()}
    history.execute(
        "DELETE FROM watched WHERE backend = :backend AND rowid > :last_good_row", values
    )
    # A scheduler on the same clock has misdated that time's jobs, so accounting cannot fill it in.
    # An outage before it is not held against accounting: a clock mostly goes wrong at boot.
    coverage.add_loss(
        history, backend, "clock", now, max(wrong.left_at, now - wrong.seconds - HOUR)
    )
    if wrong.offset < 0:
        return
    too_far = "backend = :backend AND is_collected AND until > :left_at"
    history.execute(f"DELETE FROM accounted WHERE {too_far} AND since >= :left_at", values)
    history.execute(f"UPDATE accounted SET until = CAST(:left_at AS INT) WHERE {too_far}", values)
    began = "coalesce(start_time, submit_time, 0)"
    end = f"max(CAST(min(end_time - :offset, :now) AS INT), {began})"
    history.execute(
        f"UPDATE runs SET end_time = {end}, run_seconds = min(run_seconds, {end} - start_time)"
        f" WHERE end_time > :now AND {began} <= :now AND backend = :backend"
        f" AND {_ENDS_BY_OUR_CLOCK}",
        values,
    )
    summed.forget(history, int(wrong.left_at), int(now + 2 * wrong.offset))


def not_shortened(
    history: sqlite3.Connection,
    backend: str,
    runs: Sequence[Run],
    now: float,
    slack: float,
    is_whole: bool,
) -> Sequence[Run]:
    """While the clock is behind an earlier poll, a run keeps the length that it had by then."""
    last = lookup.last_poll(history, backend)
    if last is None or lookup.furthest_poll(history, backend) <= min(last, now) + slack:
        return runs
    going_on = {(run.id, run.start_time): run for run in lookup.going_on(history, backend)}
    # Their rows are written only seldom, and would lose the time up to the last poll.
    kept = dict(going_on) if now < last and not is_whole else {}
    for run in runs:
        before = going_on.get(key := (run.id, run.start_time))
        is_last_sight = run.outcome in (None, "requeued")
        if before and is_last_sight and (run.end_time or 0) < (before.end_time or 0):
            run = run._replace(end_time=before.end_time, run_seconds=before.run_seconds)
        kept[key] = run
    return list(kept.values())


def proven_time(history: sqlite3.Connection, backend: str) -> float | None:
    """A time that has surely come: the earliest that any poll of the last days would reckon."""
    seconds, earliest = 0.0, float("inf")
    for _, since, until in history.execute(_NEWEST_FIRST, [backend]):
        earliest = min(earliest, until + seconds)
        seconds += max(until - since, LEAST_STRETCH)
        if seconds >= PROOF_SECONDS:
            return earliest
    return None
