"""Finds the backend NAME in the module `jobmond_NAME`: installed, or in a folder of PLUGIN_PATH."""

from __future__ import annotations

import difflib
import importlib
import importlib.machinery
import re
import sys
from collections.abc import Sequence
from types import ModuleType

from jobmond.backend import Backend, BackendKind
from jobmond.errors import UsageError, excerpt, explain
from jobmond.polling.bundled import ALIASES, BUNDLED, SITE_MAY_OVERRIDE

_NAME = r"[a-z][a-z0-9_]{0,23}"


def canonical(name: str) -> str:
    return ALIASES.get(name.lower(), name.lower())


def find(name: str, folders: Sequence[str] = ()) -> type[Backend]:
    if not re.fullmatch(_NAME, name):
        raise _unknown(name)
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()
    module_name = f"jobmond_{name}"
    try:
        module = _imported(module_name, folders if name in SITE_MAY_OVERRIDE else ())
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module_name:
            raise _unknown(name) from None
        raise UsageError(f"the backend {name} cannot be loaded: {explain(error)}") from None
    classes = {
        item
        for item in vars(module).values()
        if isinstance(item, type)
        and issubclass(item, Backend)
        and item.__module__.partition(".")[0] == module_name
    }
    if len(classes) != 1:
        raise UsageError(f"{module_name} must define one subclass of Backend, not {len(classes)}")
    backend = classes.pop()
    names = [getattr(collector, "name", "") for collector in backend.collector_types]
    if len(set(names)) < len(names) or not all(re.fullmatch(_NAME, name) for name in names):
        raise UsageError(f"each collector of {module_name} needs a name of its own, in lower case")
    return backend


def _imported(module_name: str, first_folders: Sequence[str]) -> ModuleType:
    if not importlib.machinery.PathFinder.find_spec(module_name, first_folders):
        return importlib.import_module(module_name)
    sys.path[:0] = first_folders
    try:
        return importlib.import_module(module_name)
    finally:
        del sys.path[: len(first_folders)]


def kind_of(backend: Backend) -> BackendKind:
    """Also for a backend that sets `batch` or `on_every_node` in place of `kind`."""
    if backend.on_every_node:
        return "node"
    if backend.batch:
        return "batch"
    return "workflow" if backend.kind == "workflow" else "other"


def name_on_nodes(backend: Backend) -> str:
    """The node backend's word for the scheduler that this backend reads."""
    if backend.name_on_nodes:
        return backend.name_on_nodes
    commands = tuple(backend.commands)
    alike = (bundled for bundled in map(find, BUNDLED) if bundled.commands == commands)
    return next((bundled.name_on_nodes for bundled in alike if bundled.name_on_nodes), backend.name)


def _unknown(name: str) -> UsageError:
    choices = ", ".join(BUNDLED)
    if name in BUNDLED:
        return UsageError(f"the backend {name} is missing from this installation; install again")
    near = difflib.get_close_matches(name, [*BUNDLED, *ALIASES], 1)
    advice = f"did you mean {near[0]}?" if near else f"choose from {choices}, or set PLUGIN_PATH"
    return UsageError(f"there is no backend {excerpt(name)}; {advice}")
