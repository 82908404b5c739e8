"""The wording of a digest: ours, or the site's own from a file."""

from __future__ import annotations

import io
import re
import string
from typing import NamedTuple

from jobmond.errors import UsageError, explain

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


class Template(NamedTuple):
    subject: string.Template
    body: string.Template


def load(path: str) -> Template:
    """Ours, if the path is empty."""
    try:
        with open(path, "rb") if path else io.BytesIO(WORDING.encode()) as file:
            data = file.read(MAX_TEMPLATE_BYTES + 1)
        if len(data) > MAX_TEMPLATE_BYTES:
            raise ValueError(f"it is longer than {MAX_TEMPLATE_BYTES:,} bytes")
        text = "\n".join(data.decode("utf-8-sig").splitlines()).strip()
        if not re.match("(?i)subject:", text):
            text = WORDING.partition("\n")[0] + "\n" + text
        subject, _, body = text[len("subject:") :].partition("\n")
        template = Template(*map(string.Template, (subject.strip(), body.strip("\n") + "\n")))
        trial = {name: name.upper() for name in FIELDS}
        if "JOBS" not in template.subject.substitute(trial) + template.body.substitute(trial):
            raise ValueError("it has no $jobs")
        return template
    except KeyError as error:
        known = ", ".join(f"${name}" for name in FIELDS)
        raise UsageError(f"{path} has ${error.args[0]}; choose from {known}") from None
    except (OSError, ValueError) as error:
        advice = "; write $$ for a dollar sign" if "placeholder" in str(error) else ""
        raise UsageError(f"NOTIFY_TEMPLATE {path}: {explain(error)}{advice}") from None
