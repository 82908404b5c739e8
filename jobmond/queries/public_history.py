"""The jobs page's questions, answered within the privacy settings.

A question is the page's URL parameters, by name.
"""

from __future__ import annotations

import itertools
import json
import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast, get_args

from jobmond.analysis import outlook, verdicts
from jobmond.analysis.arrays import is_over, tally
from jobmond.analysis.privacy import Privacy
from jobmond.analysis.recent import counts_against_its_nodes
from jobmond.config import settings
from jobmond.errors import UsageError
from jobmond.history import lookup
from jobmond.history.filters import Filters
from jobmond.history.period import COLUMN_OF
from jobmond.history.store import LATEST_TIME
from jobmond.model import HOLDING, WAITING, Job, ReasonClass, Run
from jobmond.notices import Notices
from jobmond.queries import digest_effect, outages, past_alerts, report, year
from jobmond.queries.arrays import Array, array_with, stored_array, summary
from jobmond.queries.ended_jobs import EndedJobs, stored_runs
from jobmond.queries.job_rows import Row, as_one_array
from jobmond.queries.periods import parse_month, parse_period, parse_year
from jobmond.queries.report import Question as ReportQuestion
from jobmond.site import Site
from jobmond.toolkit import ranges
from jobmond.toolkit.numbers import parse_int

MOST_CHARACTERS, MOST_WORDS = 200, 5  # of a value, and of a search
PAGE_RUNS, MOST_PAGES = 100, 1000
PAGE_ALERTS = 300
MOST_TASKS = 20_000  # behind the rows of a page
MOST_COUNTED = 100_000  # runs, for a search's total
_OTHER_SPACES = re.compile(r"[^\S\0-\x7f]")  # such as a no-break one, in pasted text

Question = Mapping[str, str]
_Entry = tuple[str, Sequence[Run]]  # a backend, with one run or those of an array


class Total(NamedTuple):
    runs: int
    is_exact: bool  # or else there are at least so many


class Runs(NamedTuple):
    rows: Sequence[Row]  # the latest first
    has_more: bool
    chosen: Row | None = None  # to be shown in full
    array: Array | None = None
    total: Total | None = None  # of a search


def parse_question(text: bytes) -> Question:
    try:
        question = json.loads(text)
    except (ValueError, RecursionError):
        question = None
    if not isinstance(question, dict) or set(map(type, question.values())) - {str}:
        raise UsageError("the question has to be a JSON object whose values are text")
    question = {key: _OTHER_SPACES.sub(" ", value) for key, value in question.items()}
    if any(len(value) > MOST_CHARACTERS or not value.isprintable() for value in question.values()):
        raise UsageError(f"a value may have at most {MOST_CHARACTERS} characters, all printable")
    return {key: value.strip() for key, value in question.items() if value.strip()}


class PublicHistory:
    def __init__(self, site: Site, notices: Notices, history: sqlite3.Connection) -> None:
        self.site, self._history = site, history
        self.hides_owners = site.config[settings.HIDE_OWNERS]
        self.hides_names = site.config[settings.HIDE_JOB_NAMES]
        self._ended = EndedJobs(site, notices, history)
        self._privacy = Privacy(site.config)

    def search(self, question: Question) -> Runs:
        """Hidden values cannot be searched: whether a run matches one would give it away."""
        if self.hides_owners and question.keys() & set(report.OF_OWNERS):
            raise UsageError("this site hides owners and accounts, so they cannot be searched")
        page = question.get("page", "1")
        if not page.isdecimal() or not 1 <= int(page) <= MOST_PAGES:
            raise UsageError(f"a search has pages 1 to {MOST_PAGES:,}; give it an earlier end")
        names = verdicts.parse_names(question["verdict"]) if "verdict" in question else set()
        search = self._as_search(self._as_stored(question), names)
        found = lookup.newest(self._history, search)
        if names:
            found = (run for run in found if verdicts.has_one_of(self._ended.row(*run).job, names))
        if "blamed" in question:
            found = (run for run in found if counts_against_its_nodes(self._ended.row(*run).job))
        names_a_task = any(ranges.TASK_ID.fullmatch(word) for word in search.words)
        is_folded = "fold" in question and not names_a_task
        taken = itertools.count()
        entries = self._entries((run for run, _ in zip(found, taken)), is_folded)
        for _ in range(int(page) - 1):
            _page_of(entries)
        rows = [self._entry_row(*entry) for entry in _page_of(entries)]
        has_more = next(entries, None) is not None
        total = Total(next(taken), not has_more)
        if has_more and not (names or "blamed" in question):  # SQL alone cannot count those
            runs = lookup.count(self._history, search, MOST_COUNTED)
            total = Total(runs, runs < MOST_COUNTED)
        return Runs(rows, has_more, total=total)

    def _as_search(self, question: Question, verdict_names: set[str]) -> lookup.Search:
        words = question.get("q", "").split()
        if len(words) > MOST_WORDS:
            raise UsageError(f"search for at most {MOST_WORDS} words")
        columns = {**COLUMN_OF, "backend": "backend"}
        since, until = _period(question)
        are_stored = all(verdicts.KINDS[name].needs_watching for name in verdict_names)
        return lookup.Search(
            since or 0,
            LATEST_TIME if until is None else until,
            {column: question[key] for key, column in columns.items() if key in question},
            words,
            ["id"] if self.hides_names else ["id", "name"],
            question.get("state", ""),
            question.get("node", ""),
            sorted(verdict_names) if are_stored else (),  # far quicker than judging each run
        )

    def _entries(self, found: Iterable[lookup.Found], is_folded: bool) -> Iterator[_Entry]:
        """An array comes once and whole, in the place of its first run that is found."""
        told: set[tuple[str, str, int | None]] = set()
        for backend, run in found:
            if (backend, run.id, run.end_time) in told:
                continue
            tasks = is_folded and stored_array(self._history, backend, run)
            told.update((backend, task.id, task.end_time) for task in tasks or ())
            yield backend, tasks or [run]

    def _entry_row(self, backend: str, runs: Sequence[Run]) -> Row:
        if len(runs) == 1:
            return self._public((backend, runs[0]))
        longest = max(runs, key=lambda run: (run.end_time or 0) - (run.start_time or math.inf))
        end = max(run.end_time or 0 for run in runs if is_over(run))
        return as_one_array(self._public((backend, longest)), tally(runs), end)

    def job(self, question: Question) -> Runs:
        """The runs of `BACKEND:ID` or of its parts. A bare id means the last to have had it."""
        asked = question.get("job", "")
        named = re.fullmatch(r"([a-z]\w*):(.*)", asked)
        job_id, backends = (named[2], [named[1]]) if named else (asked, [])
        runs = stored_runs(self._history, job_id, backends)
        runs.sort(key=lambda found: (found[1].end_time, found[1].id), reverse=True)
        runs = [(backend, run) for backend, run in runs if backend == runs[0][0]]
        wanted = [found for found in runs if str(found[1].end_time) == question.get("run")] or runs
        chosen = array = None
        if len({run.id for _, run in runs}) == 1:
            row = self._ended.row(*wanted[0])
            chosen = self._ended.examined(self._shown(row), row.job)
        elif runs and (tasks := array_with(wanted[0][1], (run for _, run in runs))):
            rows = [self._ended.row(runs[0][0], run) for run in tasks]
            array = summary(self.site, self._ended, rows, self._shown)
        shown = list(map(self._public, runs[:PAGE_RUNS]))
        return Runs(shown, len(runs) > PAGE_RUNS, chosen, array)

    def waiting(self, question: Question) -> tuple[str, str]:
        """Why it waits and what to do, for a job that the page has from Ganglia."""
        name, _, job_id = question.get("job", "").partition(":")
        state, kind = question.get("state"), question.get("reason_class", "unstated")
        if not job_id or state not in WAITING or kind not in get_args(ReasonClass):
            raise UsageError("name the job as BACKEND:ID, with its state and its reason's class")
        job = Job(
            job_id, state, reason=question.get("reason"), reason_class=cast(ReasonClass, kind)
        )
        job = job._replace(
            can_never_start="can_never_start" in question,
            short_of=question.get("short_of"),
            limit_name=question.get("limit_name"),
            limit_value=parse_int(question.get("limit_value")),
            limit_used=parse_int(question.get("limit_used")),
        )
        return outlook.cause_and_advice(job, self.site.backends.get_or_blank(name))

    def outages(self, question: Question) -> outages.Outages:
        """One node's. Of a job they tell only its id and its end, which no setting hides."""
        if "node" not in question:
            raise UsageError("name the node")
        names, backends = [question["node"]], question.get("backend", "").split()[:1]
        return outages.of_site(self.site, self._history, *_period(question), names, backends)

    def report(self, question: Question, is_whole: bool) -> report.Report:
        asked = self._of_a_report(question, "user")._replace(is_whole=is_whole)
        if is_whole:
            sent = digest_effect.digests_sent(self.site, Notices([], []))
            asked = asked._replace(digests_sent=sent)
        return report.answer(self._history, asked, self.site.config)

    def year(self, question: Question) -> year.Year:
        return year.answer(self._history, self._of_a_report(question, "account"), self.site.config)

    def alerts(self, question: Question) -> past_alerts.PastAlerts:
        backends = question.get("backend", "").split()[:1]
        found = past_alerts.in_period(self._history, _period(question), backends, most=PAGE_ALERTS)
        return found._replace(events=[event.without_cause() for event in found.events])

    def _of_a_report(self, question: Question, usual_by: str) -> ReportQuestion:
        if self.hides_owners and question.keys() & set(report.OF_OWNERS):
            raise UsageError("this site hides owners and accounts, so they cannot be filtered by")
        question = self._as_stored(question)
        names = verdicts.parse_names(question["verdict"]) if "verdict" in question else set()
        users, accounts, queues, hosts, states = (
            {question[key]} if key in question else set()
            for key in ("user", "account", "queue", "node", "state")
        )
        return ReportQuestion(
            *_period(question),
            question.get("backend", "").split()[:1],
            report.parse_by([question.get("by", usual_by)]),
            hides_owners=self.hides_owners,
            filters=Filters(users, accounts, queues, hosts, states, bool(names), names),
        )

    def _as_stored(self, question: Question) -> Question:
        """With the names in the letter case that the history has."""
        names = {
            key: lookup.spelling(self._history, column, question[key])
            for key, column in COLUMN_OF.items()
            if key in question
        }
        if "node" in question:
            names["node"] = lookup.spelling_of_host(self._history, question["node"])
        return {**question, **names}

    def _public(self, found: lookup.Found) -> Row:
        """Judged first, since an owner may be exempt."""
        return self._shown(self._ended.row(*found))

    def _shown(self, row: Row) -> Row:
        job = self._privacy.public_job(row.job)
        # The page asks for a job that the scheduler no longer lists, so it may not be running.
        return row._replace(job=job._replace(state="unknown") if job.state in HOLDING else job)


def _page_of(entries: Iterator[_Entry]) -> list[_Entry]:
    """Large arrays make it shorter, so that it comes in time."""
    page, runs = [], 0
    for entry in entries:
        page.append(entry)
        runs += len(entry[1])
        if len(page) == PAGE_RUNS or runs >= MOST_TASKS:
            break
    return page


def _period(question: Question) -> tuple[int | None, int | None]:
    if "month" in question:
        return parse_month(question["month"])
    if "year" in question:
        return parse_year(question["year"])
    since, until = parse_period(question.get("since"), question.get("until"))
    if since is not None and until is not None and until <= since:
        raise UsageError("the period has to end after it begins; its end is the first day left out")
    return since, until
