"""Opens and closes outages by what a poll saw. Each function belongs in a transaction.

A poll is compared with the stored rows, so that a restart or a new file needs no care of its own.
"""

from __future__ import annotations

import sqlite3
from typing import NamedTuple

from jobmond.history import outages
from jobmond.history.clock import Detour
from jobmond.history.outages import COLUMNS, Outage
from jobmond.history.sightings import MAX_JOBS, UP, Sighting, Sightings
from jobmond.history.store import DAY, HOUR

MOST_A_DAY = 12  # rows of one node, after which its short outages are folded
SHORT = HOUR
STAMP_LEEWAY = 30  # seconds; a poll takes time, and the scheduler's clock is not quite ours
_OWN = "backend = ? AND imports IS NULL"
_Stored = tuple[int, Outage]  # with its rowid


class _Step(NamedTuple):
    """From one poll with nodes to the next."""

    last: int | None
    now: int
    is_watched: bool

    def time_of_change(self, stamp: int | None, earliest: int | None) -> int | None:
        """The scheduler's time counts only if it falls after what was last seen.

        Slurm's is that of the reason, which a drained node keeps when it goes down. Torque's is
        that of the node's last report.
        """
        floor = earliest or 0
        if stamp is None or not floor - STAMP_LEEWAY <= stamp <= self.now + STAMP_LEEWAY:
            return None
        return min(max(stamp, floor), self.now)


def add_poll(
    history: sqlite3.Connection,
    backend: str,
    time: float,
    nodes: Sightings,
    longest_gap: float,
    nodes_before: Sightings,
) -> None:
    """`nodes_before` are those of the poll before, or none if that is not at hand."""
    now, last = int(time), outages.last_poll(history, backend)
    if last is not None and now < last:
        if last - now <= longest_gap:  # another sender was quicker, or the clock slipped
            return
        _lose_sight(history, backend, last)
        last = None
    step = _Step(last, now, last is not None and now - last <= longest_gap)
    [(poll_row,)] = history.execute(
        "SELECT (SELECT rowid FROM watched WHERE backend = ? ORDER BY rowid DESC LIMIT 1)",
        [backend],
    )
    _note_watch(history, backend, step, poll_row)
    going_on = {stored[1].node: stored for stored in _going_on(history, backend)}
    begun = []
    for name in going_on.keys() | (name for name, seen in nodes.items() if seen != UP):
        stored, seen = going_on.get(name), nodes.get(name)
        was_seen = last is not None and (name in nodes_before or not nodes_before)
        if seen and seen != UP and not stored and not (was_seen and step.is_watched):
            stored = _lost_from_sight(history, backend, name, seen, now)
        if stored and seen and _goes_on(stored[1], seen, step):
            _prolong(history, stored, seen, step)
            continue
        following = None
        if seen and seen != UP:
            before = stored and stored[1]
            begun.append(following := _begun(backend, name, seen, step, before, was_seen))
        if stored:
            if seen == UP and _only_awaited_ping(history, stored[1], step, longest_gap):
                history.execute("DELETE FROM outages WHERE rowid = ?", [stored[0]])
            else:
                _close(history, stored[0], _ended(stored[1], seen, following, step))
    outages.add(history, sorted(begun, key=lambda outage: outage.node), poll_row)


def take_back(history: sqlite3.Connection, backend: str, wrong: Detour) -> None:
    """Forgets what polls saw under a wrong clock. It has to come before `clock.take_back`."""
    for table, time in (("outages", "first_seen"), ("nodes_watched", "nodes_watched.since")):
        history.execute(
            f"DELETE FROM {table} WHERE {_OWN} AND poll_row > ? AND EXISTS (SELECT 1 FROM watched"
            f" WHERE watched.rowid = poll_row AND {time} BETWEEN watched.since - 1"
            " AND watched.until)",
            [backend, wrong.last_good_row],
        )
    if wrong.offset > 0:
        last = outages.last_poll(history, backend) or int(wrong.left_at)
        history.execute(
            "UPDATE outages SET until = max(since, ?2), is_until_known = 0, ended_before = NULL"
            " WHERE backend = ?1 AND imports IS NULL AND until > ?2 AND since <= ?2",
            [backend, last],
        )
        history.execute(
            f"UPDATE outages SET vouched_until = NULL WHERE {_OWN} AND vouched_until > ?",
            [backend, last],
        )


def _note_watch(history: sqlite3.Connection, backend: str, step: _Step, poll_row: int) -> None:
    if step.is_watched:
        row, _ = history.execute(outages.LAST_WATCH, [backend]).fetchone()
        history.execute("UPDATE nodes_watched SET until = ? WHERE rowid = ?", [step.now, row])
    else:
        insert = "INSERT INTO nodes_watched VALUES (?1, ?2, ?2, ?3, NULL)"
        history.execute(insert, [backend, step.now, poll_row])


def _going_on(history: sqlite3.Connection, backend: str) -> list[_Stored]:
    query = f"SELECT rowid, {COLUMNS} FROM outages WHERE until IS NULL AND backend = ?"
    return [(row[0], Outage._make(row[1:])) for row in history.execute(query, [backend])]


def _latest(history: sqlite3.Connection, backend: str, node: str, now: int) -> list[_Stored]:
    """The node's last rows, the newest first."""
    query = (
        f"SELECT rowid, {COLUMNS} FROM outages WHERE {_OWN} AND node = ? AND since <= ?"
        " ORDER BY since DESC, rowid DESC LIMIT ?"
    )
    rows = history.execute(query, [backend, node, now, MOST_A_DAY + 1])
    return [(row[0], Outage._make(row[1:])) for row in rows]


def _lose_sight(history: sqlite3.Connection, backend: str, last: int) -> None:
    update = "UPDATE outages SET until = max(since, ?) WHERE until IS NULL AND backend = ?"
    history.execute(update, [last, backend])


def _lost_from_sight(
    history: sqlite3.Connection, backend: str, node: str, seen: Sighting, now: int
) -> _Stored | None:
    """The outage of a node that was not listed for a while, if the scheduler says it went on."""
    for row, outage in _latest(history, backend, node, now)[:1]:
        is_same = (outage.state, outage.reason, outage.stamp) == seen[:3]
        is_unfinished = outage.ended_before is None and (outage.until or 0) <= now
        if is_same and seen.stamp and is_unfinished and not outage.is_folded:
            return row, outage
    return None


def _goes_on(outage: Outage, seen: Sighting, step: _Step) -> bool:
    """After a gap, a new stamp shows that something has happened in it."""
    is_alike = (outage.state, outage.reason) == (seen.state, seen.reason)
    return is_alike and (step.is_watched or outage.stamp == seen.stamp)


def _prolong(history: sqlite3.Connection, stored: _Stored, seen: Sighting, step: _Step) -> None:
    row, before = stored
    outage = before._replace(until=None, stamp=seen.stamp)
    if seen.stamp and (not step.is_watched or before.until):
        outage = outage._replace(vouched_until=step.now)
    if before.stamp and seen.stamp != before.stamp and before.began_after is None:
        # A stamp that moves while nothing changes was no beginning.
        outage = outage._replace(is_since_known=False)
    if outage != before:
        outages.replace(history, row, outage)


def _begun(
    backend: str, node: str, seen: Sighting, step: _Step, before: Outage | None, was_seen: bool
) -> Outage:
    is_watched = step.is_watched and was_seen
    is_old_stamp = before and before.stamp == seen.stamp
    # Unwatched, nobody knows whether such a stamp is that of its drain, or of its going down.
    is_ambiguous = seen.state == "down" and seen.is_drained and not is_watched
    since = None if is_old_stamp or is_ambiguous else step.time_of_change(seen.stamp, step.last)
    return Outage(
        backend,
        node,
        seen.state,
        seen.reason,
        since=since or step.now,
        first_seen=step.now,
        is_since_known=is_watched or since is not None,
        began_after=step.last if was_seen else None,
        stamp=seen.stamp,
        jobs="\n".join(seen.jobs) or None,
    )


def _ended(outage: Outage, seen: Sighting | None, following: Outage | None, step: _Step) -> Outage:
    end = following.since if following else step.now
    if seen and step.is_watched:
        return outage._replace(until=end, is_until_known=True, ended_before=end)
    return outage._replace(until=step.last or outage.since, ended_before=end if seen else None)


def _only_awaited_ping(
    history: sqlite3.Connection, outage: Outage, step: _Step, longest_gap: float
) -> bool:
    """Whether a node that is up now was down merely from its resuming to the scheduler's ping.

    Resuming clears the scheduler's time, which a node that goes down while it is drained keeps.
    """
    is_brief = step.is_watched and step.now - outage.since <= longest_gap
    if not (is_brief and outage.state == "down" and outage.stamp is None):
        return False
    latest = _latest(history, outage.backend, outage.node, step.now)
    return any(earlier.stamp and earlier.leads_to(outage) for _, earlier in latest[1:2])


def _close(history: sqlite3.Connection, row: int, outage: Outage) -> None:
    """A node that flaps has its further short outages folded, once they are over."""
    outages.replace(history, row, outage)
    end = outage.until or 0
    latest = _latest(history, outage.backend, outage.node, end)
    if len(latest) <= MOST_A_DAY or latest[0][0] != row or latest[-1][1].since < end - DAY:
        return
    earlier_row, earlier = latest[1]
    is_soon = outage.since - (earlier.until or 0) < SHORT
    if not (is_soon and _is_short(outage) and (_is_short(earlier) or earlier.is_folded)):
        return
    watched = outages.watched(history, outage.backend, earlier.since, end)
    jobs = dict.fromkeys(f"{earlier.jobs or ''}\n{outage.jobs or ''}".split())
    worse = earlier if (earlier.state, outage.state) == ("down", "offline") else outage
    folded = earlier._replace(
        state=worse.state,
        reason=worse.reason,
        until=end,
        is_until_known=outage.is_until_known,
        ended_before=outage.ended_before,
        times=earlier.times + (not earlier.leads_to(outage)),
        folded_seconds=round(earlier.seconds_out(watched) + outage.seconds_out(watched)),
        jobs="\n".join([*jobs][:MAX_JOBS]) or None,
    )
    outages.replace(history, earlier_row, folded)
    history.execute("DELETE FROM outages WHERE rowid = ?", [row])


def _is_short(outage: Outage) -> bool:
    return (outage.until or 0) - outage.since < SHORT
