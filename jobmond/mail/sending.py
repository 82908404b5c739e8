"""Hands mail to sendmail, and keeps the log by which no user is told twice."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import time
from email.message import EmailMessage

from jobmond.config import notify_settings, settings
from jobmond.errors import ReadError, explain
from jobmond.notices import Notices
from jobmond.site import Site
from jobmond.toolkit import files

LOG_NAME, LOG_FORMAT = "notified.json", 1


class NotificationLog(contextlib.ExitStack):
    """When each user was last told, and when before that, in a file beside the history."""

    def __init__(self, site: Site, notices: Notices, is_sending: bool) -> None:
        super().__init__()
        folder = os.path.dirname(os.path.abspath(site.history_path))
        self.path = os.path.join(folder, LOG_NAME)
        self.times: dict[str, int] = {}
        self._earlier: dict[str, list[int]] = {}
        self._oldest = time.time() - site.config[settings.HISTORY_DAYS] * 86400
        if is_sending:  # so that two runs cannot both tell a user
            descriptor = os.open(folder, os.O_RDONLY)
            self.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not (site.options.live and os.path.exists(self.path)):
            return
        try:
            with open(self.path, "rb") as file:
                saved = json.load(file)
            self.times = {user: int(told) for user, told in saved["told"].items()}
            earlier = saved.get("earlier", {})  # which earlier releases neither write nor read
            self._earlier = {user: list(map(int, times)) for user, times in earlier.items()}
        except (
            OSError,
            ValueError,
            OverflowError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            cause = explain(error)
            notices.warnings.append(f"{self.path} is unreadable, and starts afresh: {cause}")

    @property
    def every_time(self) -> dict[str, list[int]]:
        return {user: [*self._earlier.get(user, ()), last] for user, last in self.times.items()}

    def save(self, times: dict[str, int]) -> None:
        """A time that these replace with a later one is kept for as long as the runs are."""
        earlier = {
            user: kept
            for user, known in self.every_time.items()
            if (kept := [told for told in known if self._oldest < told < times.get(user, 0)])
        }
        document = {"format": LOG_FORMAT, "told": times, "earlier": earlier}
        try:  # readable, since root may write what the service has to read
            files.replace(self.path, json.dumps(document), 0o644)
        except OSError as error:
            cause = explain(error)
            raise ReadError(f"cannot write {self.path}, so no more is sent: {cause}") from None
        self.times, self._earlier = times, earlier


def sendmail(site: Site) -> str:
    """Its path. Raises ReadError if there is none."""
    name = site.config[notify_settings.SENDMAIL]
    if program := shutil.which(name, path=f"{site.backends.runner().path}:/usr/sbin"):
        return program
    raise ReadError(f"there is no {name}; install a mail server, or set NOTIFY_SENDMAIL")


def send(site: Site, notices: Notices, log: NotificationLog, user: str, mail: EmailMessage) -> bool:
    """It is logged first: after a crash, a digest that is lost is better than one sent twice."""
    name, before = site.config[notify_settings.SENDMAIL], log.times
    program = sendmail(site)
    log.save({**before, user: int(time.time())})
    try:
        done = subprocess.run(
            [program, "-i", "--", str(mail["To"])],
            input=mail.as_bytes(),
            stdout=subprocess.DEVNULL,
            timeout=site.config[settings.TIMEOUT],
        )
        failure = f"it exited with {done.returncode}" if done.returncode else None
    except OSError as error:
        failure = explain(error)
    except subprocess.TimeoutExpired:
        notices.failures.append(f"{name} hung, and may or may not have sent the mail for {user}")
        return False
    if failure:
        log.save(before)
        notices.failures.append(f"{name} did not take the mail for {user}: {failure}")
    return not failure
