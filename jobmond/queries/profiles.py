"""Which jobs of an answer come with their profile: those that were asked for by id."""

from __future__ import annotations

from jobmond.errors import ReadError
from jobmond.history import lookup
from jobmond.model import HOLDING, Run
from jobmond.notices import Notices
from jobmond.queries import past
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
        with past.history(site, notices) as history:
            stored = {
                (backend, run.id): run
                for backend in backends
                for run in lookup.going_on(history, backend)
            }
    except ReadError:  # an account that may not read the history still gets the rest
        return answer
    rows = [_with(row, stored.get((row.poll.backend, row.job.id))) for row in answer.rows]
    return answer._replace(rows=rows)


def _with(row: Row, run: Run | None) -> Row:
    """A run that was last seen before the job started is an earlier one."""
    job = row.job
    if not run or job.state not in HOLDING or (run.end_time or 0) <= (job.start_time or 0):
        return row
    return row._replace(job=job._replace(profile=run.profile, busiest_cores=run.busiest_cores))
