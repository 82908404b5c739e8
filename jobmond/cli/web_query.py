"""`jobmond web-query`: the history, as the jobs page may show it.

The question is a JSON object of the page's URL parameters. It comes on standard input, so no text
from a URL is ever an argument, and sudo can allow one fixed command line.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import signal
import sqlite3
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any, cast, get_args

from jobmond.analysis import efficiency, outlook
from jobmond.analysis.privacy import Privacy
from jobmond.cli import Parser, job_ids, one_poll, options, past, report, slots
from jobmond.cli.assembly import Assembly
from jobmond.cli.ended_jobs import EndedJobs
from jobmond.cli.job_rows import Row
from jobmond.config import settings
from jobmond.errors import JobmondError, UsageError
from jobmond.ganglia.records import keys
from jobmond.history import lookup
from jobmond.history.report import COLUMN_OF, Period
from jobmond.history.store import LATEST_TIME
from jobmond.model import HOLDING, WAITING, Job, ReasonClass, Run
from jobmond.toolkit import ranges
from jobmond.views import report_page

MOST_SECONDS = 20  # the page gives up sooner, but cannot stop a command of another account
NICENESS = 10  # this may be the scheduler's host
MOST_BYTES, MOST_CHARACTERS, MOST_WORDS = 50_000, 200, 5  # of a question, a value and a search
PAGE_RUNS, MOST_PAGES = 100, 1000
HOSTS_IN_A_LIST = 4
_OTHER_SPACES = re.compile(r"[^\S\0-\x7f]")  # such as a no-break one, in pasted text

Question = Mapping[str, str]
Answer = dict[str, Any]


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Answers one question of the jobs page from the history, within the privacy settings. "
        """It reads JSON such as {"ask": "search", "user": "user01"} from standard input."""
    )
    options.add_shared(parser)


def run(arguments: argparse.Namespace) -> int:
    signal.alarm(MOST_SECONDS)
    os.nice(NICENESS)
    assembly = Assembly(options.chosen(arguments))
    try:
        question = _question(sys.stdin.buffer.read(MOST_BYTES))
        with slots.one(_folders_for_slots(assembly)), past.history(assembly) as history:
            answer = PublicHistory(assembly, history).answer(question)
    except (JobmondError, argparse.ArgumentTypeError) as error:
        is_refusal = isinstance(error, (UsageError, argparse.ArgumentTypeError))
        is_busy = isinstance(error, slots.Busy)
        print(json.dumps({"error": str(error), "is_refusal": is_refusal, "is_busy": is_busy}))
        return 2 if is_refusal else 1
    print(json.dumps(answer))
    return one_poll.conclude(assembly, [])


def _folders_for_slots(assembly: Assembly) -> Iterator[str]:
    """The service's own comes first, since no other account can put a file in the way there."""
    if assembly.options.live:
        yield os.path.dirname(assembly.history_path)
    with contextlib.suppress(OSError):
        yield tempfile.gettempdir()


def _question(text: bytes) -> Question:
    try:
        question = json.loads(text)
    except (ValueError, RecursionError):
        question = None
    if not isinstance(question, dict) or not all(isinstance(v, str) for v in question.values()):
        raise UsageError("the question has to be a JSON object whose values are text")
    question = {key: _OTHER_SPACES.sub(" ", value) for key, value in question.items()}
    if any(len(one) > MOST_CHARACTERS or not one.isprintable() for one in question.values()):
        raise UsageError(f"a value may have at most {MOST_CHARACTERS} characters, all printable")
    return {key: value.strip() for key, value in question.items() if value.strip()}


class PublicHistory:
    def __init__(self, assembly: Assembly, history: sqlite3.Connection) -> None:
        self._assembly, self._history = assembly, history
        self._ended = EndedJobs(assembly)
        self._privacy = Privacy(assembly.config)
        self._hides_owners = assembly.config[settings.HIDE_OWNERS]
        self._hidden_columns = ["owner", "account"] if self._hides_owners else []
        self._hidden_columns += ["name"] if assembly.config[settings.HIDE_JOB_NAMES] else []

    def answer(self, question: Question) -> Answer:
        kinds = {
            "search": self._search,
            "job": self._job,
            "waiting": self._waiting,
            "report": self._report,
            "csv": self._csv,
        }
        if question.get("ask") not in kinds:
            raise UsageError(f"'ask' has to be one of {', '.join(kinds)}")
        return kinds[question["ask"]](question)

    def _search(self, question: Question) -> Answer:
        """Whether a run matches a hidden value would give that value away."""
        columns = {**COLUMN_OF, "backend": "backend"}
        values = {column: question[key] for key, column in columns.items() if key in question}
        if values.keys() & self._hidden_columns:
            raise UsageError("this site hides owners and accounts, so they cannot be searched")
        words = question.get("q", "").split()
        if len(words) > MOST_WORDS:
            raise UsageError(f"search for at most {MOST_WORDS} words")
        since, until = _period(question)
        search = lookup.Search(
            since or 0,
            LATEST_TIME if until is None else until,
            values,
            words,
            [one for one in ("id", "name") if one not in self._hidden_columns],
            question.get("state", ""),
            question.get("node", ""),
        )
        number = question.get("page", "1")
        if not number.isdecimal() or not 1 <= int(number) <= MOST_PAGES:
            raise UsageError(f"a search has pages 1 to {MOST_PAGES:,}; give it an earlier end")
        found = lookup.newest(self._history, search, (int(number) - 1) * PAGE_RUNS, PAGE_RUNS + 1)
        return {
            "runs": [_as_record(self._public(one), HOSTS_IN_A_LIST) for one in found[:PAGE_RUNS]],
            "has_more": len(found) > PAGE_RUNS,
            "hides_owners": self._hides_owners,
        }

    def _job(self, question: Question) -> Answer:
        """The runs of `BACKEND:ID` or of its parts, the latest first; and one of them in full."""
        backend, asked = self._backend_and_id(question.get("job", ""))
        runs = sorted(
            self._runs_of(backend, asked), key=lambda run: (run.end_time, run.id), reverse=True
        )
        of_one_job = runs if len({run.id for run in runs}) == 1 else []
        chosen = [run for run in of_one_job if str(run.end_time) == question.get("run")]
        shown = next(iter(chosen or of_one_job), None)
        rows = [self._public((backend, run)) for run in runs[:PAGE_RUNS]]
        return {
            "job": shown and _as_record(self._ended.examined(self._public((backend, shown)))),
            "runs": [_as_record(row, HOSTS_IN_A_LIST) for row in rows],
            "has_more": len(runs) > PAGE_RUNS,
        }

    def _backend_and_id(self, job: str) -> tuple[str, str]:
        if named := re.fullmatch(r"([a-z]\w*):(.*)", job):
            return named[1], named[2]
        found = lookup.with_id(self._history, job) if job else []
        return max(found, key=lambda one: one[1].end_time or 0)[0] if found else "", job

    def _runs_of(self, backend: str, asked: str) -> list[Run]:
        asked = job_ids.without_server(asked)
        # In a record, and so in a link, `7_1` may be `7[1]`. Waiting tasks have since run apart.
        ids = [asked, re.sub(r"^(\d+)\[(\d+)\]$", r"\1_\2", asked)]
        ids += [ranges.array_of(asked)] if re.search(r"\[(?!\d+\])", asked) else []
        for one in filter(None, ids):
            runs = [run for name, run in lookup.with_id(self._history, one) if name == backend]
            if found := [run for run in runs if run.id == one] or [
                run for run in runs if job_ids.is_part(run, one)
            ]:
                return found
        return []

    def _waiting(self, question: Question) -> Answer:
        """Words for a job that the page has from Ganglia. No scheduler is asked."""
        name, _, job_id = question.get("job", "").partition(":")
        state, kind = question.get("state"), question.get("reason_class", "unstated")
        if not job_id or state not in WAITING or kind not in get_args(ReasonClass):
            raise UsageError("name the job as BACKEND:ID, with its state and its reason's class")
        job = Job(
            job_id,
            state,
            reason=question.get("reason"),
            reason_class=cast(ReasonClass, kind),
            can_never_start="can_never_start" in question,
        )
        why, advice = outlook.cause_and_advice(job, self._assembly.backends.get_or_blank(name))
        return {"why": why, "advice": advice}

    def _report(self, question: Question) -> Answer:
        period, is_demo = self._report_period(question), self._assembly.options.demo
        return {
            "text": report_page.render(period, _grouping(question), self._hides_owners, is_demo)
        }

    def _csv(self, question: Question) -> Answer:
        by = _grouping(question)
        lines, total = self._report_period(question).by(by)
        if COLUMN_OF[by] in self._hidden_columns:  # numbered, as in the page
            lines = [line._replace(name=f"{by} {place}") for place, line in enumerate(lines, 1)]
        return {"text": report.as_csv(lines, total)}

    def _report_period(self, question: Question) -> Period:
        since, until = report.bounds(self._history, *_period(question))
        return Period(self._history, since, until, question.get("backend", "").split()[:1])

    def _public(self, found: lookup.Found) -> Row:
        """Judged first, since an owner may be exempt. The post-mortem sees only what is left."""
        row = self._ended.row(*found)
        job = self._privacy.public_job(row.job)
        # The page asks for a job that the scheduler no longer lists, so it may not be running.
        return row._replace(job=job._replace(state="unknown") if job.state in HOLDING else job)


def _period(question: Question) -> tuple[int | None, int | None]:
    if "month" in question:
        return past.parse_month(question["month"])
    since, until = (
        past.parse_time(question[key]) if key in question else None for key in ("since", "until")
    )
    if since is not None and until is not None and until <= since:
        raise UsageError("the period has to end after it begins; its end is the first day left out")
    return since, until


def _grouping(question: Question) -> str:
    if (by := question.get("by", "user")) not in COLUMN_OF:
        raise UsageError(f"a report is by {', '.join(COLUMN_OF)}")
    return by


def _as_record(row: Row, most_hosts: int | None = None) -> Answer:
    """Under the keys of a job's record, which the page knows, and which hold no path."""
    job = row.job
    values = {
        **{key.name: getattr(job, key.field) for key in keys.OF_EVERY_BACKEND if key.field},
        **efficiency.shares(job)._asdict(),
        **dict(keys.further_pairs(job)),
        "backend": row.poll.backend,
        "state": job.state,
        "nodes": job.hosts[:most_hosts],
        "node_count": len(job.hosts) or job.nodes,
        "post_mortem": row.post_mortem and row.post_mortem._asdict(),
    }
    return {key: value for key, value in values.items() if value is not None and value is not False}
