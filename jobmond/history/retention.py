"""Removes what is too old or too much. Runs leave their totals behind, which go later."""

from __future__ import annotations

import sqlite3

from jobmond.history import alerts, clock, days, outages, summed, totals
from jobmond.history.file import transaction
from jobmond.history.lookup import IS_OPEN
from jobmond.history.store import BATCH, DAY, LATEST_TIME
from jobmond.toolkit.terminal import counted, moment

# Of a full history. Sums only make reports quick, so any beyond that share go before a run does.
SHARE_OF_SUMS = 0.15


def expire(
    history: sqlite3.Connection, backend: str, kept_days: int, totals_days: int
) -> list[str]:
    """Removes at most a day's worth of runs, and a month's totals. Returns a line for each."""
    news = [] if totals_days else _forget_all_totals(history)  # which needs no trust in the clock
    if (now := clock.proven_time(history, backend)) is not None:
        news += _expire_runs(history, now, kept_days, totals_days > kept_days)
        news += _expire_totals(history, now, totals_days)
    return news


def _expire_runs(
    history: sqlite3.Connection, now: float, kept_days: int, keeps_totals: bool
) -> list[str]:
    [(first,)] = history.execute(
        f"SELECT min(end_time) FROM runs INDEXED BY runs_by_end WHERE NOT {IS_OPEN}"
    )
    before = DAY * min(now // DAY - kept_days, (first or now) // DAY + 1)
    removed = 0
    while number := _remove_oldest(history, 10 * BATCH, before, keeps_totals):
        removed += number
    if not removed:
        return []
    runs = f"{counted(removed, 'run')} that ended before {moment(before)}"
    kept = "; their totals by month stay" if keeps_totals else ""
    return [f"the history has removed {runs}, as HISTORY_DAYS is {kept_days}{kept}"]


def _expire_totals(history: sqlite3.Connection, now: float, totals_days: int) -> list[str]:
    month, oldest = totals.oldest_month(history), now - totals_days * DAY
    if month and days.month_named(month)[1] <= oldest:
        _forget_totals(history, month)
        cause = f"HISTORY_TOTALS_DAYS is {totals_days}"
        return [f"the history has forgotten the totals of {month}, as {cause}"]
    return []


def _forget_all_totals(history: sqlite3.Connection) -> list[str]:
    last = None
    while month := totals.oldest_month(history):
        _forget_totals(history, last := month)
    cause = "HISTORY_TOTALS_DAYS is 0"
    return [f"the history has forgotten the totals up to {last}, as {cause}"] if last else []


def tidy(
    history: sqlite3.Connection, now: float, most_bytes: int, keeps_totals: bool = True
) -> list[str]:
    """Sums new days, and removes what is too much. Returns a warning if that was anything."""
    for_sums = most_bytes * SHARE_OF_SUMS

    def has_room() -> bool:
        """Short of the limits, so that nothing is summed and forgotten again at every call."""
        is_far_from_full = _bytes_used(history) < 0.9 * most_bytes
        return is_far_from_full or summed.bytes_used(history) < 0.9 * for_sums

    summed.sum_missing(history, now, has_room)
    removed, forgotten = 0, None
    while (surplus := _bytes_used(history) - most_bytes) > 0:
        if summed.bytes_used(history) > for_sums:
            summed.forget_oldest(history)
            continue
        month = totals.oldest_month(history)
        if not (month and totals.bytes_used(history) > most_bytes / 2):
            # A row takes less than 1,000 bytes, so underestimate the rows to delete, then repeat.
            most = min(surplus // 1000 + 100, 10 * BATCH)
            removed += (number := _remove_oldest(history, most, LATEST_TIME, keeps_totals))
            if number or alerts.remove_oldest(history, BATCH) or outages.remove_oldest(history):
                continue
        if not month:
            break
        _forget_totals(history, forgotten := month)
    history.executescript("PRAGMA incremental_vacuum")
    losses = [f"its {removed:,} oldest runs"] if removed else []
    losses += [f"the totals up to {forgotten}"] if forgotten else []
    cause = f"the history has reached HISTORY_MAX_MB ({most_bytes >> 20})"
    return [f"{cause}, and lost {' and '.join(losses)}"] if losses else []


def has_room_for_sums(history: sqlite3.Connection, most_bytes: int) -> bool:
    """Whether their share fits easily beside all else, so that they can never cost a run."""
    all_else = _bytes_used(history) - summed.bytes_used(history)
    return all_else < 0.9 * (1 - SHARE_OF_SUMS) * most_bytes


def _remove_oldest(
    history: sqlite3.Connection, most: int, before: float, keeps_totals: bool = True
) -> int:
    oldest = (
        "SELECT rowid AS row, end_time FROM runs INDEXED BY runs_by_end"
        f" WHERE end_time < ? AND NOT {IS_OPEN} ORDER BY end_time LIMIT ?"
    )
    key, rowids = [before, most], f"SELECT row FROM ({oldest})"
    with transaction(history):
        [(number, last)] = history.execute(f"SELECT count(*), max(end_time) FROM ({oldest})", key)
        cut = before if number < most and before < LATEST_TIME else last or 0
        if keeps_totals:
            totals.fold(history, rowids, key)
        else:
            _forget_time(history, cut)
        history.execute(f"DELETE FROM runs WHERE rowid IN ({rowids})", key)
        history.execute("DELETE FROM alerts WHERE time < ?", [cut])
        outages.remove_before(history, cut)
        if number:
            summed.forget(history, 0, last)
    return int(number)


def _forget_totals(history: sqlite3.Connection, month: str) -> None:
    with transaction(history):
        _forget_time(history, totals.forget(history, month))


def _forget_time(history: sqlite3.Connection, cut: float) -> None:
    """What is gone must read as unknown, and not as a time without jobs."""
    history.execute("DELETE FROM watched WHERE since < ?", [cut])
    history.execute("DELETE FROM accounted WHERE until < ?", [cut])
    history.execute("UPDATE accounted SET since = ?1 WHERE since < ?1", [int(cut)])


def _bytes_used(history: sqlite3.Connection) -> int:
    query = "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    pages, free, size = history.execute(query).fetchone()
    return int((pages - free) * size)
