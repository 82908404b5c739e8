"""A foreman is a manager that works for another, whose counts already hold its tasks."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond_workqueue.manager import Manager

_ANY_HOST = None


def split(managers: Sequence[Manager]) -> tuple[list[Manager], list[Manager]]:
    """Those that count in full, and the foremen whose parent is among the managers."""
    children = _children(managers)
    # From the top down, so that managers which name each other as parent still count in full.
    foremen: set[Manager] = set()
    level = set(managers).difference(*children.values())
    while level:
        level = {child for parent in level for child in children[parent]} - foremen
        foremen |= level
    in_full = [manager for manager in managers if manager not in foremen]
    return in_full, [manager for manager in managers if manager in foremen]


def _children(managers: Sequence[Manager]) -> dict[Manager, set[Manager]]:
    """For each manager, the others that name it as their parent."""
    working_for: dict[tuple[object, str], list[Manager]] = {}  # by the parent's host and port
    for manager in managers:
        if manager.parent:
            host, _, port = manager.parent.rpartition(":")
            if host.startswith("127.") or host == "::1":
                host = manager.address or ""
            for place in ((host, port), (_ANY_HOST, port)):
                working_for.setdefault(place, []).append(manager)
    children = {}
    for parent in managers:
        port = str(parent.numbers.get("port"))
        below = {child for host in _hosts(parent) for child in working_for.get((host, port), ())}
        children[parent] = below - {parent}
    return children


def _hosts(manager: Manager) -> set[object]:
    """Its names. If its record may lack some of its addresses, any host with its port matches."""
    names: set[object] = {name for name in manager.names if isinstance(name, str)}
    return names if manager.interfaces or manager.parent else {*names, _ANY_HOST}


def further_workers(foreman: Manager) -> dict[str, int]:
    """What to add to the parent's counts, in which the foreman is a single worker."""
    numbers = foreman.numbers
    has_tasks = any(numbers.get(f"tasks_{state}") for state in ("waiting", "on_workers", "running"))
    counted = {"workers": 1, "workers_busy": int(has_tasks), "workers_idle": int(not has_tasks)}
    return {name: numbers[name] - counted[name] for name in counted if name in numbers}
