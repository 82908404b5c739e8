"""A foreman is a manager that works for another, whose counts already hold its tasks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from jobmond_workqueue.manager import Manager

_ANY_HOST = None


def split(managers: Sequence[Manager]) -> tuple[list[Manager], list[Manager]]:
    """Those that count in full, and the foremen whose parent is among the managers."""
    at: Counter[tuple[object, str]] = Counter()
    for manager in managers:
        at.update((host, str(manager.numbers.get("port"))) for host in _hosts(manager))

    def has_parent(manager: Manager) -> bool:
        host, _, port = (manager.parent or "").rpartition(":")
        if host.startswith("127.") or host == "::1":
            host = manager.address or ""
        is_itself = port == str(manager.numbers.get("port")) and host in _hosts(manager)
        return bool(manager.parent) and at[host, port] + at[_ANY_HOST, port] > is_itself

    foremen = [manager for manager in managers if has_parent(manager)]
    return [manager for manager in managers if not has_parent(manager)], foremen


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
