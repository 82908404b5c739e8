"""A poll as a public output may see it."""

from __future__ import annotations

from types import MappingProxyType

from jobmond.analysis.poll import Poll
from jobmond.analysis.rosters import ACCOUNT
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.model import Job
from jobmond.toolkit.memo import Memo


class Privacy:
    def __init__(self, config: Config) -> None:
        self._hide_names = config[settings.HIDE_JOB_NAMES]
        self._hide_owners = config[settings.HIDE_OWNERS]
        self._hidden = Memo(self.public_job)

    def public_view(self, poll: Poll) -> Poll:
        if poll.accounted:  # which only the history needs
            poll = poll._replace(accounted=())
        if not (self._hide_names or self._hide_owners):
            return poll
        self._hidden.next_poll()
        # A reservation is often named after its owner or its work.
        nameless = [reservation._replace(name=None) for reservation in poll.overview.reservations]
        strays = [
            stray._replace(
                owner=None if self._hide_owners else stray.owner,
                command=None if self._hide_names else stray.command,
            )
            for stray in poll.overview.strays
        ]
        poll = poll._replace(
            jobs=poll.jobs and tuple(map(self._hidden, poll.jobs)),
            overview=poll.overview._replace(reservations=nameless, strays=strays),
        )
        return _without_owners(poll) if self._hide_owners else poll

    def public_job(self, job: Job) -> Job:
        # A reason is free text, as in "Job held by USER"; its class stays. Paths hold names too.
        reason = None if self._hide_names or self._hide_owners else job.reason
        job = job._replace(reason=reason, work_dir=None, error_file=None)
        if (self._hide_names or self._hide_owners) and job.reservation != job.queue:
            job = job._replace(reservation=None)
        if self._hide_owners and job.scheduler_state:
            # As in "CANCELLED by UID", which may also be said of a run that was requeued.
            before = " " if job.outcome == "cancelled" else " by "
            job = job._replace(scheduler_state=job.scheduler_state.partition(before)[0])
        if self._hide_names:
            numbered = enumerate(job.categories, 1)
            categories = tuple(category._replace(name=str(number)) for number, category in numbered)
            job = job._replace(name=None, categories=categories)
        return job._replace(owner=None, account=None) if self._hide_owners else job


def _without_owners(poll: Poll) -> Poll:
    queues = [queue._replace(top_holder=None, top_waiter=None) for queue in poll.overview.queues]
    overview = poll.overview._replace(queues=queues, users=(), accounts=(), callers=())
    figures = {key: figure for key, figure in poll.figures.items() if key.group != ACCOUNT}
    return poll._replace(overview=overview, figures=MappingProxyType(figures))
