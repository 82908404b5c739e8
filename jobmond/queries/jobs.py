"""Which jobs run, wait or have run? And what is there to say of this one?"""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Sequence, Set
from typing import NamedTuple

from jobmond.analysis import down_hosts, emptying, outlook
from jobmond.analysis.arrays import number_of
from jobmond.analysis.efficiency import with_run_time
from jobmond.analysis.poll import Poll
from jobmond.analysis.verdicts import has_one_of
from jobmond.errors import JobmondError, ReadError, UsageError, excerpt
from jobmond.model import STATES_IN_ORDER, WAITING, Job
from jobmond.notices import Notices
from jobmond.queries import arrays, job_ids, past, remote
from jobmond.queries.arrays import Array
from jobmond.queries.ended_jobs import EndedJobs
from jobmond.queries.job_rows import PackedRows, Row, Rows
from jobmond.queries.polls import of_jobs
from jobmond.site import Site
from jobmond.toolkit import hostlist
from jobmond.toolkit.terminal import counted, moment

MOST_LISTED = 200_000
MOST_OUTLOOKS = 50  # each takes a pass over all jobs


class Question(NamedTuple):
    """An empty filter lets every job through."""

    ids: Sequence[str]
    users: Set[str]
    accounts: Set[str]
    queues: Set[str]
    hosts: Set[str]
    states: Set[str]  # or outcomes, or "ending"
    only_wasteful: bool
    since: int | None
    until: int | None
    verdicts: Set[str] = frozenset()  # narrows `only_wasteful`
    running_at: int | None = None

    @property
    def is_of_the_past(self) -> bool:
        return (self.since, self.until) != (None, None)

    @property
    def has_filters(self) -> bool:
        named = self.users, self.accounts, self.queues, self.hosts, self.states
        return any(named) or self.only_wasteful or self.running_at is not None

    def matches(self, job: Job) -> bool:
        words = job.state, job.outcome, "ending" if job.is_ending else None
        hosts = (name for host in job.hosts for name in (host, host.partition(".")[0]))
        return (
            (not self.users or job.owner in self.users)
            and (not self.accounts or job.account in self.accounts)
            and (not self.queues or not self.queues.isdisjoint(job.queues))
            and (not self.states or not self.states.isdisjoint(words))
            and (not self.hosts or not self.hosts.isdisjoint(hosts))
            and (not self.only_wasteful or bool(job.verdicts))
            and (not self.verdicts or has_one_of(job, self.verdicts))
        )


EVERY_JOB = Question((), set(), set(), set(), set(), set(), False, None, None)


class Answer(NamedTuple):
    rows: Rows | None  # None if there is no list to show; the polls or the notices say why
    polls: Sequence[Poll] = ()
    total: int = 0  # before the filters
    measurable: int = 0  # the running jobs, or the runs
    measured: int = 0  # of those, the ones whose use is known
    arrays: Sequence[Array] = ()  # those that were asked for, whole; of one id, the latest first

    @property
    def lacks_usage(self) -> bool:
        return any(poll.lacks_usage for poll in self.polls)


def answer(site: Site, notices: Notices, question: Question) -> Answer:
    found = (_of_the_past if question.is_of_the_past else _of_the_present)(site, notices, question)
    if question.only_wasteful and found.rows:
        found.rows.sort(key=lambda row: -row.waste)
    return found


def _of_the_present(site: Site, notices: Notices, question: Question) -> Answer:
    polls = _polls(site, notices, question)
    has_listing = any(poll.jobs is not None for poll in polls)
    if polls and not has_listing and not any(poll.error for poll in polls):
        raise ReadError("the input lists nodes, not jobs; jobmond nodes shows those")
    rows = [row for poll in polls for row in _rows_of(poll)]
    is_anonymous = site.options.from_ganglia and rows and not any(row.job.owner for row in rows)
    if is_anonymous and (question.users or question.accounts):
        raise ReadError("the head node keeps owners and accounts out of Ganglia; give the job's id")
    summaries: list[Array] = []
    if question.ids:
        ended = EndedJobs(site, notices)
        rows = _with_ids(site, notices, ended, question.ids, rows, polls)
        wholes = set(map(job_ids.whole, question.ids))
        found = arrays.grouped(row for row in rows if number_of(row.job) in wholes)
        summaries = [arrays.summary(site, ended, tasks) for tasks in reversed(found)]
    if not (rows if question.ids else has_listing):
        return Answer(None, polls)
    if not has_listing:  # the history has answered in the scheduler's place
        notices.warnings.extend(poll.failure for poll in polls if poll.failure)
        polls = []
    chosen = sorted((row for row in rows if question.matches(row.job)), key=_order)
    if question.running_at is not None:
        chosen = _running_at(question.running_at, chosen, polls)
    if are_of_one_id(chosen):
        chosen.sort(key=lambda row: -(row.job.end_time or math.inf))
    running = [row.job for row in rows if row.job.state == "running" and row.job.hosts]
    measured = sum(job.cpu_seconds is not None for job in running)
    return Answer(chosen, polls, len(rows), len(running), measured, summaries)


def _running_at(time: int, rows: Sequence[Row], polls: Sequence[Poll]) -> list[Row]:
    if any(time < poll.as_of - emptying.GRACE_SECONDS for poll in polls):
        raise UsageError(f"{moment(time)} is past; for what ran then, give --since and --until")
    return [row for row in rows if emptying.may_run_at(row.job, time, row.poll.as_of)]


def _rows_of(poll: Poll) -> list[Row]:
    jobs: Sequence[Job] = poll.jobs or ()
    if poll.age_seconds is not None:  # a job's record in Ganglia does not have `down_hosts`
        jobs = down_hosts.marked(jobs, poll.nodes or ())
    return [Row(poll, with_run_time(job, poll.as_of)) for job in jobs]


def are_of_one_id(rows: Sequence[Row]) -> bool:
    ids = ((row.poll.backend, row.job.id) for row in rows)
    first = next(ids, None)
    return first is not None and all(other == first for other in ids)


def _polls(site: Site, notices: Notices, question: Question) -> list[Poll]:
    try:
        return of_jobs(
            site, notices, needs_usage=question.only_wasteful, explains=bool(question.ids)
        )
    except JobmondError as error:
        has_history = os.path.isfile(site.history_path) or remote.is_offered(site)
        if not (question.ids and site.options.live and has_history):
            raise
        if isinstance(error, ReadError):
            notices.warnings.append(str(error))
        return []  # a copy of the history, on a host without the scheduler


def _with_ids(
    site: Site,
    notices: Notices,
    ended: EndedJobs,
    ids: Sequence[str],
    rows: Sequence[Row],
    polls: Sequence[Poll],
) -> list[Row]:
    by_id = {asked: ended.with_id(asked, rows, polls) for asked in ids}
    misses = [
        _why_missing(site, asked, polls, ended.history_error) for asked in by_id if not by_id[asked]
    ]
    if misses and ended.history_error in notices.warnings:  # which the misses tell of
        notices.warnings.remove(ended.history_error)
    if len(misses) == len(by_id):
        notices.failures.append(misses[0])
    else:
        notices.warnings.extend(misses)
    distinct = {
        (row.poll.backend, row.job.id, row.job.start_time): row
        for row in itertools.chain(*by_id.values())
    }
    return [
        _with_outlook(site, row) if row.job.state in WAITING and place < MOST_OUTLOOKS else row
        for place, row in enumerate(distinct.values())
    ]


def _why_missing(site: Site, asked: str, polls: Sequence[Poll], history_error: str | None) -> str:
    text = f"no job {excerpt(asked)} is listed"
    if not (history_error or site.options.inputs):
        text += ", or in the history"
    if omitted := sum(poll.omitted for poll in polls):
        return f"{text}; the cap on Ganglia's records left out {counted(omitted, 'job')}"
    if os.path.isfile(asked):
        return f"{text}; each file needs its own --input"
    return f"{text}; {history_error}" if history_error else text


def _with_outlook(site: Site, row: Row) -> Row:
    backend = site.backends.get_or_blank(row.poll.backend)
    return row._replace(outlook=outlook.of(row.job, row.poll, backend))


def _of_the_past(site: Site, notices: Notices, question: Question) -> Answer:
    if not (service := remote.service_for(site)):
        return in_history(EndedJobs(site, notices), question)
    told = service.ask("jobs", backends=past.chosen_backends(site), **question._asdict())
    notices.warnings.extend(told["notes"])
    now = time.time()
    rows = PackedRows(Row(Poll(name, now, now), job) for name, job in remote.unpacked(Job, told))
    return Answer(rows, (), told["total"], told["total"], told["measured"])


def in_history(ended: EndedJobs, question: Question) -> Answer:
    chosen = PackedRows()
    total = measured = 0
    rows = ended.in_period(question.since, question.until, sorted(question.users))
    while batch := list(itertools.islice(rows, 1000)):
        total += len(batch)
        measured += sum(bool(row.job.measured_seconds) for row in batch)
        if question.ids:
            batch = [row for asked in question.ids for row in job_ids.find(batch, asked)]
        else:  # a list would be several times as large with the profiles
            batch = [row.without_profile() for row in batch]
        chosen.extend(row for row in batch if question.matches(row.job))
        if len(chosen) > MOST_LISTED:
            remedy = "shorten the period, or add a filter"
            raise UsageError(f"over {MOST_LISTED:,} runs match; {remedy}")
    chosen.sort(key=lambda row: row.job.end_time or math.inf)
    return Answer(chosen, (), total, total, measured)


def _order(row: Row) -> tuple[int, str, list[str]]:
    state = STATES_IN_ORDER.index(row.job.state if row.job.state in STATES_IN_ORDER else "unknown")
    return state, row.poll.backend, hostlist.natural_order(row.job.id)
