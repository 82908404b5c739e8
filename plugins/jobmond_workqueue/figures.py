"""Graphs over all managers. All are gauges: a counter would spike when a manager left."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jobmond.model import Measure
from jobmond.toolkit.numbers import known_sum, percent
from jobmond_workqueue import foremen
from jobmond_workqueue.manager import SHARES, TIMES, Manager
from jobmond_workqueue.settings import matches

Figures = dict[Measure, "float | None"]

MANAGERS = Measure("managers", "managers", "Managers")
MANAGERS_PARTIAL = Measure("managers_partial", "managers", "Managers that report only some figures")
SUMS = {
    measure.name: measure
    for measure in (
        Measure("tasks_waiting", "tasks", "Waiting tasks"),
        Measure("tasks_running", "tasks", "Running tasks"),
        Measure("tasks_on_workers", "tasks", "Tasks on workers"),
        Measure("tasks_with_results", "tasks", "Tasks with results to fetch"),
        Measure("tasks_succeeded", "tasks", "Tasks that succeeded, of the listed managers"),
        Measure("tasks_failed", "tasks", "Tasks that failed, of the listed managers"),
        Measure("task_attempts", "attempts", "Finished attempts, of the listed managers"),
        Measure("workers", "workers", "Workers"),
        Measure("workers_busy", "workers", "Busy workers"),
        Measure("workers_idle", "workers", "Idle workers"),
        Measure("cores_total", "cores", "Cores of workers"),
        Measure("cores_used", "cores", "Cores held by tasks"),
        Measure("gpus_total", "GPUs", "GPUs of workers"),
        Measure("gpus_used", "GPUs", "GPUs held by tasks"),
        Measure("memory_total_bytes", "bytes", "Memory of workers", "double"),
        Measure("memory_used_bytes", "bytes", "Memory held by tasks", "double"),
        Measure("disk_total_bytes", "bytes", "Disk of workers", "double"),
        Measure("disk_used_bytes", "bytes", "Disk held by tasks", "double"),
        Measure("capacity_tasks", "tasks", "Tasks that the managers could keep running"),
        Measure("capacity_cores", "cores", "Cores that the managers could keep busy"),
    )
}
PERCENTAGES = (
    Measure("worker_utilisation_percent", "%", "Busy share of workers", "double"),
    Measure("core_utilisation_percent", "%", "Held share of cores", "double"),
    Measure("task_success_percent", "%", "Share of attempts that succeeded", "double"),
    Measure("exhausted_time_percent", "%", "Execution time lost to exhausted attempts", "double"),
)
TIME_SHARES = {
    f"time_{name}": Measure(
        f"time_{name}_percent",
        "%",
        f"Managers' time: {name.replace('_msgs', '')}",
        "double",
        "time",
    )
    for name in TIMES
}
RATES = {
    counter: Measure(f"{counter}_per_{units.partition('/')[2]}", units, title, "double", "rates")
    for counter, units, title in (
        ("tasks_succeeded", "tasks/minute", "Tasks that succeed"),
        ("tasks_failed", "tasks/minute", "Tasks that fail"),
        ("workers_joined", "workers/minute", "Workers that join"),
        ("workers_removed", "workers/minute", "Workers that leave, for any cause"),
        ("workers_lost", "workers/minute", "Workers that are lost"),
        ("bytes_sent", "bytes/second", "Sent to workers"),
        ("bytes_received", "bytes/second", "Received from workers"),
    )
}
MEASURES = (
    MANAGERS,
    MANAGERS_PARTIAL,
    *SUMS.values(),
    *PERCENTAGES,
    *TIME_SHARES.values(),
    *RATES.values(),
)
PER_PROJECT = ("tasks_waiting", "tasks_running", "workers", "cores_total", "cores_used")
PER_CATEGORY = {
    **{field: SUMS[f"tasks_{field}"] for field in ("waiting", "running", "succeeded")},
    "failed": SUMS["tasks_failed"]._replace(title="Failed attempts, retried ones too"),
}


def totals(managers: Sequence[Manager], under_others: Sequence[Manager]) -> Figures:
    counts = [*(one.numbers for one in managers), *map(foremen.further_workers, under_others)]

    def total(name: str, *beside: str) -> float | None:
        """Over those that also have the figures `beside` it."""
        amount = known_sum(one.get(name) for one in counts if all(key in one for key in beside))
        return amount and max(amount, 0)

    figures: Figures = {measure: total(name) for name, measure in SUMS.items()}
    figures[MANAGERS] = len(managers)
    figures[MANAGERS_PARTIAL] = sum("cores_total" not in one.numbers for one in managers)
    for measure in PERCENTAGES:
        part, whole = SHARES[measure.name]
        figures[measure] = percent(total(part, whole), total(whole, part))
    spent = {name: total(name) for name in TIME_SHARES}
    all_time = sum(filter(None, spent.values()))
    figures.update({TIME_SHARES[name]: percent(time, all_time) for name, time in spent.items()})
    return figures


def by_project(managers: Sequence[Manager], names: Sequence[str]) -> Figures:
    figures: Figures = {}
    for name in names:
        sums = totals(*foremen.split([one for one in managers if matches([name], one.project)]))
        figures.update({SUMS[key].about("project", name): sums[SUMS[key]] for key in PER_PROJECT})
    return figures


def by_category(managers: Sequence[Manager], names: Sequence[str]) -> Figures:
    # A manager's short update has no categories, which is not to say that it has no such task.
    known = not managers or any(manager.lists_categories for manager in managers)
    categories = [category for manager in managers for category in manager.categories]
    return {
        measure.about("category", name): known_sum(
            getattr(category, field) for category in categories if matches([name], category.name)
        )
        for name in (names if known else ())
        for field, measure in PER_CATEGORY.items()
    }


class _Reading(NamedTuple):
    heard: float
    counters: dict[str, int]
    per_second: dict[str, float]


class Rates:
    """Worked out for each manager from its own two latest reports, and then added up."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, int | None], _Reading] = {}

    def save(self) -> Any:
        return list(self._last.items())

    def restore(self, saved: Any, heard_since: float) -> None:
        """An older reading would give the mean over a long outage, and not the present rate."""
        self._last = {
            (name, start_time): _Reading(
                heard,
                {counter: int(count) for counter, count in counters.items()},
                {counter: float(rate) for counter, rate in rates.items()},
            )
            for (name, start_time), (heard, counters, rates) in saved
            if heard >= heard_since
        }

    def figures(self, managers: Sequence[Manager]) -> Figures:
        # A manager that restarted has another start time, and so begins afresh.
        runs = {(one.id, one.numbers.get("starttime")): one for one in managers}
        self._last = {run: _reading(manager, self._last.get(run)) for run, manager in runs.items()}
        figures: Figures = {}
        for counter, measure in RATES.items():
            seconds = 60 if measure.units.endswith("minute") else 1
            rate = known_sum(one.per_second.get(counter) for one in self._last.values())
            figures[measure] = None if rate is None else float(rate * seconds)
        return figures


def _reading(manager: Manager, last: _Reading | None) -> _Reading:
    heard = manager.heard or 0
    if last and heard == last.heard:  # the catalog hears from a manager only once a minute
        return last
    counters = {name: manager.numbers[name] for name in RATES if name in manager.numbers}
    rates = {
        name: (count - last.counters[name]) / (heard - last.heard)
        for name, count in counters.items()
        if last and heard > last.heard and count >= last.counters.get(name, count + 1)
    }
    return _Reading(heard, counters, rates)
