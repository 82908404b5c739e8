"""Users' digests of waste: each as a mail, and all of them as text or JSON."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from email.message import EmailMessage
from typing import NamedTuple

from jobmond.analysis import verdicts
from jobmond.analysis.arrays import is_over
from jobmond.config import notify_settings
from jobmond.config.setting import Config
from jobmond.mail.template import Template
from jobmond.queries.digests import Digest, Entry, address_of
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
            "worst": [entry.id for entry in digest.worst],
            "to": mail["To"],
            "subject": mail["Subject"],
            "body": mail.get_content(),
            "sent": is_sent,
        }
        for digest, mail, is_sent in letters
    ]
    return json.dumps({"digests": digests})


def as_mail(digest: Digest, template: Template, config: Config) -> EmailMessage:
    paragraphs = list(map(_entry, digest.worst))
    if more := digest.jobs - sum(entry.jobs for entry in digest.worst):
        paragraphs.append(f"And {more:,} more.")
    values = {
        "user": printable(digest.user),
        "days": config[notify_settings.DAYS],
        "idle": _idle(digest.idle_core_hours, digest.idle_gpu_hours),
        "core_hours": hours(digest.idle_core_hours),
        "gpu_hours": hours(digest.idle_gpu_hours),
        "jobs": "\n\n".join(paragraphs),
    }
    mail = EmailMessage()
    if sender := config[notify_settings.SENDER]:
        mail["From"] = sender
    mail["To"] = address_of(digest.user, config)
    mail["Subject"] = template.subject.substitute(values, jobs=counted(digest.jobs, "job"))
    mail["Auto-Submitted"] = "auto-generated"  # so that no holiday notice answers it
    mail.set_content(template.body.substitute(values))
    return mail


def _idle(core_hours: float | None, gpu_hours: float | None) -> str:
    cores = f"{hours(core_hours or 0)} core-hours"
    return f"{cores} and {hours(gpu_hours)} GPU-hours" if gpu_hours else cores


def _entry(entry: Entry) -> str:
    job, array = entry.worst.job, entry.array
    post_mortem = array.post_mortem if array else entry.worst.post_mortem
    name = f" ({shorten(printable(job.name), 40)})" if job.name else ""
    sizes = (job.cores, "core"), (job.gpus, "GPU")
    held = " and ".join(counted(number, noun) for number, noun in sizes if number)
    state = "" if is_over(job) else ", and still running"
    ran = f"{held} for {span(job.run_seconds)}{state}"
    title = f"Job {printable(job.id)}{name}: {ran}"
    lines = [f"{verdict.text[:1].upper()}{verdict.text[1:]}." for verdict in job.verdicts]
    if array:
        title = f"Array {array.id}{name}: {array.tally.tasks:,} tasks, {entry.jobs:,} with waste"
        lines.insert(0, f"Of those, {job.id} had {ran}.")
    elif entry.jobs > 1:
        title += f", and {entry.jobs - 1:,} more like it"
    if entry.idle_core_hours or entry.idle_gpu_hours:
        label = "Idle in all" if entry.jobs > 1 else "Idle"
        lines.append(f"{label}: {_idle(entry.idle_core_hours, entry.idle_gpu_hours)}.")
    advice = post_mortem.advice if post_mortem else None
    lines += verdicts.hints_for(job, advice)
    lines += [advice] if advice else []
    wrapped = [_WRAPPER.fill(printable(line)) for line in lines]
    if post_mortem and post_mortem.flags:
        wrapped.append(f"  Flags: {printable(post_mortem.flags)}")  # on one line, to be pasted
    return "\n".join([title, *wrapped])
