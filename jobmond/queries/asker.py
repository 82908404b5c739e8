"""What one account may see of the history: all of her own runs, and of others' what is public."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence, Set
from typing import Any

from jobmond.analysis.privacy import Privacy
from jobmond.config import settings
from jobmond.errors import UsageError
from jobmond.model import Job, Run
from jobmond.notices import Notices
from jobmond.queries.ended_jobs import EndedJobs
from jobmond.queries.job_rows import Row
from jobmond.site import Site
from jobmond.toolkit import runs

# The stored text that `Privacy` is known to look after. Any other is only ever its owner's.
LOOKED_AFTER = {
    "id", "state", "outcome", "scheduler_state", "owner", "account", "queue", "node_side_id",
    "name", "qos", "hosts", "dialect", "reason", "profile",
}  # fmt: skip
_TEXT = [name for name, hint in Run.__annotations__.items() if "str" in str(hint)]
_ONLY_ITS_OWNERS: dict[str, Any] = {name: None for name in _TEXT if name not in LOOKED_AFTER}
_OF_A_JOB: dict[str, Any] = {name: None for name in _ONLY_ITS_OWNERS if name in Job._fields}


class Asker:
    def __init__(self, site: Site, name: str) -> None:
        self.site, self.name = site, name
        self._hides_owners: bool = site.config[settings.HIDE_OWNERS]
        self._hides_names: bool = site.config[settings.HIDE_JOB_NAMES]
        self._privacy = Privacy(site.config)

    def job(self, job: Job) -> Job:
        if job.owner == self.name:
            return job
        return self._privacy.public_job(job)._replace(**_OF_A_JOB)

    def run(self, run: Run) -> Run:
        if run.owner == self.name:
            return run
        public = self.job(runs.to_job(run._replace(hosts=None)))
        shown = {name: getattr(public, name) for name in LOOKED_AFTER - {"hosts"}}
        return run._replace(**shown, **_ONLY_ITS_OWNERS)

    def may_see_like_runs_of(self, owner: str | None) -> bool:
        """They are found by owner and name, so another's would tell whose runs belong together."""
        return owner == self.name or not (self._hides_owners or self._hides_names)

    def owners_for(self, users: Set[str], goes_by_owner: bool) -> Set[str]:
        """Whose runs a question may cover; empty for everyone's.

        To filter or group by a hidden value would give it away, so that covers only her own.
        """
        if not self._hides_owners or not (users or goes_by_owner):
            return users
        if users - {self.name}:
            raise UsageError(f"this site hides owners, so --user can only be {self.name}")
        return {self.name}


class ShownRuns(EndedJobs):
    """Its rows have lost what is hidden before any filter sees them."""

    def __init__(self, asker: Asker, history: sqlite3.Connection, backends: Sequence[str]) -> None:
        super().__init__(asker.site, Notices([], []), history)
        self._asker, self._backends = asker, backends

    def in_period(
        self, since: int | None, until: int | None, owners: Sequence[str]
    ) -> Iterator[Row]:
        rows = super().in_period(since, until, owners)
        return (row for row in rows if not self._backends or row.poll.backend in self._backends)

    def row(self, backend: str, run: Run) -> Row:
        """Judged first, since an owner may be exempt."""
        row = super().row(backend, run)
        return row._replace(job=self._asker.job(row.job))
