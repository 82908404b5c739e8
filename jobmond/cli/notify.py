"""`jobmond notify`: tells each user who wastes much of their worst jobs."""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import heapq
import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from email.message import EmailMessage

from jobmond.analysis.verdicts import Judge
from jobmond.cli import Parser, one_poll, options
from jobmond.cli.assembly import Assembly
from jobmond.cli.ended_jobs import EndedJobs
from jobmond.cli.job_rows import Row
from jobmond.config import notify_settings, settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError, UsageError, excerpt, explain
from jobmond.history.store import DAY
from jobmond.toolkit import files
from jobmond.toolkit.terminal import counted
from jobmond.views import digest
from jobmond.views.digest import Digest

EARLY_SECONDS = 2 * 3600  # so that a weekly timer that is a little early does not skip a week
TOLD_FORMAT = 1
_LOGIN_NAME = re.compile(r"\w[\w.+-]{0,63}(@[\w.-]{1,200})?", re.A)


def add_arguments(parser: Parser) -> None:
    parser.description = "Writes a digest of the week's worst jobs for each user who wastes much."
    options.add_shared(parser)
    add = parser.add_argument
    add("-u", "--user", action="append", metavar="NAME", help="only for this user; repeatable")
    add("--send", action="store_true", help="hand them to sendmail, in place of printing them")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    assembly = Assembly(options.chosen(arguments))
    config, now = assembly.config, int(time.time())
    if arguments.send and not assembly.options.live:
        raise UsageError("--send is only for the site's own history")
    days, templates = config[notify_settings.DAYS], digest.wording(config[notify_settings.TEMPLATE])
    digests = _digests(assembly, now - days * DAY, sorted(options.names(arguments.user)))
    results = []
    with _Told(assembly, is_changed=arguments.send) as told:
        for one in digests:
            if now - told.times.get(one.user, 0) < days * DAY - EARLY_SECONDS:
                assembly.warnings.append(f"{one.user} was told less than {days} days ago")
            elif not _LOGIN_NAME.fullmatch(one.user):
                assembly.warnings.append(f"{excerpt(one.user)} makes no mail address")
            else:
                sender = config[notify_settings.SENDER]
                mail = digest.as_mail(one, templates, days, _address(one.user, config), sender)
                is_sent = arguments.send and _send(assembly, told, one.user, mail, now)
                results.append((one, mail, is_sent))
    print(_as_json(results) if arguments.format == "json" else _as_text(results, arguments.send))
    return one_poll.conclude(assembly, [])


@dataclass
class _Waste:
    """One user's."""

    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    cost: float = 0
    worst: list[tuple[float, int, Row]] = field(default_factory=list)  # a heap


def _digests(assembly: Assembly, since: int, users: list[str]) -> list[Digest]:
    """The user who has wasted most comes first."""
    judge, ended = Judge(assembly.config), EndedJobs(assembly)
    by_user: dict[str, _Waste] = {}
    for number, row in enumerate(ended.in_period(since, None, users)):
        job = row.job
        # A time limit alone wastes nothing, so it is not worth a mail.
        if job.owner and any(verdict.name != "time_limit" for verdict in job.verdicts):
            waste = by_user.setdefault(job.owner, _Waste())
            waste.jobs += 1
            waste.core_hours += job.wasted_core_hours or 0
            waste.gpu_hours += job.wasted_gpu_hours or 0
            waste.cost += judge.cost(job)
            add = heapq.heappush if len(waste.worst) < digest.MOST_JOBS else heapq.heappushpop
            add(waste.worst, (judge.cost(job), number, row))
    found = []
    for user, waste in sorted(by_user.items(), key=lambda one: -one[1].cost):
        if waste.cost >= assembly.config[notify_settings.MIN_HOURS]:
            rows = [ended.examined(row) for *_, row in sorted(waste.worst, reverse=True)]
            worst = [(row.job, row.post_mortem) for row in rows]
            found.append(Digest(user, worst, waste.jobs, waste.core_hours, waste.gpu_hours))
    return found


def _address(user: str, config: Config) -> str:
    domain = config[notify_settings.DOMAIN]
    return f"{user}@{domain}" if domain and "@" not in user else user


class _Told(contextlib.ExitStack):
    """When each user was last told, in a file beside the history."""

    def __init__(self, assembly: Assembly, is_changed: bool) -> None:
        super().__init__()
        folder = os.path.dirname(os.path.abspath(assembly.history_path))
        self.path = os.path.join(folder, "notified.json")
        self.times: dict[str, int] = {}
        if is_changed:  # so that two runs cannot both tell a user
            descriptor = os.open(folder, os.O_RDONLY)
            self.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not (assembly.options.live and os.path.exists(self.path)):
            return
        try:
            with open(self.path, "rb") as file:
                self.times = {str(user): int(one) for user, one in json.load(file)["told"].items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            assembly.warnings.append(
                f"{self.path} is unreadable, and starts afresh: {explain(error)}"
            )

    def save(self, times: dict[str, int]) -> None:
        try:  # readable, since root may write what the service has to read
            files.replace(self.path, json.dumps({"format": TOLD_FORMAT, "told": times}), 0o644)
        except OSError as error:
            raise ReadError(
                f"cannot write {self.path}, so no more is sent: {explain(error)}"
            ) from None
        self.times = times


def _send(assembly: Assembly, told: _Told, user: str, mail: EmailMessage, now: int) -> bool:
    """It is noted first: after a crash, a digest that is lost is better than one sent twice."""
    name, before = assembly.config[notify_settings.SENDMAIL], told.times
    program = shutil.which(name, path=f"{assembly.backends.runner().path}:/usr/sbin")
    if not program:
        raise ReadError(f"there is no {name}; install a mail server, or set NOTIFY_SENDMAIL")
    told.save({**before, user: now})
    try:
        done = subprocess.run(
            [program, "-i", "--", str(mail["To"])],
            input=mail.as_bytes(),
            stdout=subprocess.DEVNULL,
            timeout=assembly.config[settings.TIMEOUT],
        )
        failure = f"it exited with {done.returncode}" if done.returncode else None
    except OSError as error:
        failure = explain(error)
    except subprocess.TimeoutExpired:
        assembly.unread.append(f"{name} hung, and may or may not have sent the mail for {user}")
        return False
    if failure:
        told.save(before)
        assembly.unread.append(f"{name} did not take the mail for {user}: {failure}")
    return not failure


Result = tuple[Digest, EmailMessage, bool]  # and whether it was sent


def _as_text(results: list[Result], is_sending: bool) -> str:
    if is_sending:
        sent = [str(mail["To"]) for _, mail, is_sent in results if is_sent]
        return f"Sent to {', '.join(sent)}." if sent else "Nothing was sent."
    mails = [
        f"To: {mail['To']}\nSubject: {mail['Subject']}\n\n{mail.get_content()}"
        for _, mail, _ in results
    ]
    ending = f"{counted(len(mails), 'digest')}. Nothing was sent; --send does that."
    return f"{'-' * 76}\n".join([*mails, ending if mails else "No user is due a digest."])


def _as_json(results: list[Result]) -> str:
    digests = [
        {
            **one._asdict(),
            "worst": [job.id for job, _ in one.worst],
            "to": mail["To"],
            "subject": mail["Subject"],
            "body": mail.get_content(),
            "sent": is_sent,
        }
        for one, mail, is_sent in results
    ]
    return json.dumps({"digests": digests})
