"""The settings of `jobmond notify`."""

from __future__ import annotations

from jobmond.config.setting import PATH, Setting, declared_in, matching, whole_number

MIN_HOURS = Setting(
    "NOTIFY_MIN_HOURS",
    whole_number(0, 10**9),
    "100",
    "A user gets a digest from so many idle core-hours, with GPU-hours at their weight.",
)
DAYS = Setting(
    "NOTIFY_DAYS",
    whole_number(1, 366),
    "7",
    "A digest covers this many days. Its user gets no other for as long.",
)
DOMAIN = Setting(
    "NOTIFY_DOMAIN",
    matching(r"[A-Za-z0-9.-]+", "a domain"),
    "",
    "Mail goes to USER@DOMAIN; if empty, to the local USER.",
)
SENDER = Setting(
    "NOTIFY_FROM",
    matching(r"[\w.+-]+@[\w.-]+|[^<>\n]*<[\w.+-]+@[\w.-]+>", "a mail address"),
    "",
    "The sender of digests and alerts, which replies go to. If empty, sendmail chooses.",
)
TEMPLATE = Setting("NOTIFY_TEMPLATE", PATH, "", "A file with the site's own wording of the digest.")
SENDMAIL = Setting(
    "NOTIFY_SENDMAIL",
    PATH,
    "sendmail",
    "The program that takes the mail; also looked for in /usr/sbin.",
)

ALL = declared_in(globals())
