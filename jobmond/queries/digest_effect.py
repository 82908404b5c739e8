"""Were the users who got a digest less idle afterwards? And was everyone else?"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jobmond.demo import past as demo_past
from jobmond.history import days
from jobmond.history.period import Period, Use
from jobmond.mail.sending import NotificationLog
from jobmond.notices import Notices
from jobmond.site import Site
from jobmond.toolkit.numbers import percent

DAYS, LEAST_DAYS = 14, 7  # that are compared on each side of a digest, and that must have passed
LEAST_USERS = 3  # behind any share; fewer say little, and their figures would be nearly their own
LEAST_SECONDS = 3600  # of a user's cores that were measured, on each side
CLEAR_CHANGE = 5  # points of the idle share


class Effect(NamedTuple):
    """Each user counts by her first digest in the period. The shares are of measured core-hours."""

    users: int  # who got one
    compared_users: int  # of those, the ones who were measured both before and after it
    less_idle_users: int | None = None  # of those, the ones whose share fell clearly
    more_idle_users: int | None = None  # or rose clearly; by chance, as many do as fall
    idle_percent_before: float | None = None
    idle_percent_after: float | None = None
    others_idle_percent_before: float | None = None  # on the same days, of users who got none
    others_idle_percent_after: float | None = None


def digests_sent(site: Site, notices: Notices) -> Mapping[str, Sequence[int]]:
    if site.options.demo:
        return demo_past.digests(time.time())
    return NotificationLog(site, notices, is_sending=False).every_time


def of_period(
    history: sqlite3.Connection,
    sent: Mapping[str, Sequence[int]],
    since: int,
    until: int,
    backends: Sequence[str],
) -> Effect | None:
    """None if no digest was sent in it. The days that are compared may lie outside it."""
    firsts = _firsts(sent, since, until)
    if not firsts:
        return None
    today = days.midnight(time.time())
    first = days.midnight(min(firsts.values()), -DAYS)
    end = min(days.midnight(max(firsts.values()), DAYS + 1), today)
    ever_told = _firsts(sent, 0, end).keys()
    use = Period(history, first, max(first, end), backends).use_by_day(ever_told, LEAST_USERS)
    own: list[tuple[Use, Use]] = []
    others: list[tuple[Use, Use]] = []
    for user, told in firsts.items():
        # The digest's own day is on neither side.
        sides = [[days.midnight(told, way * day) for day in range(1, DAYS + 1)] for way in (-1, 1)]
        before, after = (_summed(use.get((user, day)) for day in side) for side in sides)
        if (
            sides[1][LEAST_DAYS - 1] < today
            and min(before.measured, after.measured) >= LEAST_SECONDS
        ):
            own.append((before, after))
            before, after = (_summed(use.get((None, day)) for day in side) for side in sides)
            others.append((before, after))
    if len(own) < LEAST_USERS:
        return Effect(len(firsts), len(own))
    changes = [(_idle(after) or 0) - (_idle(before) or 0) for before, after in own]
    fell, rose = (sum(way * change >= CLEAR_CHANGE for change in changes) for way in (-1, 1))
    rest = list(map(_summed, zip(*others)))
    of_rest = map(_idle, rest) if min(side.users for side in rest) >= LEAST_USERS else ()
    shares = (*(_idle(_summed(side)) for side in zip(*own)), *of_rest)
    return Effect(len(firsts), len(own), fell, rose, *shares)


def _firsts(sent: Mapping[str, Sequence[int]], since: int, until: int) -> dict[str, int]:
    inside = {user: [told for told in sent[user] if since <= told < until] for user in sent}
    return {user: min(times) for user, times in inside.items() if times}


def _summed(parts: Iterable[Use | None]) -> Use:
    measured, idle, users = zip(Use(0, 0, 0), *filter(None, parts))
    return Use(sum(measured), sum(idle), max(users))


def _idle(use: Use) -> float | None:
    return percent(use.idle, use.measured)
