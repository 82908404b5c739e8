"""Is the site's history being kept?"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence

from jobmond.backend import Backend, Finding
from jobmond.config import settings
from jobmond.errors import explain
from jobmond.history import file, health
from jobmond.site import SERVICE_FOLDER, Site


def findings(site: Site, backends: Sequence[Backend], is_thorough: bool) -> list[Finding]:
    """None if there is no history to look after, or this account may not see it.

    `is_thorough` reads every page of the file.
    """
    path, names = site.history_path, [backend.name for backend in backends if backend.batch]
    is_wanted = site.options.history_path or site.config[settings.HISTORY]
    if not (is_wanted and names and site.options.live) or _is_hidden(path):
        return []
    if not os.path.lexists(path):
        return list(_without_file(site, names))
    found: list[Finding] = []
    try:
        found += [*health.of_access(path), *health.of_disk(path)]
        found += _of_file(site, names, is_thorough)
    except file.Damaged as error:
        remedy = "stop the service, rename the file, and save what is left with jobmond import"
        found.append(health.critical(f"{error}; {remedy}"))
    except (file.HistoryError, OSError) as error:
        found.append(health.critical(explain(error)))
    return found


def _is_hidden(path: str) -> bool:
    """The service's files are private, so Nagios's account cannot read them.

    The folder's owner is the service, and is told of a file that it cannot read.
    """
    try:
        owners = [os.stat(name).st_uid for name in (path, os.path.dirname(os.path.abspath(path)))]
        return os.geteuid() not in owners and not os.access(path, os.R_OK)
    except OSError as error:
        return isinstance(error, PermissionError)


def _without_file(site: Site, names: Sequence[str]) -> Iterator[Finding]:
    path, state = site.history_path, site.state_folder or SERVICE_FOLDER
    folder = os.path.dirname(os.path.abspath(path))
    if os.path.isdir(folder):
        yield from (*health.of_access(path), *health.of_disk(path))
    if any(os.path.exists(os.path.join(state, f"{name}.json")) for name in names):
        yield health.warning(f"the service has polled, yet {path} is missing; see its log")


def _of_file(site: Site, names: Sequence[str], is_thorough: bool) -> Iterator[Finding]:
    path, now = site.history_path, time.time()
    if not os.path.getsize(path):
        remedy = "the service begins anew, and jobmond import brings back a backup"
        yield health.warning(f"the history {path} is empty; {remedy}")
        return
    with file.reading(path) as history:
        if is_thorough:
            yield from health.of_pages(history, path)
        yield from health.of_age(history, names, now, site.config[settings.POLL_INTERVAL])
        for name in names:
            yield from health.of_content(history, name, now)
    if not is_thorough:
        yield Finding("ok", "history", f"{path} can be read")
