"""The table of a job's fields: whether each is sent to Ganglia, and whether the history keeps it.

Records, the page's schema and docs/reference/fields.md follow from it. To add a field, give it a
place at the end of Job and a row here. If it is stored, it also needs a place in Run, and a
migration.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from jobmond.model import Detail, Job

# How a record holds a value. The encoder and the decoders each have code for a "special" field.
Form = Literal["text", "word", "number", "signed", "flag", "duration", "size", "special", "local"]
STORED, NOT_STORED = True, False


class Field(NamedTuple):
    name: str
    form: Form  # "local" if it is not sent
    is_stored: bool
    meaning: str
    key: str = ""  # in a record, if that is not its name
    label: str = ""  # if given, a job's detail lists it so, in the terminal and on the page


FIELDS = (
    Field("id", "text", STORED, "the scheduler's; sent only if the metric's name has another"),
    Field("state", "special", STORED, "such as `running` or `held`", "status"),
    Field("name", "text", STORED, "as its owner gave it"),
    Field("owner", "text", STORED, "the login name"),
    Field("queue", "text", STORED, "several, with commas, if any of them will do"),
    Field("count", "number", STORED, "the tasks that an array's record stands for; not sent if 1"),
    Field("nodes", "number", STORED, "how many; for a waiting job, sent as `nodes`", "node_count"),
    Field("cores", "number", STORED, "its cores in all, held or asked for"),
    Field("gpus", "number", STORED, "its GPUs in all, held or asked for"),
    Field("memory_bytes", "size", STORED, "its memory in all", "requested_memory"),
    Field("time_limit_seconds", "duration", STORED, "how long it may run", "requested_time"),
    Field("submit_time", "number", STORED, "when it was submitted", "queued_timestamp"),
    Field("start_time", "number", STORED, "when it started, never a forecast", "start_timestamp"),
    Field("end_time", "number", STORED, "when it ended, never a forecast", "end_timestamp"),
    Field("hosts", "special", STORED, "the nodes that it runs or ran on", "nodes"),
    Field("account", "text", STORED, "its account or project"),
    Field("qos", "text", STORED, "its quality of service"),
    Field("priority", "signed", NOT_STORED, "the higher, the sooner it starts"),
    Field("reason", "text", STORED, "the scheduler's words for why it waits, or, if stored, ended"),
    Field("reason_class", "word", NOT_STORED, "why it waits, such as `resources` or `limit`"),
    Field("node_side_id", "text", STORED, "if it is not `id`", label="Id on its nodes"),
    Field("outcome", "word", STORED, "how it ended, such as `cancelled` or `timeout`"),
    Field("exit_code", "signed", STORED, "of its script"),
    Field("signal", "number", STORED, "that killed it"),
    Field("run_seconds", "number", STORED, "without suspension; not sent if its start says that"),
    Field("cpu_seconds", "number", STORED, "on all its nodes"),
    Field("peak_memory_bytes", "number", STORED, "the sum of its nodes' peaks"),
    Field("disk_read_bytes", "number", NOT_STORED, "read from local disks"),
    Field("disk_written_bytes", "number", NOT_STORED, "written to local disks"),
    Field("placements", "local", NOT_STORED, "its CPUs, GPUs and memory on each host"),
    Field("categories", "special", NOT_STORED, "a workflow's kinds of task"),
    Field("details", "special", NOT_STORED, "a backend's further facts, each under its own key"),
    Field("problem", "local", NOT_STORED, "why a part of its record could not be read"),
    Field("usage", "special", NOT_STORED, "what it does on one node, each figure under its name"),
    Field("verdicts", "special", STORED, "how it wastes what it holds", "verdict"),
    Field("wasted_core_hours", "number", NOT_STORED, "held and not used, if it has a verdict"),
    Field("can_never_start", "flag", NOT_STORED, "by its scheduler's word, or by its size"),
    Field("reservation", "text", NOT_STORED, "the one that it is in", label="Reservation"),
    Field("scheduler_state", "text", STORED, "the scheduler's own word for its state"),
    Field("is_ending", "flag", NOT_STORED, "its work is over, but it holds its nodes", "ending"),
    Field("restarts", "number", STORED, "how many runs came before this one", label="Restarts"),
    Field("work_dir", "local", STORED, "its working folder"),
    Field("error_file", "local", STORED, "where its errors go"),
    Field("dialect", "text", STORED, "how it asked for its resources"),
    Field("measured_seconds", "number", STORED, "the run time that `cpu_seconds` covers"),
    Field("estimated_start", "number", NOT_STORED, "the scheduler's forecast for a waiting job"),
    Field("depends_on", "text", NOT_STORED, "as `afterok:17,afterany:18:19`"),
    Field("gpu_type", "text", NOT_STORED, "the only type that a waiting job will take"),
    Field("eligible_time", "number", STORED, "since when it competes for the cluster", "eligible"),
    Field("is_choosy", "local", NOT_STORED, "it waits for named nodes, or for a feature"),
    Field("gpu_seconds", "number", STORED, "for which its GPUs were busy, summed"),
    Field("gpu_measured_seconds", "number", STORED, "for which they were watched, summed"),
    Field("gpus_used", "number", STORED, "those that have been seen at work"),
    Field("peak_gpu_memory_bytes", "number", STORED, "the sum of its nodes' peaks"),
    Field("gpu_energy_joules", "number", STORED, "an estimate, from the watts at each poll"),
    Field("wasted_gpu_hours", "number", NOT_STORED, "held and not used, if it has a verdict"),
    Field("waste_score", "number", NOT_STORED, "ranks waste: core-hours, and weighted GPU-hours"),
    Field("tasks", "number", STORED, "the processes that it asked to have started, as for MPI"),
    Field("peak_own_memory_bytes", "number", STORED, "its peak without the page cache"),
    Field("busiest_cores", "number", STORED, "those that were at work in its busiest stretch"),
    Field("use_now", "local", NOT_STORED, "its nodes' last figures, summed for its profile"),
    Field(
        "profile",
        "local",
        STORED,
        "[its use over time](waste.md#a-jobs-profile)",
    ),
    Field("peak_virtual_bytes", "number", STORED, "once ended, if its request limits that as well"),
    Field("limit_name", "text", NOT_STORED, "what the limit is on, if it waits at one"),
    Field("limit_value", "number", NOT_STORED, "that limit"),
    Field("limit_used", "number", NOT_STORED, "how much of it is in use"),
    Field("down_hosts", "local", NOT_STORED, "those that it holds, and that are down"),
    Field("queue_priorities", "local", NOT_STORED, "if its queues each give it a priority"),
    Field("wanted_features", "text", NOT_STORED, "a waiting job's features", label="Features"),
    Field("wanted_licences", "text", NOT_STORED, "a waiting job's licences", label="Licences"),
    Field("planned_hosts", "local", NOT_STORED, "the nodes that the scheduler keeps for it"),
    Field("short_of", "text", NOT_STORED, "[what it waits for](status.md#a-waiting-job)"),
    Field("billing", "number", STORED, "the scheduler's billing units for what it holds"),
    Field("held_gpu_type", "text", NOT_STORED, "that of its GPUs, if it asked for one type"),
)
# The fields that a record holds simply as `key=value`, by that key.
BY_KEY = {row.key or row.name: row for row in FIELDS if row.form not in ("special", "local")}
# JSON has these among a job's `details`, beside its verdicts.
WASTE = ("wasted_core_hours", "wasted_gpu_hours", "waste_score")


def details_of(job: Job) -> list[tuple[str, Detail]]:
    """The backend's own details, the usage and the verdicts, under the keys of a record."""
    pairs = list(job.details)
    if job.usage:
        pairs += [(key, value) for key, value in job.usage._asdict().items() if value is not None]
    if job.verdicts:
        names, texts = zip(*job.verdicts)
        pairs += [("verdict", ",".join(names)), ("verdict_text", texts)]
    return pairs
