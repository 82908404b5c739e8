"""The keys of a job record, each spelt once: for the encoder, the decoder and the web page."""

from __future__ import annotations

from typing import Literal, NamedTuple

from jobmond.analysis.efficiency import Shares
from jobmond.model import GPU_USE, Detail, Job, JobState, Usage

# An encoded list's items are percent-encoded. So are the fields of a table's items.
Form = Literal[
    "text", "word", "number", "signed", "duration", "size", "list", "encoded_list", "table"
]


class Key(NamedTuple):
    name: str
    form: Form
    field: str | None = None  # the field of Job that it holds, if it is simply that


STATUS_LETTERS: dict[JobState, str] = {
    "running": "R",
    "queued": "Q",
    "held": "H",
    "suspended": "S",
    "completed": "C",
    "failed": "F",
    "unknown": "U",
}
SIZE_UNITS = ("b", "kb", "mb", "gb")  # Torque's notation: each is 1,024 of the one before

STATUS = Key("status", "word")
REPORTED = Key("reported", "number")
CHUNKS = Key("chunks", "number")
BACKEND = Key("backend", "word")
POLL_INTERVAL = Key("poll_interval", "number")
DOMAIN = Key("domain", "text")
ENVELOPE = (STATUS, REPORTED, CHUNKS, BACKEND, POLL_INTERVAL, DOMAIN)

ID = Key("id", "text", "id")
NAME = Key("name", "text", "name")
QUEUE = Key("queue", "text", "queue")
OWNER = Key("owner", "text", "owner")
TEXTS = (
    ID,
    NAME,
    QUEUE,
    OWNER,
    Key("account", "text", "account"),
    Key("qos", "text", "qos"),
    Key("reason", "text", "reason"),
    Key("reservation", "text", "reservation"),
    Key("scheduler_state", "text", "scheduler_state"),
    Key("depends_on", "text", "depends_on"),
    Key("gpu_type", "text", "gpu_type"),
)

TIME_LIMIT = Key("requested_time", "duration", "time_limit_seconds")
MEMORY = Key("requested_memory", "size", "memory_bytes")
PPN = Key("ppn", "number")
SUBMITTED = Key("queued_timestamp", "number", "submit_time")
STARTED = Key("start_timestamp", "number", "start_time")
NODES = Key("nodes", "list")  # the hosts; but for a waiting job, how many it asks for
NODE_COUNT = Key("node_count", "number", "nodes")
REASON_CLASS = Key("reason_class", "word", "reason_class")
COUNT = Key("count", "number", "count")
CAN_NEVER_START = Key("can_never_start", "number", "can_never_start")
ENDING = Key("ending", "number", "is_ending")
REQUEST = (
    TIME_LIMIT,
    MEMORY,
    PPN,
    SUBMITTED,
    STARTED,
    NODES,
    NODE_COUNT,
    Key("cores", "number", "cores"),
    Key("gpus", "number", "gpus"),
    Key("priority", "signed", "priority"),
    Key("estimated_start", "number", "estimated_start"),
    REASON_CLASS,
    COUNT,
    CAN_NEVER_START,
    ENDING,
)

# Not sent for a job of which only the start is known, since they would change at every poll.
CPU_SECONDS = Key("cpu_seconds", "number", "cpu_seconds")
RESULTS = (
    Key("end_timestamp", "number", "end_time"),
    Key("outcome", "word", "outcome"),
    Key("exit_code", "signed", "exit_code"),
    Key("signal", "number", "signal"),
    Key("run_seconds", "number", "run_seconds"),
    CPU_SECONDS,
    Key("peak_memory_bytes", "number", "peak_memory_bytes"),
    Key("disk_read_bytes", "number", "disk_read_bytes"),
    Key("disk_written_bytes", "number", "disk_written_bytes"),
    *(Key(name, "number", name) for name in GPU_USE),
    *(Key(name, "number") for name in Shares._fields),
)

CATEGORIES = Key("categories", "table")
VERDICT_NAMES = Key("verdict", "text")
VERDICT_TEXTS = Key("verdict_text", "encoded_list")
WASTED = Key("wasted_core_hours", "number", "wasted_core_hours")
WASTED_GPUS = Key("wasted_gpu_hours", "number", "wasted_gpu_hours")
SCHEDULER = Key("scheduler", "text")
USAGE = (SCHEDULER, *(Key(name, "number") for name in Usage._fields[1:]))

OF_EVERY_BACKEND = (
    *ENVELOPE, *TEXTS, *REQUEST, *RESULTS, CATEGORIES, VERDICT_NAMES, VERDICT_TEXTS, WASTED,
    WASTED_GPUS,
)  # fmt: skip


def further_pairs(job: Job) -> list[tuple[str, Detail]]:
    """The backend's own details, the usage and the verdicts. JSON has them as `details`."""
    pairs = list(job.details)
    if job.usage:
        pairs += [(key.name, value) for key, value in zip(USAGE, job.usage) if value is not None]
    if job.verdicts:
        names, texts = zip(*job.verdicts)
        pairs += [(VERDICT_NAMES.name, ",".join(names)), (VERDICT_TEXTS.name, texts)]
    if job.wasted_core_hours is not None:
        pairs.append((WASTED.name, job.wasted_core_hours))
    if job.wasted_gpu_hours is not None:
        pairs.append((WASTED_GPUS.name, job.wasted_gpu_hours))
    return pairs
