"""One user's digest of waste, as a mail."""

from __future__ import annotations

import io
import re
import string
import textwrap
from collections.abc import Sequence
from email.message import EmailMessage
from typing import NamedTuple

from jobmond.analysis.postmortem import PostMortem
from jobmond.errors import UsageError, explain
from jobmond.model import Job
from jobmond.toolkit.terminal import counted, printable, shorten, span
from jobmond.views.report_words import hours

MOST_JOBS = 5
MAX_TEMPLATE_BYTES = 100_000
WORDING = """\
Subject: Some of your jobs held more than they used

Hello $user,

In the last $days days, some of your jobs held much more than they used:
$idle stood idle. A smaller request usually starts sooner, and
leaves room for others. These mattered most:

$jobs

If that was intended, or if you would like help, please tell the cluster's
administrators. Thank you.
"""
FIELDS = ("user", "days", "idle", "core_hours", "gpu_hours", "jobs")
HINTS = {
    "idle": "End a session when you leave it, and check that the program does start.",
    "stalled": "See whether it hangs, and cancel it if so.",
    "serial": "Ask for one core, or tell the program to use more.",
    "pinned": "Check how its processes are bound to cores.",
    "low_efficiency": "Ask for fewer cores.",
    "unused_node": "Ask for fewer nodes, or start the program on all of them.",
    "oversubscribed": "Start no more threads than it has cores.",
    "memory": "Ask for less memory.",
    "idle_gpu": "Ask for fewer GPUs, or check that the program finds them.",
    "low_gpu": "Give the GPUs more work at a time.",
    "time_limit": "Ask for less time.",
}


class Digest(NamedTuple):
    user: str
    worst: Sequence[tuple[Job, PostMortem | None]]
    jobs: int  # with a verdict
    idle_core_hours: float
    idle_gpu_hours: float


def wording(path: str) -> tuple[string.Template, string.Template]:
    """The subject and the body: the site's own, if it names a file."""
    try:
        with open(path, "rb") if path else io.BytesIO(WORDING.encode()) as file:
            data = file.read(MAX_TEMPLATE_BYTES + 1)
        if len(data) > MAX_TEMPLATE_BYTES:
            raise ValueError(f"it is longer than {MAX_TEMPLATE_BYTES:,} bytes")
        text = "\n".join(data.decode("utf-8-sig").splitlines()).strip()
        if not re.match("(?i)subject:", text):
            text = WORDING.partition("\n")[0] + "\n" + text
        subject, _, body = text[len("subject:") :].partition("\n")
        templates = string.Template(subject.strip()), string.Template(body.strip("\n") + "\n")
        if "JOBS" not in "".join(
            one.substitute({name: name.upper() for name in FIELDS}) for one in templates
        ):
            raise ValueError("it has no $jobs")
        return templates
    except KeyError as error:
        known = ", ".join(f"${name}" for name in FIELDS)
        raise UsageError(f"{path} has ${error.args[0]}; choose from {known}") from None
    except (OSError, ValueError) as error:
        advice = "; write $$ for a dollar sign" if "placeholder" in str(error) else ""
        raise UsageError(f"NOTIFY_TEMPLATE {path}: {explain(error)}{advice}") from None


def as_mail(
    digest: Digest,
    templates: tuple[string.Template, string.Template],
    days: int,
    to: str,
    sender: str,
) -> EmailMessage:
    paragraphs = [_job(*one) for one in digest.worst]
    if more := digest.jobs - len(digest.worst):
        paragraphs.append(f"And {more:,} more.")
    values = {
        "user": printable(digest.user),
        "days": days,
        "idle": _idle(digest.idle_core_hours, digest.idle_gpu_hours),
        "core_hours": hours(digest.idle_core_hours),
        "gpu_hours": hours(digest.idle_gpu_hours),
        "jobs": "\n\n".join(paragraphs),
    }
    mail = EmailMessage()
    if sender:
        mail["From"] = sender
    mail["To"] = to
    mail["Subject"] = templates[0].substitute(values, jobs=counted(digest.jobs, "job"))
    mail["Auto-Submitted"] = "auto-generated"  # so that no holiday notice answers it
    mail.set_content(templates[1].substitute(values))
    return mail


def _idle(core_hours: float | None, gpu_hours: float | None) -> str:
    cores = f"{hours(core_hours or 0)} core-hours"
    return f"{cores} and {hours(gpu_hours)} GPU-hours" if gpu_hours else cores


def _job(job: Job, post_mortem: PostMortem | None) -> str:
    name = f" ({shorten(printable(job.name), 40)})" if job.name else ""
    held = [
        counted(number, noun) for number, noun in ((job.cores, "core"), (job.gpus, "GPU")) if number
    ]
    state = "" if post_mortem else ", and still running"
    lines = [f"{verdict.text[:1].upper()}{verdict.text[1:]}." for verdict in job.verdicts]
    if job.wasted_core_hours or job.wasted_gpu_hours:
        lines.append(f"Idle: {_idle(job.wasted_core_hours, job.wasted_gpu_hours)}.")
    lines += [HINTS[one.name] for one in job.verdicts if one.name in HINTS]
    if post_mortem and post_mortem.has_request:
        lines.append(post_mortem.advice)
        if post_mortem.flags:
            lines.append(f"Flags: {post_mortem.flags}")
    indented = [
        textwrap.fill(
            printable(line),
            76,
            initial_indent="  ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
        for line in lines
    ]
    title = (
        f"Job {printable(job.id)}{name}: {' and '.join(held)} for {span(job.run_seconds)}{state}"
    )
    return "\n".join([title, *indented])
