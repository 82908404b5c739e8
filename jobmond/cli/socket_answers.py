"""What jobmond-history.socket answers to whom. Only the service's own settings count here."""

from __future__ import annotations

import contextlib
import os
import pwd
import sqlite3
import time
from collections.abc import Iterator
from typing import Any, Callable

from jobmond.cli.user_answers import ANSWERS
from jobmond.config import settings
from jobmond.config.options import Options
from jobmond.errors import JobmondError, ReadError
from jobmond.notices import Notices
from jobmond.queries import past, remote, slots, user_questions
from jobmond.queries.asker import Asker
from jobmond.queries.public_history import PublicHistory, Question, parse_question
from jobmond.site import Site
from jobmond.toolkit.terminal import warn

MOST_LOG_BYTES = 64 << 20
STALE_LOG_SECONDS = 600

ForThePage = Callable[[PublicHistory, Question], dict[str, Any]]


def answer(options: Options, for_the_page: ForThePage, uid: int, text: bytes) -> dict[str, Any]:
    """`uid` is the kernel's word for who asks."""
    asked = user_questions.parse(text)
    site, name = _site(options), _name_of(uid)
    if asked:
        ask, parts = asked
        if zone := parts.pop("zone", None):  # this process answers only this question
            os.environ["TZ"] = zone
            time.tzset()
        with _history(site) as history:
            return ANSWERS[ask](Asker(site, name), history, parts)
    # The page's report has a row for each user, and the frontend's rules say who may see it.
    if name not in site.config[settings.HISTORY_WEB_USERS]:
        remedy = f"an administrator can add {name} to HISTORY_WEB_USERS in jobmond.conf"
        raise remote.NotEnabled(f"the history is not open to the page; {remedy}")
    question = parse_question(text)
    with _history(site) as history:
        return for_the_page(PublicHistory(site, Notices([], []), history), question)


def _site(options: Options) -> Site:
    """Read for each question, so that a new privacy setting holds at once."""
    try:
        return Site(options)
    except JobmondError as error:  # which quotes a file that she may not be allowed to read
        warn(str(error))
        raise ReadError(f"the history's service has bad settings; {remote.SEE_THE_LOG}") from None


def _name_of(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        raise ReadError(f"the history's host has no name for your account, {uid}") from None


@contextlib.contextmanager
def _history(site: Site) -> Iterator[sqlite3.Connection]:
    """While readers overlap, SQLite cannot empty its log. So a long log makes a gap among them.

    The daemon's next write then removes it. A log that nobody writes to does not grow.
    """
    with contextlib.suppress(OSError):
        log = os.stat(os.path.realpath(site.history_path) + "-wal")
        if log.st_size > MOST_LOG_BYTES and time.time() - log.st_mtime < STALE_LOG_SECONDS:
            raise slots.Busy
    with past.history(site, Notices([], [])) as history:
        yield history
