"""A foreman is a manager that works for another, whose counts already hold its tasks."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond_workqueue.manager import Manager


def split(managers: Sequence[Manager]) -> tuple[list[Manager], list[Manager]]:
    """Those that count in full, and the foremen whose parent is among the managers."""
    by_port: dict[str, list[Manager]] = {}
    for manager in managers:
        by_port.setdefault(str(manager.numbers.get("port")), []).append(manager)
    counted, foremen = [], []
    for manager in managers:
        host, _, port = (manager.parent or "").rpartition(":")
        candidates = by_port.get(port, []) if port.isdecimal() else managers
        if manager.parent and any(_is_at(one, host, manager) for one in candidates):
            foremen.append(manager)
        else:
            counted.append(manager)
    return counted, foremen


def _is_at(candidate: Manager, host: str, foreman: Manager) -> bool:
    if candidate is foreman:
        return False
    if host.startswith("127.") or host == "::1":
        return candidate.address == foreman.address
    # A host may have addresses that its record does not tell; the port then has to do.
    return host in candidate.names or not (candidate.interfaces or candidate.parent)


def further_workers(foreman: Manager) -> dict[str, int]:
    """What to add to the parent's counts, in which the foreman is a single worker."""
    numbers = foreman.numbers
    has_tasks = any(numbers.get(f"tasks_{state}") for state in ("waiting", "on_workers", "running"))
    as_one = {"workers": 1, "workers_busy": int(has_tasks), "workers_idle": int(not has_tasks)}
    return {name: numbers[name] - one for name, one in as_one.items() if name in numbers}
