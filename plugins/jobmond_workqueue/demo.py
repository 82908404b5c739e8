"""Two made-up managers, as a catalog would list them."""

from __future__ import annotations

import json
from collections.abc import Sequence

from jobmond.backend import Answer
from jobmond_workqueue.formats import Record
from jobmond_workqueue.manager import TIMES

# Project, type, owner, workers, hours run, and each category's running and waiting tasks.
_MANAGERS = (
    ("detector-skim", "wq_master", "user04", 40, 9, {"process": (132, 1840), "merge": (6, 12)}),
    ("sky-survey", "vine_manager", "user09", 12, 2, {"calibrate": (20, 0), "stack": (9, 75)}),
)


def answers(now: float) -> Sequence[Answer]:
    lines = ",\n".join(map(json.dumps, records(now, 0)))
    return [Answer("json", f"[\n{lines}\n]\n".encode())]


def records(now: float, seconds_ago: int) -> list[Record]:
    listed = []
    for port, (project, kind, owner, workers, hours, categories) in enumerate(_MANAGERS, 9123):
        heard, age = int(now) - seconds_ago, hours * 3600 - seconds_ago
        running, waiting = map(sum, zip(*categories.values()))
        succeeded = running * age // 300
        exhausted, failed = succeeded // 12, succeeded // 150
        done = succeeded + failed
        record: Record = {"type": kind, "name": "submit", "port": port, "project": project}
        record.update(owner=owner, lastheardfrom=heard, starttime=heard - age)
        record.update(tasks_running=running, tasks_on_workers=running, tasks_waiting=waiting)
        record.update(tasks_failed=failed, tasks_cancelled=0, tasks_with_results=0)
        record.update(tasks_submitted=done + running + waiting, tasks_done=done + exhausted)
        record.update(tasks_exhausted_attempts=exhausted)
        record.update(workers=workers, workers_busy=workers - 3, workers_idle=3)
        record.update(workers_joined=workers + age // 30, workers_removed=age // 30)
        record.update(workers_lost=age // 900, workers_blocked=["old07"] if workers > 20 else [])
        record.update(cores_total=4 * workers, cores_inuse=running, gpus_total=0, gpus_inuse=0)
        record.update(memory_total=16000 * workers, memory_inuse=2000 * running)
        record.update(disk_total=50000 * workers, disk_inuse=4000 * running)
        record.update(capacity_tasks=20 * workers, capacity_cores=20 * workers)
        record.update(bytes_sent=succeeded * 40_000_000, bytes_received=succeeded * 3_000_000)
        record.update(time_workers_execute=running * age * 10**6)
        record.update(time_workers_execute_exhaustion=running * age * 6 * 10**4)
        for name, share in zip(TIMES, (9, 4, 1, 3, 76, 6, 1)):
            record[f"time_{name}"] = age * share
        record["categories"] = []
        for name, (runs, waits) in categories.items():
            category = {"category": name, "tasks_running": runs, "tasks_waiting": waits}
            category.update(tasks_done=succeeded * runs // running)
            category.update(tasks_failed=(exhausted + failed) * runs // running)
            category.update(max_cores="1", max_memory=f"~{1200 + 7 * runs}", max_disk="4000")
            record["categories"].append(category)
        listed.append(record)
    return listed
