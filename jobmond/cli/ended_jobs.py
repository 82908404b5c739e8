"""The jobs that `jobmond jobs` takes from the history, and from the scheduler's accounting."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Sequence

from jobmond.analysis import postmortem
from jobmond.analysis.poll import Poll
from jobmond.analysis.verdicts import Judge
from jobmond.backend import Accounting
from jobmond.cli import job_ids, past
from jobmond.cli.assembly import Assembly
from jobmond.cli.job_rows import Row
from jobmond.errors import NotOffered, ReadError
from jobmond.history import lookup
from jobmond.history.file import HistoryError
from jobmond.history.matching import reconcile
from jobmond.history.store import LATEST_TIME
from jobmond.model import ENDED, HOLDING, Job, Run
from jobmond.polling import collector_settings
from jobmond.polling.policy import Policy
from jobmond.toolkit import runs


class EndedJobs:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._judge = Judge(assembly.config)
        self._now = time.time()
        self.hindrances: list[str] = []  # why a place could not be searched

    def in_period(
        self, since: int | None, until: int | None, owners: Sequence[str]
    ) -> Iterator[Row]:
        chosen = past.chosen_backends(self._assembly)
        with past.history(self._assembly) as history:
            for backend, run in lookup.in_period(history, since or 0, until or LATEST_TIME, owners):
                if not chosen or backend in chosen:
                    yield self.row(backend, run)

    def with_id(self, asked: str, listed: Sequence[Row], polls: Sequence[Poll]) -> list[Row]:
        """What the scheduler lists under the id, completed from the history and from accounting."""
        exact = job_ids.named(listed, asked)
        if exact and not any(row.job.state in ENDED for row in exact):
            return exact
        listed = exact or job_ids.parts_of(listed, asked)
        answered = [poll.backend for poll in polls if poll.jobs is not None]
        found = [*self._stored(asked, answered), *map(_as_watched, filter(_has_ended, listed))]
        is_final = any(run.cpu_seconds and not run.is_watched for _, run in _reconciled(found)[-1:])
        if not is_final and (not listed or any(map(_has_ended, listed))):
            found += self._accounted(asked, [poll.backend for poll in polls])
        by_id = {(row.poll.backend, row.job.id): row for row in listed}
        earlier, unused = [], dict(by_id)
        for backend, run in reversed(_reconciled(found)):
            row = by_id.get((backend, run.id))
            if not row or (_has_ended(row) and (backend, run.id) not in unused):
                earlier.append(self.row(backend, run))
            elif _has_ended(row) and (row.job.start_time or 0) <= (run.start_time or 0):
                known = {key: one for key, one in runs.to_job(run)._asdict().items() if one}
                is_that_run = row.job.start_time in (None, run.start_time)
                job = row.job._replace(**known) if is_that_run else runs.to_job(run)
                earlier.append(Row(row.poll, self._judged(job, run)))
                del unused[backend, run.id]
        rows = [*unused.values(), *earlier]
        rows = job_ids.named(rows, asked) or job_ids.parts_of(rows, asked)
        return list(map(self.examined, rows))

    def _stored(self, asked: str, answered: Sequence[str]) -> Iterator[lookup.Found]:
        chosen = past.chosen_backends(self._assembly)
        try:
            with past.history(self._assembly) as history:
                found = lookup.with_id(history, job_ids.without_server(asked).removesuffix("[]"))
        except ReadError as error:
            self.hindrances += [str(error)] if isinstance(error, HistoryError) else []
            return
        for backend, run in found:
            if not chosen or backend in chosen:
                # If it were still running, the scheduler would have the last word.
                is_stale = run.state in HOLDING and backend in answered
                yield backend, run._replace(state="unknown") if is_stale else run

    def _accounted(self, asked: str, names: Sequence[str]) -> Iterator[lookup.Found]:
        assembly = self._assembly
        policy = Policy(assembly.config, assembly.domain)
        may_ask = assembly.options.live and not assembly.options.from_ganglia
        for backend in map(assembly.backends.get, names if may_ask else ()):
            for kind in backend.collector_types:
                is_on = assembly.config[collector_settings.switch(backend.name, kind)]
                if not (is_on and issubclass(kind, Accounting)):
                    continue
                # The poll's runner has been closed.
                fresh = type(backend)(backend.name, backend.config, assembly.backends.runner())
                try:
                    found = kind(fresh).runs_of(job_ids.without_server(asked))
                    yield from zip(itertools.repeat(backend.name), policy.applied_to(found))
                except NotOffered:
                    pass
                except ReadError as error:
                    assembly.warnings.append(f"{backend.name}: no accounting: {error}")

    def row(self, backend: str, run: Run) -> Row:
        job = runs.to_job(run)
        job = job._replace(end_time=None) if job.state in HOLDING else job
        return Row(Poll(backend, self._now, self._now), self._judged(job, run))

    def _judged(self, job: Job, run: Run) -> Job:
        return self._judge.judge_ended(job, was_cleared=run.verdicts == "[]")

    def examined(self, row: Row) -> Row:
        """With a post-mortem, if it is over."""
        if not _is_over(row.job):
            return row
        backend = self._assembly.backends.get_or_blank(row.poll.backend)
        return row._replace(post_mortem=postmortem.examine(row.job, backend))


def _has_ended(row: Row) -> bool:
    return row.job.state in ENDED


def _is_over(job: Job) -> bool:
    return job.state in ENDED or (job.state == "unknown" and bool(job.end_time))


def _as_watched(row: Row) -> lookup.Found:
    run = runs.from_job(row.job)
    end = run.end_time or int(row.poll.as_of)
    return row.poll.backend, run._replace(end_time=end, is_watched=True)


def _reconciled(found: Sequence[lookup.Found]) -> list[lookup.Found]:
    """Each run once, in the order of their ends."""
    groups: dict[tuple[str, str], list[Run]] = {}
    for backend, run in found:
        groups.setdefault((backend, run.id), []).append(run)
    merged = [(backend, run) for (backend, _), some in groups.items() for run in reconcile(some)]
    return sorted(merged, key=lambda one: one[1].end_time or 0)
