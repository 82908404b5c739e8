"""A foreman is a manager that works for another, whose counts already hold its tasks."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond_workqueue.manager import Manager

_ANY_HOST = None


def split(managers: Sequence[Manager]) -> tuple[list[Manager], list[Manager]]:
    """Those that count in full, and the foremen whose parent is among the managers."""
    working_for: dict[tuple[object, str], list[Manager]] = {}  # by the parent's host and port
    for manager in managers:
        if manager.parent:
            host, _, port = manager.parent.rpartition(":")
            if host.startswith("127.") or host == "::1":
                host = manager.address or ""
            for place in ((host, port), (_ANY_HOST, port)):
                working_for.setdefault(place, []).append(manager)

    def children(parent: Manager) -> set[Manager]:
        port = str(parent.numbers.get("port"))
        return {one for host in _hosts(parent) for one in working_for.get((host, port), ())} - {
            parent
        }

    below = {manager: children(manager) for manager in managers}
    with_parent = set().union(*below.values())
    # From the top down, so that managers which name each other as parent still count in full.
    foremen: set[Manager] = set()
    level = set(managers) - with_parent
    while level:
        level = set().union(*(below[one] for one in level)) - foremen
        foremen |= level
    return [one for one in managers if one not in foremen], [
        one for one in managers if one in foremen
    ]


def _hosts(manager: Manager) -> set[object]:
    """A host may have addresses that its record does not list; the port then has to do."""
    names: set[object] = {name for name in manager.names if isinstance(name, str)}
    return names if manager.interfaces or manager.parent else {*names, _ANY_HOST}


def further_workers(foreman: Manager) -> dict[str, int]:
    """What to add to the parent's counts, in which the foreman is a single worker."""
    numbers = foreman.numbers
    has_tasks = any(numbers.get(f"tasks_{state}") for state in ("waiting", "on_workers", "running"))
    as_one = {"workers": 1, "workers_busy": int(has_tasks), "workers_idle": int(not has_tasks)}
    return {name: numbers[name] - one for name, one in as_one.items() if name in numbers}
