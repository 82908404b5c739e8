"""Which users waste enough to be told, and of which jobs?"""

from __future__ import annotations

import heapq
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond.analysis import verdicts
from jobmond.config import notify_settings
from jobmond.errors import excerpt
from jobmond.history.store import DAY
from jobmond.notices import Notices
from jobmond.queries.ended_jobs import EndedJobs
from jobmond.queries.job_rows import Row
from jobmond.site import Site

MOST_JOBS = 5
EARLY_SECONDS = 2 * 3600  # so that a weekly timer that is a little early does not skip a week
_LOGIN_NAME = re.compile(r"\w[\w.+-]{0,63}(@[\w.-]{1,200})?", re.A)


class Digest(NamedTuple):
    user: str
    worst: Sequence[Row]
    jobs: int  # with a verdict
    idle_core_hours: float
    idle_gpu_hours: float


@dataclass
class _Waste:
    """One user's."""

    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    score: float = 0
    worst: list[tuple[float, int, Row]] = field(default_factory=list)  # a heap


def of_users(site: Site, notices: Notices, users: Sequence[str]) -> list[Digest]:
    """Without `users`, of everyone. The user who has wasted most comes first."""
    since = int(time.time()) - site.config[notify_settings.DAYS] * DAY
    ended = EndedJobs(site, notices)
    by_user: dict[str, _Waste] = {}
    for number, row in enumerate(ended.in_period(since, None, users)):
        job = row.job
        if job.owner and any(kind.is_worth_a_mail for kind in verdicts.kinds_of(job)):
            waste = by_user.setdefault(job.owner, _Waste())
            waste.jobs += 1
            waste.core_hours += job.wasted_core_hours or 0
            waste.gpu_hours += job.wasted_gpu_hours or 0
            waste.score += job.waste_score or 0
            add = heapq.heappush if len(waste.worst) < MOST_JOBS else heapq.heappushpop
            add(waste.worst, (job.waste_score or 0, number, row))
    digests = []
    for user, waste in sorted(by_user.items(), key=lambda item: -item[1].score):
        if waste.score >= site.config[notify_settings.MIN_HOURS]:
            worst = [ended.examined(row) for *_, row in sorted(waste.worst, reverse=True)]
            digests.append(Digest(user, worst, waste.jobs, waste.core_hours, waste.gpu_hours))
    return digests


def due(
    site: Site, notices: Notices, digests: Sequence[Digest], last_told: Mapping[str, int]
) -> Iterator[Digest]:
    days = site.config[notify_settings.DAYS]
    for digest in digests:
        if time.time() - last_told.get(digest.user, 0) < days * DAY - EARLY_SECONDS:
            notices.warnings.append(f"{digest.user} was told less than {days} days ago")
        elif not _LOGIN_NAME.fullmatch(digest.user):
            notices.warnings.append(f"{excerpt(digest.user)} makes no mail address")
        else:
            yield digest
