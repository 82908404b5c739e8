"""One manager's record. Anybody can post one, so any field may be absent or of any type."""

from __future__ import annotations

import re
import zlib
from typing import Any

from jobmond.model import Category, Detail, Job
from jobmond.toolkit.numbers import known_sum, percent
from jobmond_workqueue.formats import TYPES, Record

MIB = 1 << 20
TIMES = ("send", "receive", "status_msgs", "internal", "polling", "application", "scheduling")
_RESOURCES = ("cores", "gpus", "memory", "disk")

# The fields that are read, each with the other names that it has had. `version` is no guide.
_NUMBERS = {
    **{f"tasks_{name}": () for name in ("waiting", "running", "on_workers", "with_results")},
    **{
        f"tasks_{name}": (f"total_tasks_{name}",)
        for name in ("submitted", "dispatched", "failed", "cancelled", "exhausted_attempts")
    },
    "tasks_successful": (),
    "tasks_done": ("tasks_complete", "total_tasks_complete"),
    "workers": ("workers_connected", "total_workers_connected"),
    **{f"workers_{name}": () for name in ("init", "idle", "busy")},
    **{
        f"workers_{name}": (f"total_workers_{name}",)
        for name in ("joined", "removed", "lost", "idled_out")
    },
    "workers_slow": ("workers_fast_aborted", "total_workers_fast_aborted"),
    **{f"{resource}_{use}": () for resource in _RESOURCES for use in ("total", "inuse")},
    **{f"capacity_{name}": () for name in ("tasks", "cores")},
    **{f"bytes_{name}": (f"total_bytes_{name}",) for name in ("sent", "received")},
    **{f"time_{name}": (f"total_{name}_time",) for name in TIMES},
    "time_workers_execute": ("total_execute_time",),
    "time_workers_execute_exhaustion": (),
    **dict.fromkeys(("starttime", "lastheardfrom", "port"), ()),
}
_RENAMED = {  # for each of our own names, the record's field and its unit
    "task_attempts": ("tasks_done", 1),  # failures and retries are among the "done"
    "cores_used": ("cores_inuse", 1),
    "gpus_used": ("gpus_inuse", 1),
    "memory_total_bytes": ("memory_total", MIB),
    "memory_used_bytes": ("memory_inuse", MIB),
    "disk_total_bytes": ("disk_total", MIB),
    "disk_used_bytes": ("disk_inuse", MIB),
}
_IN_THE_JOB = (
    "tasks_waiting", "tasks_running", "tasks_on_workers", "tasks_with_results",
    "tasks_submitted", "tasks_succeeded", "tasks_failed", "tasks_cancelled", "task_attempts",
    "tasks_exhausted_attempts", "workers", "workers_busy", "workers_idle",
    "cores_total", "cores_used", "gpus_total", "gpus_used",
    "memory_total_bytes", "memory_used_bytes", "disk_total_bytes", "disk_used_bytes",
    "bytes_sent", "bytes_received",
)  # fmt: skip
# Shares, as the part and the whole.
SHARES = {
    "worker_utilisation_percent": ("workers_busy", "workers"),
    "core_utilisation_percent": ("cores_used", "cores_total"),
    "task_success_percent": ("tasks_succeeded", "task_attempts"),
    "exhausted_time_percent": ("time_workers_execute_exhaustion", "time_workers_execute"),
}


def is_manager(record: Record) -> bool:
    if "type" in record:
        return record["type"] in TYPES
    return "tasks_waiting" in record


class Manager:
    def __init__(self, record: Record, now: float | None) -> None:
        self._record = record
        self.unreadable: list[str] = []
        self.numbers = {
            name: number
            for name, old_names in _NUMBERS.items()
            if (number := self._number(name, *old_names)) is not None
        }
        self.categories = self._categories()
        for name, (source, unit) in _RENAMED.items():
            if source in self.numbers:
                self.numbers[name] = self.numbers[source] * unit
        self._leave_out_libraries()
        self._split_finished()
        self.project = self._text("project")
        self.parent = self._text("my_manager") or self._text("my_master")
        self.heard = self.numbers.get("lastheardfrom", now)
        # Where a part of the id is missing, a checksum stands in: the project may be private.
        checksum = f"{zlib.crc32((self.project or '').encode(errors='replace')):08x}"
        host = self._text("name") or self._text("address") or checksum
        self.id = f"{host}:{self.numbers.get('port', checksum)}"
        self.owner = self._text("owner")
        self.address = self._text("address")
        self.interfaces = [entry.get("host") for entry in self._entries("network_interfaces")]
        self.names = [host, self.address, *self.interfaces]
        self.blocked = self._blocked()
        self.lists_categories = "categories" in record
        del self._record  # much of it is never read, and a catalog can be large

    def job(self) -> Job:
        get = self.numbers.get
        details: dict[str, Detail | None] = {name: get(name) for name in _IN_THE_JOB}
        details.update({name: percent(get(part), get(of)) for name, (part, of) in SHARES.items()})
        details.update(foreman_of=self.parent, workers_blocked=self.blocked or None)
        return Job(
            id=self.id,
            state="running",
            name=self.project,
            owner=self.owner,
            cores=get("cores_total"),
            gpus=get("gpus_total"),
            memory_bytes=get("memory_total_bytes"),
            start_time=get("starttime"),
            categories=self.categories,
            details=tuple((name, value) for name, value in details.items() if value is not None),
            problem=f"of the wrong type: {', '.join(self.unreadable)}" if self.unreadable else None,
        )

    def _leave_out_libraries(self) -> None:
        """TaskVine counts a library's instances as running or failed, but never as submitted.

        They are what the submitted tasks cannot account for. Running ones are taken off first.
        """
        if self._record.get("type") != "vine_manager":
            return
        get = self.numbers.get
        by_category = known_sum(category.succeeded for category in self.categories)
        succeeded = get("tasks_successful", by_category)
        submitted, waiting = get("tasks_submitted"), get("tasks_waiting")
        if succeeded is None or submitted is None or waiting is None:
            return
        left = max(submitted - int(succeeded) - waiting - get("tasks_cancelled", 0), 0)
        if "tasks_failed" in self.numbers and "tasks_successful" not in self.numbers:
            self.numbers["tasks_failed"] = min(self.numbers["tasks_failed"], left)
            left -= self.numbers["tasks_failed"]
        libraries = max(get("tasks_on_workers", 0) - left, 0)
        for name in {"tasks_on_workers", "tasks_running"} & self.numbers.keys():
            self.numbers[name] = max(self.numbers[name] - libraries, 0)
        self.categories = tuple(
            category._replace(running=max(category.running - libraries, 0))
            if category.name == "default" and category.running  # where the instances are
            else category
            for category in self.categories
        )

    def _split_finished(self) -> None:
        """Works out successes from failures, or the reverse: a manager counts only one right."""
        get = self.numbers.get
        submitted, waiting = get("tasks_submitted"), get("tasks_waiting")
        placed = get("tasks_on_workers", get("tasks_running"))
        succeeded, failed = get("tasks_successful"), get("tasks_failed")
        if submitted is not None and waiting is not None and placed is not None:
            finished = submitted - waiting - placed - get("tasks_cancelled", 0)
            if succeeded is not None:  # where TaskVine has it, its failures include retries
                self.numbers["tasks_failed"] = max(finished - succeeded, 0)
            elif failed is not None and failed <= finished:
                succeeded = finished - failed
        if succeeded is not None:
            self.numbers["tasks_succeeded"] = succeeded

    def _number(self, *names: str) -> int | None:
        for name in names:
            if name in self._record:
                number = _count(self._record[name])
                if number is None:
                    self.unreadable.append(name)
                return number
        return None

    def _text(self, name: str) -> str | None:
        value = self._record.get(name)
        if value is not None and not isinstance(value, str):
            self.unreadable.append(name)
        return value if isinstance(value, str) and value else None

    def _entries(self, name: str) -> list[Record]:
        value = self._record.get(name, [])
        if not isinstance(value, list):
            self.unreadable.append(name)
            return []
        return [entry for entry in value if isinstance(entry, dict)]

    def _blocked(self) -> tuple[str, ...]:
        names = ("workers_blocked", "workers_blacklisted", "workers-blacklisted")
        listed: Any = next((self._record[name] for name in names if name in self._record), [])
        hosts = listed.split() if isinstance(listed, str) else listed
        if not isinstance(hosts, list):
            return ()
        return tuple(host for host in hosts if isinstance(host, str))

    def _categories(self) -> tuple[Category, ...]:
        entries = self._entries("categories")
        named = [entry for entry in entries if isinstance(entry.get("category"), str)]
        # "whole queue" repeats the totals.
        return tuple(_category(entry) for entry in named if entry["category"] != "whole queue")


def _category(entry: Record) -> Category:
    """Here `tasks_failed` is every failed attempt, and `tasks_done` was once only successes."""
    good = "successful" if "tasks_successful" in entry else "done"
    counts = [_count(entry.get(f"tasks_{key}")) for key in ("waiting", "running", good, "failed")]
    sizes = [_size(entry.get(f"max_{key}")) for key in ("cores", "memory", "disk", "gpus")]
    return Category._make([entry["category"], *counts, *sizes])


def _count(value: Any) -> int | None:
    """The catalog turns any larger number into 2**63 - 1."""
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return int(value) if is_number and 0 <= value < 2**63 - 1 else None


def _size(value: Any) -> str | None:
    match = re.fullmatch(r"([~>]?)(\d{1,18}(?:\.\d{1,9})?)", str(value), re.A)
    return f"{match[1]}{float(match[2]):.10g}" if match else None
