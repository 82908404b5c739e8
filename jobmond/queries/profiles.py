"""Which jobs of an answer come with their profile: those that were asked for by id."""

from __future__ import annotations

from jobmond.errors import JobmondError
from jobmond.history import lookup
from jobmond.model import HOLDING, Run
from jobmond.notices import Notices
from jobmond.queries import past, remote
from jobmond.queries.job_rows import Row
from jobmond.queries.jobs import Answer, Question
from jobmond.site import Site


def settled(site: Site, notices: Notices, question: Question, answer: Answer) -> Answer:
    if not answer.rows or question.is_of_the_past:
        return answer
    if not question.ids:
        return answer._replace(rows=[row.without_profile() for row in answer.rows])
    backends = {row.poll.backend for row in answer.rows if row.job.state in HOLDING}
    if not backends or site.options.inputs:
        return answer
    try:
        found = _going_on(site, notices, question, sorted(backends))
        stored = {(backend, run.id): run for backend, run in found}
    except JobmondError:  # an account that may not read the history still gets the rest
        return answer
    rows = [_with(row, stored.get((row.poll.backend, row.job.id))) for row in answer.rows]
    return answer._replace(rows=rows)


def _going_on(
    site: Site, notices: Notices, question: Question, backends: list[str]
) -> list[lookup.Found]:
    if service := remote.service_for(site):
        found = (found for asked in question.ids for found in service.runs(asked, backends))
        return [(backend, run) for backend, run in found if run.state in HOLDING]
    with past.history(site, notices) as history:
        return [(name, run) for name in backends for run in lookup.going_on(history, name)]


def _with(row: Row, run: Run | None) -> Row:
    """A run that was last seen before the job started is an earlier one."""
    job = row.job
    if not run or job.state not in HOLDING or (run.end_time or 0) <= (job.start_time or 0):
        return row
    return row._replace(job=job._replace(profile=run.profile, busiest_cores=run.busiest_cores))
