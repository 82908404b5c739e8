"""A Work Queue or TaskVine worker, with its tasks, counts as the job `worker-PID`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jobmond_node.detectors.detector import Anchor, Detector, Process
from jobmond_node.procfs import Proc, Stat

_WORKERS = ("work_queue_work", "vine_worker")  # the kernel keeps 15 characters of a name
_CORES_OPTION = re.compile(r" --cores[ =]([0-9]{1,6})\b")


class WorkQueue(Detector):
    scheduler = "workqueue"
    runs_inside_jobs = True

    def anchor_at(self, process: Process, parent: Process | None, proc: Proc) -> Anchor | None:
        stat = process.stat
        return Anchor(self.scheduler, f"worker-{stat.pid}") if stat.name in _WORKERS else None

    def cores(self, variables: Mapping[str, str], stat: Stat, proc: Proc) -> int | None:
        option = stat.name in _WORKERS and _CORES_OPTION.search(proc.command(stat.pid))
        return int(option[1]) if option else None
