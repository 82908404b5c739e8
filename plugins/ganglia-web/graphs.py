"""The graphs of each kind of backend. make_schema.py writes them into page/schema.json."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from jobmond.toolkit import measures

# Okabe and Ito's palette, which colour-blind readers can tell apart. In every graph and on the
# jobs page, blue is at work, orange waits, grey is free and red is broken or wasted.
BLUE, SKY, ORANGE, RED, GREEN = "0072B2", "56B4E9", "E69F00", "D55E00", "009E73"
PINK, YELLOW, GREY, DARK, BLACK = "CC79A7", "F0E442", "D0D4D9", "777777", "000000"

Series = tuple[str, str, str]  # metric, label, colour


class Each(NamedTuple):
    """A series for each queue, account or the like: `GROUP_NAME_MEASURE`."""

    group: str
    measure: str
    type: str = "stack"  # or "line", for what does not add up


class Report(NamedTuple):
    subject: str
    title: str
    units: str
    stack: tuple[Series, ...] = ()
    lines: tuple[Series, ...] = ()
    scale: float | None = None
    on_cluster_page: bool = True
    needs: str | None = None  # a figure without which the graph would stay empty
    needs_above_zero: bool = False
    if_sent: bool = False  # only some schedulers, or some sites, have any of its series
    each: Each | None = None  # in place of stack and lines


CORES_USED, CORES_TOTAL = ("cores_used", "Used", BLUE), ("cores_total", "Total", BLACK)
BATCH = (
    Report(
        "jobs",
        "jobs",
        "jobs",
        stack=(
            ("jobs_running", "Running", BLUE),
            ("jobs_suspended", "Suspended", SKY),
            ("jobs_queued", "Queued", ORANGE),
            ("jobs_held", "Held", PINK),
        ),
        lines=(
            ("jobs_failed", "Just failed", RED),
            ("jobs_timeout", "Timed out", YELLOW),
            ("jobs_out_of_memory", "No memory", GREEN),
            ("jobs_cancelled", "Cancelled", DARK),
        ),
    ),
    Report(
        "cores",
        "cores",
        "cores",
        stack=(CORES_USED, ("cores_withheld", "Withheld", DARK), ("cores_free", "Free", GREY)),
        lines=(("cores_waiting", "Waited for", ORANGE), CORES_TOTAL),
    ),
    Report(
        "gpus",
        "GPUs",
        "GPUs",
        stack=(("gpus_used", "Used", BLUE),),
        lines=(("gpus_waiting", "Waited for", ORANGE), ("gpus_total", "Total", BLACK)),
        needs="gpus_total",
        needs_above_zero=True,
    ),
    Report(
        "efficiency",
        "held cores",
        "cores",
        stack=(("cores_busy", "Busy", BLUE), ("cores_idle_allocated", "Idle", RED)),
        lines=(("cores_used", "Allocated", BLACK),),
        needs="cores_measured",
    ),
    Report(
        "gpu_efficiency",
        "held GPUs",
        "GPUs",
        stack=(("gpus_busy", "Busy", BLUE), ("gpus_idle_allocated", "Idle", RED)),
        lines=(("gpus_used", "Allocated", BLACK),),
        needs="gpus_measured",
    ),
    Report(
        "nodes",
        "nodes",
        "nodes",
        stack=(
            ("nodes_allocated", "Allocated", BLUE),
            ("nodes_mixed", "Mixed", SKY),
            ("nodes_idle", "Idle", GREY),
            ("nodes_powered_down", "Powered down", DARK),
            ("nodes_offline", "Offline", YELLOW),
            ("nodes_down", "Down", RED),
            ("nodes_unknown", "Unknown", PINK),
        ),
    ),
    Report(
        "reasons",
        "wait reasons",
        "jobs",
        stack=(
            ("waiting_resources", "Resources", ORANGE),
            ("waiting_priority", "Priority", SKY),
            ("waiting_limit", "Limit", PINK),
            ("waiting_dependency", "Dependency", GREEN),
            ("waiting_begin_time", "Begin time", YELLOW),
            ("waiting_unavailable", "Unavailable", RED),
            ("waiting_other", "Other", DARK),
            ("waiting_unstated", "Unstated", GREY),
        ),
    ),
    Report(
        "wait",
        "wait time",
        "minutes",
        stack=(("wait_median_seconds", "Median", ORANGE),),
        lines=(("wait_longest_seconds", "Longest", BLACK),),
        scale=0.01666667,
    ),
)
dashboard_only = partial(Report, on_cluster_page=False)
where_sent = partial(Report, on_cluster_page=False, if_sent=True)
BATCH_DETAILS = (
    dashboard_only(
        "throughput",
        "throughput",
        "jobs/minute",
        stack=(
            ("jobs_completed_per_minute", "Completed", BLUE),
            ("jobs_failed_per_minute", "Failed", RED),
            ("jobs_timeout_per_minute", "Timed out", YELLOW),
            ("jobs_out_of_memory_per_minute", "No memory", GREEN),
            ("jobs_cancelled_per_minute", "Cancelled", DARK),
        ),
        lines=(
            ("jobs_submitted_per_minute", "Submitted", ORANGE),
            ("jobs_started_per_minute", "Started", BLACK),
        ),
    ),
    where_sent("gpu_power", "GPU power", "watts", stack=(("gpu_watts", "Held GPUs", BLUE),)),
    where_sent(
        "alerts",
        "open alerts",
        "alerts",
        stack=(("alerts_critical", "Critical", RED), ("alerts_warning", "Warning", ORANGE)),
    ),
    where_sent(
        "scheduler",
        "cycle time",
        "seconds",
        lines=(("cycle_seconds", "Scheduling", BLUE), ("backfill_seconds", "Backfill", GREEN)),
    ),
    where_sent(
        "backlog",
        "backlog",
        "requests, messages",
        lines=(
            ("server_threads", "Requests", BLUE),
            ("agent_queue", "For nodes", ORANGE),
            ("accounting_queue", "Accounting", PINK),
        ),
    ),
)
# These come last, as their heights vary with their legends.
BY_NAME = (
    dashboard_only("queue_use", "queue use", "cores held", each=Each("queue", "cores_used")),
    dashboard_only(
        "queue_demand", "queue demand", "cores waited for", each=Each("queue", "cores_waiting")
    ),
    # Queues may share nodes, so their cores are not stacked.
    where_sent("queue_room", "queue room", "free cores", each=Each("queue", "cores_free", "line")),
    where_sent("queue_size", "queue size", "cores", each=Each("queue", "cores_total", "line")),
    where_sent(
        "queue_wait",
        "queue wait",
        "longest, in hours",
        scale=1 / 3600,
        each=Each("queue", "wait_longest_seconds", "line"),
    ),
    where_sent("account_use", "account use", "cores held", each=Each("account", "cores_used")),
    where_sent(
        "account_demand",
        "account demand",
        "cores waited for",
        each=Each("account", "cores_waiting"),
    ),
    where_sent("gpu_use", "GPU types", "GPUs held", each=Each("gpu", "gpus_used")),
    where_sent("gpu_demand", "GPU demand", "GPUs waited for", each=Each("gpu", "gpus_waiting")),
    where_sent("licence_use", "licences", "in use", each=Each("licence", "used", "line")),
)
WORKFLOW = (
    Report(
        "tasks",
        "tasks",
        "tasks",
        stack=(("tasks_running", "Running", BLUE), ("tasks_waiting", "Waiting", ORANGE)),
    ),
    Report(
        "workers",
        "workers",
        "workers",
        stack=(("workers_busy", "Busy", BLUE), ("workers_idle", "Idle", GREY)),
        lines=(("workers", "Total", BLACK),),
    ),
    Report("cores", "cores", "cores", stack=(CORES_USED,), lines=(CORES_TOTAL,)),
    Report(
        "throughput",
        "results",
        "tasks/minute",
        stack=(
            ("tasks_succeeded_per_minute", "Succeeded", BLUE),
            ("tasks_failed_per_minute", "Failed", RED),
        ),
    ),
)
HEALTH = (
    Report(
        "health",
        "feed health",
        "polls, records",
        stack=(("up", "Good poll", SKY),),
        lines=(
            ("records_skipped", "Unreadable", ORANGE),
            ("records_omitted", "Over the cap", BLACK),
        ),
        on_cluster_page=False,
    ),
    Report(
        "poll",
        "poll time",
        "seconds",
        stack=(("poll_seconds", "Poll", SKY),),
        on_cluster_page=False,
    ),
)
NODE = (
    Report(
        "efficiency",
        "held cores",
        "cores",
        stack=(("cores_busy", "Busy", BLUE),),
        lines=(("cores_allocated", "Allocated", BLACK),),
    ),
)
REPORTS = {
    "batch": BATCH + BATCH_DETAILS + HEALTH + BY_NAME,
    "workflow": WORKFLOW + HEALTH,
    "node": NODE,
    "other": HEALTH,
}
COLOURS_OF_NAMES = [BLUE, ORANGE, SKY, GREEN, PINK, RED, DARK, YELLOW]
# The figures that say how many jobs a backend has. They also tell a kind that is not declared.
JOB_COUNTS = {
    "workflow": ["managers"],
    "batch": [measure.name for measure in measures.JOBS_BY_STATE.values()],
}
# Figures that are parts of another. Its series shows only the rest.
PARTS = {
    "jobs_failed": [measure.name for measure in measures.JOBS_BY_OUTCOME.values()],
    "jobs_failed_per_minute": [measures.PER_MINUTE[one].name for one in measures.JOBS_BY_OUTCOME],
}


def template(report: Report) -> dict[str, Any]:
    fields = report._asdict()
    kinds = {"stack": fields.pop("stack"), "line": fields.pop("lines")}
    series = [
        {"metric": metric, "label": label, "color": colour, "type": kind}
        | ({"minus": PARTS[metric]} if metric in PARTS else {})
        for kind, members in kinds.items()
        for metric, label, colour in members
    ]
    return {**fields, "each": report.each._asdict() if report.each else None, "series": series}


def schema() -> dict[str, Any]:
    """The graphs' part of the schema."""
    return {
        "job_counts": JOB_COUNTS,
        "colours_of_names": COLOURS_OF_NAMES,
        "outage": {"label": "Outage", "color": RED},
        "reports": {kind: list(map(template, reports)) for kind, reports in REPORTS.items()},
    }
