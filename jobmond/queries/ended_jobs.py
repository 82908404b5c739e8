"""Jobs that have ended: from the history, and from the scheduler's accounting."""

from __future__ import annotations

import contextlib
import itertools
import re
import sqlite3
import time
import weakref
from collections.abc import Hashable, Iterator, Sequence

from jobmond.analysis import arrays, likeness, postmortem
from jobmond.analysis.judge import Judge
from jobmond.analysis.poll import Poll
from jobmond.analysis.postmortem import PostMortem
from jobmond.backend import Accounting
from jobmond.errors import JobmondError, NotOffered, ReadError
from jobmond.history import like_runs, lookup, old_months
from jobmond.history.file import HistoryError
from jobmond.history.matching import reconcile
from jobmond.history.store import LATEST_TIME
from jobmond.model import ENDED, HOLDING, Job, Run
from jobmond.notices import Notices
from jobmond.polling import collector_settings
from jobmond.polling.policy import Policy
from jobmond.queries import job_ids, past, remote
from jobmond.queries.job_rows import Row
from jobmond.site import Site
from jobmond.toolkit import ranges, runs


class EndedJobs:
    def __init__(
        self, site: Site, notices: Notices, history: sqlite3.Connection | None = None
    ) -> None:
        self._site, self._notices, self._history = site, notices, history
        self._judge = Judge(site.config)
        self._now = time.time()
        self._service = None if history else remote.service_for(site)
        self.history_error: str | None = None  # why `with_id` could not search it

    def in_period(
        self, since: int | None, until: int | None, owners: Sequence[str]
    ) -> Iterator[Row]:
        chosen = past.chosen_backends(self._site)
        with self._opened() as history:
            self._notices.warnings.extend(
                old_months.missing_from_list(history, since, until, chosen)
            )
            for backend, run in lookup.in_period(history, since or 0, until or LATEST_TIME, owners):
                if not chosen or backend in chosen:
                    yield self.row(backend, run)

    def with_id(self, asked: str, rows: Sequence[Row], polls: Sequence[Poll]) -> list[Row]:
        """What the scheduler lists under the id, completed from the history and from accounting."""
        listed = job_ids.find(rows, asked)
        ended = list(filter(_has_ended, listed))
        whole = job_ids.whole(asked)
        is_array = any(arrays.number_of(row.job) == whole for row in listed)
        if not (ended or is_array) and job_ids.named(listed, asked):
            return [*listed, *self._earlier_runs(listed, polls)]
        accounts = [*self._stored(asked, polls), *map(_as_watched, ended)]
        known = _reconciled(accounts)
        has_final_use = any(run.cpu_seconds and not run.is_watched for _, run in known[-1:])
        if (ended or is_array or not listed) and not has_final_use:
            known = _reconciled([*accounts, *self._accounted(whole if is_array else asked, polls)])
        return self._each_examined(job_ids.find(self._merged(listed, known), asked))

    def row(self, backend: str, run: Run) -> Row:
        job = runs.to_job(run)
        job = job._replace(end_time=None) if job.state in HOLDING else job
        return Row(Poll(backend, self._now, self._now), self._judged(job, run))

    def examined(self, row: Row, unhidden: Job | None = None) -> Row:
        """With a post-mortem, if it is over. Like runs are found by the job as it is `unhidden`."""
        if not _is_over(row.job):
            return row
        return row._replace(post_mortem=self.examined_together([row], unhidden))

    def examined_together(
        self, tasks: Sequence[Row], unhidden: Job | None = None, going_on: Sequence[Row] = ()
    ) -> PostMortem:
        """One advice for these ended tasks of an array. The history may lack those `going_on`."""
        name, jobs = tasks[0].poll.backend, [row.job for row in tasks]
        chief = postmortem.chief(jobs)
        named = chief._replace(owner=unhidden.owner, name=unhidden.name) if unhidden else chief
        known = [runs.from_job(row.job) for row in going_on]
        like = self._like_runs(name, named)
        known += [run._replace(owner=chief.owner) for run in like or ()]
        found = postmortem.examine_together(jobs, self._site.backends.get_or_blank(name), known)
        return found.without_advice() if like is None else found

    def _earlier_runs(self, listed: Sequence[Row], polls: Sequence[Poll]) -> list[Row]:
        """Of jobs that wait or run again. A listing does not say what ended those runs."""
        rows = []
        for row in filter(lambda row: row.job.restarts != 0, listed):
            job = row.job
            accounts = [found for found in self._stored(job.id, polls) if _precedes(found, row)]
            if sum(not run.is_watched for _, run in accounts) < (job.restarts or 0):
                told = self._accounted(job.id, [row.poll])
                accounts += [found for found in told if _precedes(found, row)]
            rows += [self.row(*found) for found in reversed(_reconciled(accounts))]
        return self._each_examined(rows)

    def _each_examined(self, rows: Sequence[Row]) -> list[Row]:
        """Like ones share their evidence, or else an array would cost the square of its tasks."""
        alike: dict[tuple[str, Hashable], list[int]] = {}
        for place, row in enumerate(rows):
            if _is_over(row.job):
                alike.setdefault((row.poll.backend, likeness.kind_of(row.job)), []).append(place)
        examined = list(rows)
        for (name, _), places in alike.items():
            jobs = [rows[place].job for place in places]
            like = self._like_runs(name, postmortem.chief(jobs))
            backend = self._site.backends.get_or_blank(name)
            for place, found in zip(places, postmortem.examine_each(jobs, backend, like or ())):
                post_mortem = found.without_advice() if like is None else found
                examined[place] = rows[place]._replace(post_mortem=post_mortem)
        return examined

    def _like_runs(self, backend: str, job: Job) -> list[Run] | None:
        """None if they are another's, and the site hides them."""
        if self._service:
            with self._unless_refused():
                return self._service.like_runs(backend, job)
            return []
        try:
            with self._opened() as history:
                return like_runs.of(history, backend, job, int(self._now))
        except ReadError:  # without a history, the job is its only evidence
            return []

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if self._site.options.live and not self._history:
            with past.history(self._site, self._notices) as history:
                yield history
            return
        if not self._history:  # it is made from files, which are read only once
            stack = contextlib.ExitStack()
            self._history = stack.enter_context(past.history(self._site, self._notices))
            weakref.finalize(self, stack.close)
        yield self._history

    @contextlib.contextmanager
    def _unless_refused(self) -> Iterator[None]:
        """The scheduler may know the job too. A site without the service needs no warning."""
        try:
            yield
        except JobmondError as error:
            if not (self.history_error or isinstance(error, remote.NotEnabled)):
                self._notices.warnings.append(str(error))
            self.history_error = str(error)

    def _in_history(self, asked: str) -> list[lookup.Found]:
        if self._service:
            with self._unless_refused():
                return self._service.runs(asked, past.chosen_backends(self._site))
            return []
        try:
            with self._opened() as history:
                return stored_runs(history, asked, past.chosen_backends(self._site))
        except ReadError as error:
            self.history_error = str(error) if isinstance(error, HistoryError) else None
            return []

    def _stored(self, asked: str, polls: Sequence[Poll]) -> Iterator[lookup.Found]:
        answered = [poll.backend for poll in polls if poll.jobs is not None]
        for backend, run in self._in_history(asked):
            # If it were still running, the scheduler would have the last word.
            is_stale = run.state in HOLDING and backend in answered
            yield backend, run._replace(state="unknown") if is_stale else run

    def _accounted(self, asked: str, polls: Sequence[Poll]) -> Iterator[lookup.Found]:
        site = self._site
        if not site.options.live or site.options.from_ganglia:
            return
        for backend in [site.backends.get(poll.backend) for poll in polls]:
            for kind in backend.collector_types:
                is_on = site.config[collector_settings.switch(backend.name, kind)]
                if not (is_on and issubclass(kind, Accounting)):
                    continue
                # The poll's runner has been closed.
                fresh = type(backend)(backend.name, backend.config, site.backends.runner())
                try:
                    told = kind(fresh).runs_of(job_ids.without_server(asked))
                    allowed = Policy(site.config, site.domain).applied_to(told)
                    yield from zip(itertools.repeat(backend.name), allowed)
                except NotOffered:
                    pass
                except ReadError as error:
                    self._notices.warnings.append(f"{backend.name}: no accounting: {error}")

    def _merged(self, listed: Sequence[Row], known: Sequence[lookup.Found]) -> list[Row]:
        """A row for each run. An ended job that is listed takes the place of its latest run."""
        unmatched = {(row.poll.backend, row.job.id): row for row in listed}
        rows = []
        for backend, run in reversed(known):
            row = unmatched.get((backend, run.id))
            if row is None:
                rows.append(self.row(backend, run))
            elif _has_ended(row) and (row.job.start_time or 0) <= (run.start_time or 0):
                rows.append(Row(row.poll, self._judged(_completed(row.job, run), run)))
                del unmatched[backend, run.id]
        return [*unmatched.values(), *rows]

    def _judged(self, job: Job, run: Run) -> Job:
        return self._judge.judge_ended(job, was_cleared=run.verdicts == ())


def stored_runs(
    history: sqlite3.Connection, asked: str, backends: Sequence[str] = ()
) -> list[lookup.Found]:
    """The runs of that id, or else those of its parts. Without `backends`, of any."""
    asked = job_ids.without_server(asked)
    # In a record, and so in a link, `7_1` may be `7[1]`.
    spellings = [asked, re.sub(r"^(\d+)\[(\d+)\]$", r"\1_\2", asked)]
    if re.search(r"\[(?!\d+\])", asked):  # waiting tasks, which have since run apart
        spellings.append(ranges.array_of(asked))
    for job_id in filter(None, spellings):
        candidates = [
            (backend, run)
            for backend, run in lookup.with_id(history, job_id)
            if not backends or backend in backends
        ]
        exact = [(backend, run) for backend, run in candidates if run.id == job_id]
        parts = [(backend, run) for backend, run in candidates if job_ids.is_part(run, job_id)]
        tasks = [(backend, run) for backend, run in parts if arrays.number_of(run) == job_id]
        is_of_one_backend = len({backend for backend, _ in (*exact, *tasks)}) == 1
        is_reused = exact and tasks and is_of_one_backend and _last_end(tasks) > _last_end(exact)
        if is_reused or (exact and tasks and asked != job_id):
            return tasks  # a plain job has had the array's id
        if exact or parts:
            return exact or parts
    return []


def _last_end(found: Sequence[lookup.Found]) -> int:
    return max(run.end_time or 0 for _, run in found)


def _completed(listed: Job, run: Run) -> Job:
    """The run as a job, with what else the listing knows if that is of the same run."""
    job = runs.to_job(run)
    if listed.start_time not in (None, run.start_time):
        return job
    return listed._replace(**{field: value for field, value in job._asdict().items() if value})


def _precedes(found: lookup.Found, listed: Row) -> bool:
    """Whether it is an earlier run of the job, and not its present one or another job's."""
    (backend, run), job = found, listed.job
    if (backend, run.id) != (listed.poll.backend, job.id) or not (run.start_time and run.end_time):
        return False
    if run.state in HOLDING or (job.start_time and run.start_time >= job.start_time):
        return False
    if job.restarts is None:  # as in LSF, where a job keeps its time of submission
        is_over = bool(run.outcome) and run.end_time <= (job.start_time or run.end_time)
        return is_over and bool(job.submit_time) and run.submit_time == job.submit_time
    return (run.restarts or 0) < job.restarts and job.owner in (None, run.owner)


def _has_ended(row: Row) -> bool:
    return row.job.state in ENDED


def _is_over(job: Job) -> bool:
    return job.state in ENDED or (job.state == "unknown" and bool(job.end_time))


def _as_watched(row: Row) -> lookup.Found:
    run = runs.from_job(row.job)
    end = run.end_time or int(row.poll.as_of)
    return row.poll.backend, run._replace(end_time=end, is_watched=True)


def _reconciled(accounts: Sequence[lookup.Found]) -> list[lookup.Found]:
    """Each run once, in the order of their ends."""
    by_id: dict[tuple[str, str], list[Run]] = {}
    for backend, run in accounts:
        by_id.setdefault((backend, run.id), []).append(run)
    merged = [(backend, run) for (backend, _), alike in by_id.items() for run in reconcile(alike)]
    return sorted(merged, key=lambda found: found[1].end_time or 0)
