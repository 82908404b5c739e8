"""The metrics that jobmond itself provides for a backend, each declared once.

A backend that cannot know one of these figures says so, and no false 0 is sent:

>>> from jobmond.model import Snapshot
>>> Snapshot().figures.update(dict.fromkeys(ENDED_JOBS, None))
"""

from __future__ import annotations

import re
import zlib
from typing import get_args

from jobmond.model import Measure, NodeState, ReasonClass

__all__ = [
    "ACCOUNTING_QUEUE", "AGENT_QUEUE", "BACKFILL_DEPTH", "BACKFILL_SECONDS", "CYCLE_SECONDS",
    "ENDED_JOBS", "JOBS_BY_OUTCOME", "PER_MINUTE", "PREEMPTED_JOBS", "SCHEDULER", "THREADS",
    "measure_for",
]  # fmt: skip

UP = Measure("up", "", "Last poll succeeded", group="health")
POLL_SECONDS = Measure("poll_seconds", "seconds", "Time to poll", "double", "health")
RECORDS_SKIPPED = Measure("records_skipped", "records", "Unreadable records", group="health")
RECORDS_OMITTED = Measure("records_omitted", "records", "Job records over the cap", group="health")
PACKETS_SENT = Measure("packets_sent", "packets", "Packets of the last poll", group="health")
DELIVERED = Measure("delivered_percent", "%", "Metrics that reached gmond", "double", "health")
HEALTH = (UP, POLL_SECONDS, RECORDS_SKIPPED, RECORDS_OMITTED, PACKETS_SENT, DELIVERED)

HEARTBEAT = Measure("heartbeat", "", "The time of the last good poll", "string", "records")
JOB_RECORD = Measure("job_CHUNK_ID", "", "One job", "string", "records")
NODE_RECORDS = Measure("nodes_CHUNK", "", "The state and use of each node", "string", "records")
OVERVIEW = Measure("overview_CHUNK", "", "Queues, users, alerts and the like", "string", "records")
STRINGS = (HEARTBEAT, JOB_RECORD, NODE_RECORDS, OVERVIEW)

JOBS_BY_STATE = {
    state: Measure(f"jobs_{state}", "jobs", title)
    for state, title in {
        "running": "Running jobs",
        "queued": "Queued jobs",
        "held": "Held jobs",
        "suspended": "Suspended jobs",
        "unknown": "Jobs in an unknown state",
        "completed": "Jobs that recently ended well",
        "failed": "Jobs that recently ended in any other way",
    }.items()
}
JOBS_BY_OUTCOME = {
    "cancelled": Measure("jobs_cancelled", "jobs", "Failed jobs that were cancelled"),
    "timeout": Measure("jobs_timeout", "jobs", "Failed jobs that ran out of time"),
    "out_of_memory": Measure("jobs_out_of_memory", "jobs", "Failed jobs that ran out of memory"),
    "node_failure": Measure("jobs_node_failure", "jobs", "Failed jobs whose node failed"),
    "preempted": Measure("jobs_preempted", "jobs", "Failed jobs that were preempted"),
}
ENDED_JOBS = (JOBS_BY_STATE["completed"], JOBS_BY_STATE["failed"], *JOBS_BY_OUTCOME.values())
JOBS_UNSIZED = Measure("jobs_unsized", "jobs", "Running or queued jobs of unknown size")
JOBS_UNSTARTABLE = Measure("jobs_unstartable", "jobs", "Queued jobs that can never start")

CORES_TOTAL = Measure("cores_total", "cores", "Cores")
CORES_USED = Measure("cores_used", "cores", "Cores held by jobs")
CORES_FREE = Measure("cores_free", "cores", "Free cores on nodes that take jobs")
CORES_WITHHELD = Measure("cores_withheld", "cores", "Unused cores that a new job cannot have")
CORES_WAITING = Measure("cores_waiting", "cores", "Cores that queued jobs ask for")
GPUS_TOTAL = Measure("gpus_total", "GPUs", "GPUs")
GPUS_USED = Measure("gpus_used", "GPUs", "GPUs held by jobs")
GPUS_WAITING = Measure("gpus_waiting", "GPUs", "GPUs that queued jobs ask for")
MEMORY_TOTAL = Measure("memory_total_bytes", "bytes", "Memory", "double")
MEMORY_USED = Measure("memory_used_bytes", "bytes", "Memory held by jobs", "double")
MEMORY_WAITING = Measure(
    "memory_waiting_bytes", "bytes", "Memory that queued jobs ask for", "double"
)

NODES_TOTAL = Measure("nodes_total", "nodes", "Nodes")
NODES_BY_STATE = {
    state: Measure(f"nodes_{state}", "nodes", f"Nodes: {state.replace('_', ' ')}")
    for state in get_args(NodeState)
}

WAIT_MEDIAN = Measure("wait_median_seconds", "seconds", "Median wait of queued jobs")
WAIT_LONGEST = Measure("wait_longest_seconds", "seconds", "Longest wait of a queued job")
WAITING_BY_REASON = {
    reason: Measure(f"waiting_{reason}", "jobs", f"Queued for: {reason.replace('_', ' ')}")
    for reason in get_args(ReasonClass)
}

CLUSTER = (
    *JOBS_BY_STATE.values(), *JOBS_BY_OUTCOME.values(), JOBS_UNSIZED, JOBS_UNSTARTABLE, CORES_TOTAL,
    CORES_USED, CORES_FREE, CORES_WITHHELD, CORES_WAITING, GPUS_TOTAL, GPUS_USED, GPUS_WAITING,
    MEMORY_TOTAL, MEMORY_USED, MEMORY_WAITING, NODES_TOTAL, *NODES_BY_STATE.values(), WAIT_MEDIAN,
    WAIT_LONGEST, *WAITING_BY_REASON.values(),
)  # fmt: skip
PER_QUEUE = (
    JOBS_BY_STATE["running"], JOBS_BY_STATE["queued"], CORES_USED, CORES_WAITING, WAIT_LONGEST,
    CORES_TOTAL, CORES_FREE,
)  # fmt: skip
PER_ACCOUNT = (CORES_USED, CORES_WAITING)
PER_GPU_TYPE = (GPUS_TOTAL, GPUS_USED, GPUS_WAITING)
PER_LICENCE = (
    Measure("total", "licences", "Licences"),
    Measure("used", "licences", "Licences in use"),
)

PER_MINUTE = {
    event: Measure(f"jobs_{event}_per_minute", "jobs/minute", f"Jobs {event}", "double")
    for event in ("submitted", "started", "completed", "failed")
} | {
    outcome: Measure(f"{measure.name}_per_minute", "jobs/minute", measure.title, "double")
    for outcome, measure in JOBS_BY_OUTCOME.items()
}
# Unknown where a scheduler does not tell a preemption from any other kill or requeue.
PREEMPTED_JOBS = (JOBS_BY_OUTCOME["preempted"], PER_MINUTE["preempted"])
ALERTS = {
    level: Measure(f"alerts_{level}", "alerts", f"Open alerts: {level}", group="health")
    for level in ("warning", "critical")
}

CORES_MEASURED = Measure("cores_measured", "cores", "Held cores whose use is known")
CORES_BUSY = Measure("cores_busy", "cores", "Of the measured cores, those busy", "double")
CORES_IDLE = Measure("cores_idle_allocated", "cores", "Of the measured cores, those idle", "double")
CPU_EFFICIENCY = Measure("cpu_efficiency_percent", "%", "Busy share of measured cores", "double")
JOBS_WASTEFUL = Measure("jobs_wasteful", "jobs", "Running jobs with a verdict")
GPUS_MEASURED = Measure("gpus_measured", "GPUs", "Held GPUs whose use is known")
GPUS_BUSY = Measure("gpus_busy", "GPUs", "Of the measured GPUs, those busy", "double")
GPUS_IDLE = Measure("gpus_idle_allocated", "GPUs", "Of the measured GPUs, those idle", "double")
GPU_EFFICIENCY = Measure("gpu_efficiency_percent", "%", "Busy share of measured GPUs", "double")
GPU_WATTS = Measure("gpu_watts", "watts", "Power of the measured GPUs", "double")
EFFICIENCY = (
    CORES_MEASURED, CORES_BUSY, CORES_IDLE, CPU_EFFICIENCY, JOBS_WASTEFUL,
    GPUS_MEASURED, GPUS_BUSY, GPUS_IDLE, GPU_EFFICIENCY, GPU_WATTS,
)  # fmt: skip

# Any scheduler that tells of its own health uses these, so that alerts and `status` know them.
CYCLE_SECONDS = Measure("cycle_seconds", "seconds", "Last scheduling cycle", "double", "scheduler")
BACKFILL_SECONDS = Measure(
    "backfill_seconds", "seconds", "Last backfill cycle", "double", "scheduler"
)
BACKFILL_DEPTH = Measure("backfill_depth", "jobs", "Jobs that backfill reached", group="scheduler")
THREADS = Measure("server_threads", "threads", "Requests being served", group="scheduler")
AGENT_QUEUE = Measure("agent_queue", "messages", "Messages waiting for nodes", group="scheduler")
ACCOUNTING_QUEUE = Measure(
    "accounting_queue", "messages", "Messages waiting for accounting", group="scheduler"
)
SCHEDULER = (
    CYCLE_SECONDS, BACKFILL_SECONDS, BACKFILL_DEPTH, THREADS, AGENT_QUEUE, ACCOUNTING_QUEUE,
)  # fmt: skip


def collector_up(name: str) -> Measure:
    # Not NAME_up, which a reader would take for the `up` of another backend.
    return Measure(
        f"up_{name}", "", f"Last question of the collector {name} succeeded", group="health"
    )


def is_reserved(name: str) -> bool:
    """Whether the name is that of a record, or of a figure about the feed itself."""
    is_record = re.fullmatch(r"job_\d+_.*|(nodes|overview)_\d+", name)
    return bool(is_record) or any(name == measure.name for measure in (*HEALTH, *STRINGS))


def measure_for(kind: str, name: str, measure: Measure) -> Measure:
    """As `Measure.about`, but already in Ganglia's form, without the subject as data.

    >>> measure_for("queue", "gpu", CORES_USED).name
    'queue_gpu_cores_used'
    """
    return flattened(measure.about(kind, name))


def flattened(measure: Measure) -> Measure:
    """Ganglia has no labels, so there the subject is a part of the name and the title."""
    if measure.subject is None:
        return measure
    kind, name = measure.subject
    # gmetad makes a file of each name, and the frontend takes names apart at dots.
    part = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if part != name or len(part) > 40:
        part = with_checksum(part, name)
    return measure._replace(
        name=f"{kind}_{part}_{measure.name}", title=f"{measure.title} ({name[:40]})", subject=None
    )


def with_checksum(cleaned: str, original: str) -> str:
    """Keeps two names apart that are the same once they are cleaned and shortened."""
    return f"{cleaned[:39]}-{zlib.crc32(original.encode(errors='replace')):08x}"
