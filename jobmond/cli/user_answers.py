"""The answers to the questions of `user_questions`, each for one account.

Jobs go back as data, which her command merges with the scheduler's. All else goes back as text.
"""

from __future__ import annotations

import sqlite3
import time
from typing import Any

from jobmond.cli import report
from jobmond.config import settings
from jobmond.errors import UsageError
from jobmond.history import like_runs, old_months
from jobmond.history.filters import Filters
from jobmond.model import Job, Run
from jobmond.queries import jobs, outages, past_alerts, remote
from jobmond.queries.asker import Asker, ShownRuns
from jobmond.queries.ended_jobs import stored_runs
from jobmond.queries.report import Question, parse_by
from jobmond.queries.socket_health import PRIVACY
from jobmond.queries.user_questions import FILTERS, PUBLIC_GROUPINGS
from jobmond.toolkit.screen import Screen
from jobmond.views import outages as outage_views
from jobmond.views import past_alerts as alert_views

Parts = dict[str, Any]


def _about(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    privacy = [setting.key for setting in PRIVACY if asker.site.config[setting]]
    return {"account": asker.name, "privacy": privacy}


def _jobs(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    backends = parts.pop("backends", ())
    ended = ShownRuns(asker, history, backends)
    question = jobs.EVERY_JOB._replace(
        **{name: _as_filter(name, value) for name, value in parts.items()}
    )
    if not question.is_of_the_past:
        raise UsageError("the history's service needs a period")
    owners = asker.owners_for(question.users, bool(question.accounts))
    found = jobs.in_history(ended, question._replace(users=owners))
    return {
        **remote.packed(Job, ((row.poll.backend, row.job) for row in found.rows or ())),
        "total": found.total,
        "measured": found.measured,
        "notes": [
            *_only_her_own(owners != question.users),
            *old_months.missing_from_list(history, question.since, question.until, backends),
        ],
    }


def _as_filter(name: str, value: Any) -> Any:
    return frozenset(value) if isinstance(value, list) and name != "ids" else value


def _only_her_own(is_narrowed: bool) -> list[str]:
    note = "this site hides owners and accounts, so this covers only your own runs"
    return [note] if is_narrowed else []


def _runs(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    found = stored_runs(history, parts.get("id", ""), parts.get("backends", ()))
    return remote.packed(Run, [(backend, asker.run(run)) for backend, run in found])


def _like_runs(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    backend, job = parts.pop("backend", ""), Job("", "unknown")._replace(**parts)
    is_allowed = asker.may_see_like_runs_of(job.owner)
    found = like_runs.of(history, backend, job, int(time.time())) if is_allowed else []
    shown = [(backend, asker.run(run)._replace(profile=None)) for run in found]
    return {**remote.packed(Run, shown), "is_withheld": not is_allowed}


def _report(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    """Without the digests' effect: who got one is in a file that she may not read."""
    by, is_one_page = parse_by([parts.get("by", "user")]), parts.get("one_page", False)
    form = "html" if is_one_page else parts.get("format", "text")
    filters = Filters(**{name: _as_filter(name, parts[name]) for name in FILTERS.keys() & parts})
    # The page has tables of users and accounts, whatever it is by.
    is_public = PUBLIC_GROUPINGS.issuperset(by.split(",")) and form != "html"
    owners = asker.owners_for(filters.users, bool(filters.accounts) or not is_public)
    question = Question(
        *_period(parts), parts.get("backends", ()), by, filters=filters._replace(users=owners)
    )
    screen = Screen(parts.get("width"))
    text, notes = report.written(asker.site, history, question, form, screen, is_one_page)
    return {"text": text, "notes": [*_only_her_own(owners != filters.users), *notes]}


def _period(parts: Parts) -> tuple[int | None, int | None]:
    return parts.get("since"), parts.get("until")


def _outages(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    """They hold jobs' ids, and nodes' reasons, both of which Ganglia shows to all."""
    names, backends = parts.get("hosts", ()), parts.get("backends", ())
    found = outages.of_site(asker.site, history, *_period(parts), names, backends)
    found = found.in_states(parts.get("states", ()))
    if parts.get("format") == "json":
        return {"text": outage_views.as_json(found)}
    screen, interval = Screen(parts.get("width")), asker.site.config[settings.POLL_INTERVAL]
    return {"text": outage_views.as_text(found, screen, interval, parts.get("all", False))}


def _alerts(asker: Asker, history: sqlite3.Connection, parts: Parts) -> dict[str, Any]:
    """Never with a failed command's own words, which may quote another's job and its folder."""
    backends, rules = parts.get("backends", ()), parts.get("rules", ())
    found = past_alerts.in_period(history, _period(parts), backends, rules)
    found = found._replace(events=[event.without_cause() for event in found.events])
    if parts.get("format") == "json":
        return {"text": alert_views.as_json(found)}
    return {"text": alert_views.as_text(found, Screen(parts.get("width")))}


ANSWERS = {
    "about": _about,
    "jobs": _jobs,
    "runs": _runs,
    "like_runs": _like_runs,
    "report": _report,
    "outages": _outages,
    "alerts": _alerts,
}
