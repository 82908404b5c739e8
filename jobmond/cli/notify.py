"""`jobmond notify`: tells each user who wastes much of their worst jobs."""

from __future__ import annotations

import argparse

from jobmond.cli import Parser, common, options
from jobmond.config import notify_settings
from jobmond.errors import UsageError
from jobmond.mail import sending, template
from jobmond.queries import digests
from jobmond.views.digest import Letter, as_json, as_mail, as_text


def add_arguments(parser: Parser) -> None:
    parser.description = "Writes a digest of the week's worst jobs for each user who wastes much."
    options.add_shared(parser)
    add = parser.add_argument
    add("-u", "--user", action="append", metavar="NAME", help="only for this user; repeatable")
    add("--send", action="store_true", help="hand them to sendmail, in place of printing them")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    site, notices = common.begin(arguments)
    if arguments.send and not site.options.live:
        raise UsageError("--send is only for the site's own history")
    wording = template.load(site.config[notify_settings.TEMPLATE])
    candidates = digests.of_users(site, notices, sorted(options.names(arguments.user)))
    letters = []
    with sending.NotificationLog(site, notices, arguments.send) as log:
        for digest in digests.due(site, notices, candidates, log.times):
            mail = as_mail(digest, wording, site.config)
            is_sent = arguments.send and sending.send(site, notices, log, digest.user, mail)
            letters.append(Letter(digest, mail, is_sent))
    print(as_json(letters) if arguments.format == "json" else as_text(letters, arguments.send))
    return common.conclude(notices)
