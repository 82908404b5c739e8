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
_TIME_TITLES = {f"time_{name}": f"Managers' time: {name.replace('_msgs', '')}" for name in TIMES}
TIME_SHARES = {
    name: Measure(f"{name}_percent", "%", title, "double", "time")
    for name, title in _TIME_TITLES.items()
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
_IN_PERCENT = (*PERCENTAGES, *TIME_SHARES.values())
MEASURES = (MANAGERS, MANAGERS_PARTIAL, *SUMS.values(), *_IN_PERCENT, *RATES.values())
PER_PROJECT = ("tasks_waiting", "tasks_running", "workers", "cores_total", "cores_used")
PER_CATEGORY = {
    **{field: SUMS[f"tasks_{field}"] for field in ("waiting", "running", "succeeded")},
    "failed": SUMS["tasks_failed"]._replace(title="Failed attempts, retried ones too"),
}


def totals(managers: Sequence[Manager], under_others: Sequence[Manager]) -> Figures:
    counts = [manager.numbers for manager in managers]
    counts += map(foremen.further_workers, under_others)

    def total(name: str, beside: str | None = None) -> float | None:
        """With `beside`, only over the managers that report that figure too."""
        amount = known_sum(row.get(name) for row in counts if not beside or beside in row)
        return amount and max(amount, 0)

    figures: Figures = {measure: total(name) for name, measure in SUMS.items()}
    figures[MANAGERS] = len(managers)
    figures[MANAGERS_PARTIAL] = sum("cores_total" not in manager.numbers for manager in managers)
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
        of_project = [manager for manager in managers if matches([name], manager.project)]
        sums = totals(*foremen.split(of_project))
        figures.update({SUMS[key].about("project", name): sums[SUMS[key]] for key in PER_PROJECT})
    return figures


def by_category(managers: Sequence[Manager], names: Sequence[str]) -> Figures:
    # A manager's short update has no categories. Their counts are then unknown, not 0.
    if managers and not any(manager.lists_categories for manager in managers):
        return {}
    categories = [category for manager in managers for category in manager.categories]
    return {
        measure.about("category", name): known_sum(
            getattr(category, field) for category in categories if matches([name], category.name)
        )
        for name in names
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
        """Drops older readings: they would give the mean over an outage, not the present rate."""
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
        runs = {(manager.id, manager.numbers.get("starttime")): manager for manager in managers}
        self._last = {run: _reading(manager, self._last.get(run)) for run, manager in runs.items()}
        figures: Figures = {}
        for counter, measure in RATES.items():
            seconds = 60 if measure.units.endswith("minute") else 1
            rate = known_sum(reading.per_second.get(counter) for reading in self._last.values())
            figures[measure] = None if rate is None else float(rate * seconds)
        return figures


def _reading(manager: Manager, last: _Reading | None) -> _Reading:
    heard = manager.heard or 0
    if last and heard == last.heard:  # the catalog hears from a manager only once a minute
        return last
    counters = {name: manager.numbers[name] for name in RATES if name in manager.numbers}
    rates = {}
    if last and heard > last.heard:
        for name, count in counters.items():
            if name in last.counters and count >= last.counters[name]:
                rates[name] = (count - last.counters[name]) / (heard - last.heard)
    return _Reading(heard, counters, rates)
