"""Users' digests of waste: each as a mail, and all of them as text or JSON."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from email.message import EmailMessage
from typing import NamedTuple

from jobmond.analysis import verdicts
from jobmond.config import notify_settings
from jobmond.config.setting import Config
from jobmond.mail.template import Template
from jobmond.queries.digests import Digest
from jobmond.queries.job_rows import Row
from jobmond.toolkit.terminal import counted, printable, shorten, span
from jobmond.views.report_words import hours

_WRAPPER = textwrap.TextWrapper(76, "  ", "    ", break_on_hyphens=False)


class Letter(NamedTuple):
    digest: Digest
    mail: EmailMessage
    is_sent: bool


def as_text(letters: Sequence[Letter], is_sending: bool) -> str:
    if is_sending:
        sent = [str(mail["To"]) for _, mail, is_sent in letters if is_sent]
        return f"Sent to {', '.join(sent)}." if sent else "Nothing was sent."
    mails = [
        f"To: {mail['To']}\nSubject: {mail['Subject']}\n\n{mail.get_content()}"
        for _, mail, _ in letters
    ]
    ending = f"{counted(len(mails), 'digest')}. Nothing was sent; --send does that."
    return f"{'-' * 76}\n".join([*mails, ending if mails else "No user is due a digest."])


def as_json(letters: Sequence[Letter]) -> str:
    digests = [
        {
            **digest._asdict(),
            "worst": [row.job.id for row in digest.worst],
            "to": mail["To"],
            "subject": mail["Subject"],
            "body": mail.get_content(),
            "sent": is_sent,
        }
        for digest, mail, is_sent in letters
    ]
    return json.dumps({"digests": digests})


def as_mail(digest: Digest, template: Template, config: Config) -> EmailMessage:
    paragraphs = list(map(_job, digest.worst))
    if more := digest.jobs - len(digest.worst):
        paragraphs.append(f"And {more:,} more.")
    values = {
        "user": printable(digest.user),
        "days": config[notify_settings.DAYS],
        "idle": _idle(digest.idle_core_hours, digest.idle_gpu_hours),
        "core_hours": hours(digest.idle_core_hours),
        "gpu_hours": hours(digest.idle_gpu_hours),
        "jobs": "\n\n".join(paragraphs),
    }
    mail, domain = EmailMessage(), config[notify_settings.DOMAIN]
    if sender := config[notify_settings.SENDER]:
        mail["From"] = sender
    mail["To"] = f"{digest.user}@{domain}" if domain and "@" not in digest.user else digest.user
    mail["Subject"] = template.subject.substitute(values, jobs=counted(digest.jobs, "job"))
    mail["Auto-Submitted"] = "auto-generated"  # so that no holiday notice answers it
    mail.set_content(template.body.substitute(values))
    return mail


def _idle(core_hours: float | None, gpu_hours: float | None) -> str:
    cores = f"{hours(core_hours or 0)} core-hours"
    return f"{cores} and {hours(gpu_hours)} GPU-hours" if gpu_hours else cores


def _job(row: Row) -> str:
    job, post_mortem = row.job, row.post_mortem
    name = f" ({shorten(printable(job.name), 40)})" if job.name else ""
    sizes = (job.cores, "core"), (job.gpus, "GPU")
    held = " and ".join(counted(number, noun) for number, noun in sizes if number)
    state = "" if post_mortem else ", and still running"
    title = f"Job {printable(job.id)}{name}: {held} for {span(job.run_seconds)}{state}"
    lines = [f"{verdict.text[:1].upper()}{verdict.text[1:]}." for verdict in job.verdicts]
    if job.wasted_core_hours or job.wasted_gpu_hours:
        lines.append(f"Idle: {_idle(job.wasted_core_hours, job.wasted_gpu_hours)}.")
    lines += [kind.hint for kind in verdicts.kinds_of(job) if kind.hint]
    if post_mortem and post_mortem.request:
        lines.append(post_mortem.advice)
        if post_mortem.flags:
            lines.append(f"Flags: {post_mortem.flags}")
    return "\n".join([title, *(_WRAPPER.fill(printable(line)) for line in lines)])
