"""The graphs of each kind of backend. make_schema.py writes them into page/schema.json."""

from __future__ import annotations

from typing import Any, NamedTuple

from jobmond.toolkit import measures

# Okabe and Ito's palette, which colour-blind readers can tell apart. In every graph and on the
# jobs page, blue is at work, orange waits, grey is free and red is broken or wasted.
BLUE, SKY, ORANGE, RED, GREEN = "0072B2", "56B4E9", "E69F00", "D55E00", "009E73"
PINK, YELLOW, GREY, DARK, BLACK = "CC79A7", "F0E442", "D0D4D9", "777777", "000000"

Series = tuple[str, str, str]  # metric, label, colour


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
    per_queue: str | None = None  # a measure that is stacked for each queue, in place of series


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
BY_QUEUE = tuple(
    Report(subject, f"{title} by queue", "cores", on_cluster_page=False, per_queue=measure)
    for subject, title, measure in (
        ("queue_use", "cores used", "cores_used"),
        ("queue_demand", "cores waited for", "cores_waiting"),
    )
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
        lines=(("records_skipped", "Unreadable", RED), ("records_omitted", "Over the cap", BLACK)),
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
    "batch": BATCH + HEALTH + BY_QUEUE,
    "workflow": WORKFLOW + HEALTH,
    "node": NODE,
    "other": HEALTH,
}
QUEUE_COLOURS = [BLUE, ORANGE, SKY, GREEN, YELLOW, RED, PINK, DARK]
# The figures that say how many jobs a backend has. They also tell a kind that is not declared.
JOB_COUNTS = {
    "workflow": ["managers"],
    "batch": [measure.name for measure in measures.JOBS_BY_STATE.values()],
}
# Figures that are parts of another. Its series shows only the rest.
PARTS = {"jobs_failed": [measure.name for measure in measures.JOBS_BY_OUTCOME.values()]}


def template(report: Report) -> dict[str, Any]:
    fields = report._asdict()
    kinds = {"stack": fields.pop("stack"), "line": fields.pop("lines")}
    series = [
        {"metric": metric, "label": label, "color": colour, "type": kind}
        | ({"minus": PARTS[metric]} if metric in PARTS else {})
        for kind, members in kinds.items()
        for metric, label, colour in members
    ]
    return {**fields, "series": series}


def schema() -> dict[str, Any]:
    """The graphs' part of the schema."""
    return {
        "job_counts": JOB_COUNTS,
        "queue_colours": QUEUE_COLOURS,
        "reports": {kind: list(map(template, reports)) for kind, reports in REPORTS.items()},
    }
