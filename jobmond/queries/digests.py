"""Which users waste enough to be told, and of which jobs?"""

from __future__ import annotations

import heapq
import re
import sqlite3
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jobmond.analysis import likeness, verdicts
from jobmond.analysis.arrays import is_over, number_of
from jobmond.config import notify_settings
from jobmond.config.setting import Config
from jobmond.errors import excerpt
from jobmond.history.store import DAY
from jobmond.notices import Notices
from jobmond.queries import arrays, past
from jobmond.queries.arrays import Array
from jobmond.queries.ended_jobs import EndedJobs
from jobmond.queries.job_rows import Row
from jobmond.site import Site
from jobmond.toolkit import runs

MOST_ENTRIES = 5
EARLY_SECONDS = 2 * 3600  # so that a weekly timer that is a little early does not skip a week
_ADDRESS = re.compile(r"\w[\w.+-]{0,63}(@(?=.{1,200}$)[\w-]+(\.[\w-]+)*)?", re.A)


class Entry(NamedTuple):
    """The wasteful runs of one array, or runs that are alike."""

    worst: Row  # with its post-mortem, unless it is a part of `array`
    jobs: int
    idle_core_hours: float
    idle_gpu_hours: float
    array: Array | None

    @property
    def id(self) -> str:
        """For which `jobmond jobs` gives the same advice."""
        return self.array.id if self.array else self.worst.job.id


class Digest(NamedTuple):
    user: str
    worst: Sequence[Entry]
    jobs: int  # with a verdict
    idle_core_hours: float
    idle_gpu_hours: float


def of_users(site: Site, notices: Notices, users: Sequence[str]) -> list[Digest]:
    """Without `users`, of everyone. The user who has wasted most comes first."""
    since = int(time.time()) - site.config[notify_settings.DAYS] * DAY
    by_user: dict[str, list[Row]] = {}
    digests = []
    with past.history(site, notices) as history:
        ended = EndedJobs(site, notices, history)
        for row in ended.in_period(since, None, users):
            if row.job.owner and any(kind.is_worth_a_mail for kind in verdicts.kinds_of(row.job)):
                by_user.setdefault(row.job.owner, []).append(row)
        for user, rows in sorted(by_user.items(), key=lambda item: -_score(item[1])):
            if _score(rows) >= site.config[notify_settings.MIN_HOURS]:
                worst = heapq.nlargest(MOST_ENTRIES, _alike(rows), key=_score)
                entries = [_entry(site, ended, history, alike) for alike in worst]
                digests.append(Digest(user, entries, len(rows), *_idle(rows)))
    return digests


def _alike(rows: Sequence[Row]) -> list[list[Row]]:
    of_arrays = arrays.grouped(rows)
    taken = {id(row) for tasks in of_arrays for row in tasks}
    by_kind: dict[Hashable, list[Row]] = {}
    for row in rows:
        if id(row) not in taken:
            # An entry shows one run's verdicts, so runs that waste in other ways get their own.
            faults = frozenset(kind for kind in verdicts.kinds_of(row.job) if kind.is_worth_a_mail)
            key = row.poll.backend, likeness.kind_of(row.job), faults
            by_kind.setdefault(key, []).append(row)
    return [*of_arrays, *by_kind.values()]


def _entry(site: Site, ended: EndedJobs, history: sqlite3.Connection, rows: list[Row]) -> Entry:
    """A run that has completed speaks for the others, since that has the most advice."""
    completed = [row for row in rows if row.job.outcome == "completed"]
    worst = max(
        completed or rows, key=lambda row: (is_over(row.job), row.waste, row.job.end_time or 0)
    )
    backend = worst.poll.backend
    is_one_array = len({number_of(row.job) for row in rows}) == 1
    tasks = is_one_array and arrays.stored_array(history, backend, runs.from_job(worst.job))
    if not tasks:
        return Entry(ended.examined(worst), len(rows), *_idle(rows), None)
    array = arrays.summary(site, ended, [ended.row(backend, run) for run in tasks])
    return Entry(worst, len(rows), *_idle(rows), array._replace(rows=()))


def _score(rows: Sequence[Row]) -> float:
    return sum(row.job.waste_score or 0 for row in rows)


def _idle(rows: Sequence[Row]) -> tuple[float, float]:
    """Core-hours and GPU-hours."""
    cores = sum(row.job.wasted_core_hours or 0 for row in rows)
    return cores, sum(row.job.wasted_gpu_hours or 0 for row in rows)


def address_of(user: str, config: Config) -> str:
    domain = config[notify_settings.DOMAIN]
    return f"{user}@{domain}" if domain and "@" not in user else user


def due(
    site: Site, notices: Notices, digests: Sequence[Digest], last_told: Mapping[str, int]
) -> Iterator[Digest]:
    days = site.config[notify_settings.DAYS]
    for digest in digests:
        if time.time() - last_told.get(digest.user, 0) < days * DAY - EARLY_SECONDS:
            notices.warnings.append(f"{digest.user} was told less than {days} days ago")
        elif not _ADDRESS.fullmatch(address := address_of(digest.user, site.config)):
            notices.warnings.append(f"{excerpt(address)} makes no mail address")
        else:
            yield digest
