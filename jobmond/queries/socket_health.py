"""Can the site's users ask the history?"""

from __future__ import annotations

import os
from collections.abc import Iterator

from jobmond.backend import Finding
from jobmond.config import settings
from jobmond.errors import JobmondError
from jobmond.queries import remote
from jobmond.site import Site

PRIVACY = (settings.HIDE_JOB_NAMES, settings.HIDE_OWNERS)


def findings(site: Site, is_a_user: bool) -> Iterator[Finding]:
    """Only a user tries ssh, for which root and the service's account need no key."""
    path, host = site.config[settings.HISTORY_SOCKET], site.config[settings.HISTORY_HOST]
    remedy = f"systemctl enable --now {remote.UNIT}"
    if os.path.exists(path):
        yield from _asked(site, path)
    elif site.config[settings.HISTORY_WEB_USERS]:
        yield Finding("warning", "socket", f"the page cannot ask the history; run: {remedy}")
    elif host and is_a_user:
        yield from _asked(site, host)
    elif host:
        yield Finding("ok", "socket", f"users ask {host}; to try that, run this as one of them")
    elif os.path.isfile(site.history_path):
        yield Finding("ok", "socket", f"users cannot ask the history; to let them, run: {remedy}")


def _asked(site: Site, where: str) -> Iterator[Finding]:
    try:
        told = remote.Service(site).ask("about")
    except JobmondError as error:
        yield Finding("warning", "socket", str(error))
        return
    hidden = " and ".join(told["privacy"]) or "no privacy setting"
    yield Finding("ok", "socket", f"{where} answers {told['account']}, with {hidden}")
    for setting in PRIVACY:
        if site.config[setting] and setting.key not in told["privacy"]:
            remedy = "give it these settings with -c in JOBMOND_HISTORY_OPTIONS"
            yield Finding("warning", "socket", f"its service lacks {setting.key}; {remedy}")
