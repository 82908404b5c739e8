"""The `node` backend: what each job does on this node, from /proc, cgroups and GPUs."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from jobmond.backend import Answer, Backend, Finding
from jobmond.config.setting import PATH, Config, Setting, whole_number
from jobmond.config.settings import HIDE_JOB_NAMES, HIDE_OWNERS, POLL_INTERVAL
from jobmond.errors import ReadError, explain
from jobmond.model import GPU_USE, Job, Measure, Snapshot, Usage
from jobmond.toolkit.runner import Runner
from jobmond_node.detectors import DETECTORS
from jobmond_node.inventory import Inventory
from jobmond_node.membership import Finder
from jobmond_node.nvidia import Smi
from jobmond_node.procfs import Proc
from jobmond_node.survey import Surveyor

PROC_ROOT = Setting("NODE_PROC_ROOT", PATH, "/proc", "Where the node's processes are listed.")
CGROUP_ROOT = Setting("NODE_CGROUP_ROOT", PATH, "/sys/fs/cgroup", "Where cgroups are mounted.")
PCI_ROOT = Setting(
    "NODE_PCI_ROOT", PATH, "/sys/bus/pci/devices", "Where PCI devices, and so the GPUs, are listed."
)
FIRST_USER_UID = Setting(
    "NODE_FIRST_USER_UID",
    whole_number(1, 2**32 - 1),
    "1000",
    "Accounts below this uid are the system's: their processes never count as stray.",
)

CORES_ALLOCATED = Measure("cores_allocated", "cores", "Cores allocated to jobs")
CORES_BUSY = Measure("cores_busy", "cores", "Cores kept busy by jobs", "double")
JOB_MEMORY = Measure("job_memory_bytes", "bytes", "Memory used by jobs", "double")
STRAY_PROCESSES = Measure("stray_processes", "processes", "Users' processes outside any job")
TOTALS = (CORES_ALLOCATED, CORES_BUSY, JOB_MEMORY, STRAY_PROCESSES)
GPU_MEASURES = (
    Measure("gpus_allocated", "GPUs", "GPUs held by jobs"),
    Measure("gpus_busy", "GPUs", "GPUs' utilisations, summed", "double"),
    Measure("gpu_watts", "watts", "Power that the GPUs draw", "double"),
)

MAX_STRAYS_LENGTH = 780
MAX_NAMED_GPUS = 16
FORMAT = "jobmond-node-1"
FIELDS = (
    "start_time", "cores", "cpu_seconds", "peak_memory_bytes", "peak_own_memory_bytes",
    "disk_read_bytes", "disk_written_bytes", *GPU_USE,
)  # fmt: skip
DEPARTED = Measure("departed", "", "CPU seconds of jobs that have left", "string", "records")
STRAY_JOBS = Measure("stray_jobs", "", "The jobs that strays say they are of", "string", "records")
STRAYS = Measure("strays", "", "The strays, by user and command", "string", "records")
GPU_HEALTH = Measure("gpu_health", "", "The GPUs that do not answer", "string", "records")
CONTENTS = Measure("contents", "", "What a whole poll of this node has", "string", "records")


class NodeBackend(Backend):
    title = "Jobs"
    kind = "node"
    settings = (PROC_ROOT, CGROUP_ROOT, PCI_ROOT, FIRST_USER_UID)
    measures = (*TOTALS, *GPU_MEASURES, DEPARTED, STRAY_JOBS, STRAYS, GPU_HEALTH, CONTENTS)

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        super().__init__(name, config, runner)
        self._proc = Proc(config[PROC_ROOT])
        self._finder = Finder(self._proc)
        smi = Smi(runner, Inventory(config[PROC_ROOT], config[PCI_ROOT])) if runner else None
        self._surveyor = Surveyor(
            self._proc, config[CGROUP_ROOT], config[FIRST_USER_UID], config[POLL_INTERVAL], smi
        )

    def fetch(self) -> Sequence[Answer]:
        try:
            self._proc.uptime()
        except ValueError:
            problem = f"cannot read {self._proc.root}/uptime; check {PROC_ROOT.key}"
            raise ReadError(problem) from None
        survey = {"format": FORMAT, **self._surveyor.survey()}
        return [Answer("survey", json.dumps(survey).encode(), self._proc.root)]

    def recognise(self, text: str) -> Sequence[str]:
        return ["survey"] if f'"{FORMAT}"' in text[:200] else []

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        try:
            survey = json.loads(answers[-1].data())
            records, nameless = list(survey["jobs"]), list(survey["nameless"])
            strays = _number(survey["stray_processes"])
            most_cores = _number(survey.get("most_cores", 1 << 16))
            hung = [f"reading {path} hangs, so it is skipped" for path in survey.get("hung", ())]
            stray_jobs = ";".join(map(self._stray_job, survey.get("stray_jobs", ())))
            named_strays = None
            if "named_strays" in survey:
                named_strays = self._named_strays(**survey["named_strays"])
            gpus = survey.get("gpus", {})
            gpus = {name: _number(value) for name, value in gpus.items() if value is not None}
            gpu_health = _gpu_health(**survey["gpu_health"]) if "gpu_health" in survey else None
            problems = [*hung, *map(str, survey.get("problems", ()))]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ReadError(f"this is no survey of a node: {explain(error)}") from None
        snapshot = Snapshot(problems=problems)
        for place in nameless:
            snapshot.skip(f"the {place}", "cannot read its id; see 'jobmond check'")
        snapshot.jobs = jobs = _jobs(records, snapshot)
        snapshot.figures = {
            **_totals(jobs, most_cores, is_complete=not snapshot.skipped),
            STRAY_PROCESSES: strays,
            DEPARTED: str(survey.get("departed", "")) or None,
            STRAY_JOBS: stray_jobs or None,
            STRAYS: named_strays if strays else None,
            GPU_HEALTH: gpu_health,
            **{measure: gpus.get(measure.name) for measure in GPU_MEASURES},
        }
        lists = [measure.name for measure in (DEPARTED, STRAY_JOBS) if snapshot.figures[measure]]
        snapshot.figures[CONTENTS] = f"jobs={len(jobs) + snapshot.skipped} lists={';'.join(lists)}"
        return snapshot

    def _stray_job(self, fields: list[Any]) -> str:
        scheduler, job_id, owner, processes, seconds = fields
        shown = "" if self.config[HIDE_OWNERS] else owner
        return f"{scheduler},{job_id},{shown},{_number(processes)},{_number(seconds)}"

    def _named_strays(self, logins: int, listed: list[list[Any]]) -> str:
        items: list[str] = []
        for owner, command, *rest in listed:
            owner = "" if self.config[HIDE_OWNERS] else owner
            command = "" if self.config[HIDE_JOB_NAMES] else command
            fields = (owner, command, *rest)
            item = ",".join(quote(str(field), safe="[]", errors="replace") for field in fields)
            if sum(map(len, items)) + len(items) + len(item) < MAX_STRAYS_LENGTH:
                items.append(item)
        return f"logins={_number(logins)} listed={';'.join(items)}"

    def processes_by_job(self) -> Mapping[str, Sequence[int]]:
        pids: dict[str, list[int]] = {}
        census = self._proc.watchdog.run(self._finder.census)
        ids = {key.id for key in census.jobs}
        # A job that is known only from its processes' environment is still worth watching.
        claimed = [(key, group) for (key, _), group in census.claimed.items() if key.id not in ids]
        for key, members in [*census.jobs.items(), *claimed]:
            stats = (member.stat for member in members if not member.is_helper)
            pids.setdefault(key.id, []).extend(stat.pid for stat in stats if not stat.has_ended)
        return pids

    def save_state(self) -> Any:
        return self._surveyor.save()

    def restore_state(self, saved: Any) -> None:
        self._surveyor.restore(saved)

    def check(self) -> Iterable[Finding]:
        if missing := self._proc.missing_capabilities():
            problem = "cannot read other accounts' environment and I/O counters"
            yield Finding("warning", "privileges", f"{problem}; grant {' and '.join(missing)}")


def _gpu_health(cards: int, missing: list[str], cause: str) -> str:
    """Also sent when all is well: gmond would keep the last fault until that expires."""
    counts = f"cards={_number(cards)} missing={len(missing)}"
    if not missing:
        return counts
    buses = ";".join(quote(bus, safe=":") for bus in missing[:MAX_NAMED_GPUS])
    return f"{counts} buses={buses} cause={quote(cause.encode('ascii', 'replace'), safe=':')}"


def _totals(jobs: list[Job], most_cores: int, is_complete: bool) -> dict[Measure, float | None]:
    """A total is unknown if a job was skipped, or if any job's part of it is unknown."""
    parts: dict[Measure, list[Any]] = {
        CORES_ALLOCATED: _allocated_cores(jobs, most_cores),
        CORES_BUSY: [job.usage and job.usage.cores_busy for job in jobs],
        JOB_MEMORY: [job.usage and job.usage.memory_used_bytes for job in jobs],
    }
    return {
        measure: round(sum(values), 2) if is_complete and None not in values else None
        for measure, values in parts.items()
    }


def _allocated_cores(jobs: list[Job], most_cores: int) -> list[int | None]:
    """Workers count only for the cores that jobs leave, as any user can name a process a worker."""
    of_workers = {name for name, detector in DETECTORS.items() if detector.runs_inside_jobs}
    workers = [job.cores for job in jobs if job.usage and job.usage.scheduler in of_workers]
    granted = [job.cores for job in jobs if not (job.usage and job.usage.scheduler in of_workers)]
    if not (granted or any(workers)):
        return workers
    cores_left = max(most_cores - sum(filter(None, granted)), 0)
    return [*granted, min(sum(filter(None, workers)), cores_left)]


def _jobs(records: list[Any], snapshot: Snapshot) -> list[Job]:
    """Two schedulers or users may use one id. It names a metric, so the second job gets `@2`."""
    jobs = []
    seen: Counter[str] = Counter()
    for index, record in enumerate(records, 1):
        try:
            job = _job(record)
            seen[job.id] += 1
            jobs.append(job._replace(id=f"{job.id}@{seen[job.id]}") if seen[job.id] > 1 else job)
        except (ValueError, LookupError, TypeError) as error:
            snapshot.skip(f"job record {index}", explain(error))
    return jobs


def _job(record: dict[str, Any]) -> Job:
    figures = {key: _number(record[key]) for key in Usage._fields[1:] if key in record}
    return Job(
        id=str(record["id"]),
        state="running",
        owner=str(record["owner"]) if "owner" in record else None,
        usage=Usage(str(record["scheduler"]), **figures),
        **{key: _number(record[key]) for key in FIELDS if key in record},
    )


def _number(value: Any) -> Any:
    if not isinstance(value, (int, float)) or not 0 <= value < math.inf:
        raise ValueError("a figure is not a number from 0 up")
    return value
