"""The Work Queue backend's settings."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence

from jobmond.config.setting import NAMES, Setting, list_of, whole_number
from jobmond.toolkit.network import address_kind

CATALOG_PORT = 9097
MANAGER_PORT = 9123

CATALOG = Setting(
    "WORKQUEUE_CATALOG",
    list_of(address_kind(CATALOG_PORT)),
    "",
    "The site's catalog servers; the first that answers is read. If empty, $CATALOG_HOST. "
    "The public catalog is never asked unless it is named.",
)
MANAGERS = Setting(
    "WORKQUEUE_MANAGERS",
    list_of(address_kind(MANAGER_PORT)),
    "",
    "Managers to ask directly, in place of a catalog.",
)
PROJECTS = Setting(
    "WORKQUEUE_PROJECTS", NAMES, "", "Report only these projects; * and ? are wildcards."
)
OWNERS = Setting("WORKQUEUE_OWNERS", NAMES, "", "Report only these owners; * and ? are wildcards.")
STALE_SECONDS = Setting(
    "WORKQUEUE_STALE_SECONDS",
    whole_number(1, 86400),
    "300",
    "A manager that the catalog has not heard from for longer is taken to have ended.",
)
GRAPH_PROJECTS = Setting(
    "WORKQUEUE_GRAPH_PROJECTS",
    NAMES,
    "",
    "Projects that get graphs of their own. A name with wildcards is one graph of all its matches.",
)
GRAPH_CATEGORIES = Setting(
    "WORKQUEUE_GRAPH_CATEGORIES", NAMES, "", "Task categories that get graphs of their own."
)
ALL = (CATALOG, MANAGERS, PROJECTS, OWNERS, STALE_SECONDS, GRAPH_PROJECTS, GRAPH_CATEGORIES)


def matches(patterns: Sequence[str], name: object) -> bool:
    """No pattern at all matches everything."""
    if not patterns:
        return True
    return isinstance(name, str) and any(fnmatch.fnmatchcase(name, glob) for glob in patterns)
