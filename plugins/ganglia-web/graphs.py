"""The graphs of each kind of backend. make_schema.py writes them into page/schema.json."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from jobmond.toolkit.measures import JOBS_BY_OUTCOME, JOBS_BY_STATE, PER_MINUTE

# Okabe and Ito's palette, which colour-blind readers can tell apart. In every graph and on the
# jobs page, blue is at work, orange waits, grey is free and red is broken or wasted.
BLUE, SKY, ORANGE, RED, GREEN = "0072B2", "56B4E9", "E69F00", "D55E00", "009E73"
PINK, YELLOW, GREY, DARK, BLACK = "CC79A7", "F0E442", "D0D4D9", "777777", "000000"

# The series of each of these figures leaves out its parts, which have series of their own.
PARTS = {
    "jobs_failed": [measure.name for measure in JOBS_BY_OUTCOME.values()],
    "jobs_failed_per_minute": [PER_MINUTE[outcome].name for outcome in JOBS_BY_OUTCOME],
}


class Report(NamedTuple):
    """One graph. `stack`, `line` and `for_each` return a copy with more series in it."""

    subject: str
    title: str
    units: str
    scale: float | None = None
    on_cluster_page: bool = True
    needs: str | None = None  # a figure without which the graph would stay empty
    needs_above_zero: bool = False
    if_sent: bool = False  # only some schedulers, or some sites, have any of its series
    each: dict[str, str] | None = None  # in place of `series`
    series: tuple[dict[str, Any], ...] = ()

    def stack(self, metric: str, label: str, colour: str) -> Report:
        return self._with_series(metric=metric, label=label, color=colour, type="stack")

    def line(self, metric: str, label: str, colour: str) -> Report:
        return self._with_series(metric=metric, label=label, color=colour, type="line")

    def for_each(self, group: str, measure: str, drawn_as: str = "stack") -> Report:
        """A series for each queue, account or the like, from the metrics `GROUP_NAME_MEASURE`.

        Figures that do not add up are drawn as "line".
        """
        return self._replace(each={"group": group, "measure": measure, "type": drawn_as})

    def as_json(self) -> dict[str, Any]:
        """Without the options that have their default values."""
        fields = self._asdict().items()
        return {name: value for name, value in fields if (name, value) not in DEFAULTS.items()}

    def _with_series(self, **series: Any) -> Report:
        if series["metric"] in PARTS:
            series["minus"] = PARTS[series["metric"]]
        return self._replace(series=(*self.series, series))


DEFAULTS = {name: value for name, value in Report._field_defaults.items() if name != "series"}
dashboard_only = partial(Report, on_cluster_page=False)
where_sent = partial(Report, on_cluster_page=False, if_sent=True)

BATCH = (
    Report("jobs", "jobs", "jobs")
    .stack("jobs_running", "Running", BLUE)
    .stack("jobs_suspended", "Suspended", SKY)
    .stack("jobs_queued", "Queued", ORANGE)
    .stack("jobs_held", "Held", PINK)
    .line("jobs_failed", "Just failed", RED)
    .line("jobs_timeout", "Timed out", YELLOW)
    .line("jobs_out_of_memory", "No memory", GREEN)
    .line("jobs_node_failure", "Node failed", BLACK)
    .line("jobs_preempted", "Preempted", GREY)
    .line("jobs_cancelled", "Cancelled", DARK),
    Report("cores", "cores", "cores")
    .stack("cores_used", "Used", BLUE)
    .stack("cores_withheld", "Withheld", DARK)
    .stack("cores_free", "Free", GREY)
    .line("cores_waiting", "Waited for", ORANGE)
    .line("cores_total", "Total", BLACK),
    Report("gpus", "GPUs", "GPUs", needs="gpus_total", needs_above_zero=True)
    .stack("gpus_used", "Used", BLUE)
    .line("gpus_waiting", "Waited for", ORANGE)
    .line("gpus_total", "Total", BLACK),
    Report("efficiency", "held cores", "cores", needs="cores_measured")
    .stack("cores_busy", "Busy", BLUE)
    .stack("cores_idle_allocated", "Idle", RED)
    .line("cores_used", "Allocated", BLACK),
    Report("gpu_efficiency", "held GPUs", "GPUs", needs="gpus_measured")
    .stack("gpus_busy", "Busy", BLUE)
    .stack("gpus_idle_allocated", "Idle", RED)
    .line("gpus_used", "Allocated", BLACK),
    Report("nodes", "nodes", "nodes")
    .stack("nodes_allocated", "Allocated", BLUE)
    .stack("nodes_mixed", "Mixed", SKY)
    .stack("nodes_idle", "Idle", GREY)
    .stack("nodes_powered_down", "Powered down", DARK)
    .stack("nodes_offline", "Offline", YELLOW)
    .stack("nodes_down", "Down", RED)
    .stack("nodes_unknown", "Unknown", PINK),
    Report("reasons", "wait reasons", "jobs")
    .stack("waiting_resources", "Resources", ORANGE)
    .stack("waiting_priority", "Priority", SKY)
    .stack("waiting_limit", "Limit", PINK)
    .stack("waiting_dependency", "Dependency", GREEN)
    .stack("waiting_begin_time", "Begin time", YELLOW)
    .stack("waiting_unavailable", "Unavailable", RED)
    .stack("waiting_other", "Other", DARK)
    .stack("waiting_unstated", "Unstated", GREY),
    Report("wait", "wait time", "minutes", scale=0.01666667)
    .stack("wait_median_seconds", "Median", ORANGE)
    .line("wait_longest_seconds", "Longest", BLACK),
)
BATCH_DETAILS = (
    dashboard_only("throughput", "throughput", "jobs/minute")
    .stack("jobs_completed_per_minute", "Completed", BLUE)
    .stack("jobs_failed_per_minute", "Failed", RED)
    .stack("jobs_timeout_per_minute", "Timed out", YELLOW)
    .stack("jobs_out_of_memory_per_minute", "No memory", GREEN)
    .stack("jobs_node_failure_per_minute", "Node failed", PINK)
    .stack("jobs_preempted_per_minute", "Preempted", SKY)
    .stack("jobs_cancelled_per_minute", "Cancelled", DARK)
    .line("jobs_submitted_per_minute", "Submitted", ORANGE)
    .line("jobs_started_per_minute", "Started", BLACK),
    where_sent("gpu_power", "GPU power", "watts").stack("gpu_watts", "Held GPUs", BLUE),
    where_sent("alerts", "open alerts", "alerts")
    .stack("alerts_critical", "Critical", RED)
    .stack("alerts_warning", "Warning", ORANGE),
    where_sent("scheduler", "cycle time", "seconds")
    .line("cycle_seconds", "Scheduling", BLUE)
    .line("backfill_seconds", "Backfill", GREEN),
    where_sent("backlog", "backlog", "requests, messages")
    .line("server_threads", "Requests", BLUE)
    .line("agent_queue", "For nodes", ORANGE)
    .line("accounting_queue", "Accounting", PINK),
)
# These come last, as their heights vary with their legends.
BY_NAME = (
    dashboard_only("queue_use", "queue use", "cores held").for_each("queue", "cores_used"),
    dashboard_only("queue_demand", "queue demand", "cores waited for").for_each(
        "queue", "cores_waiting"
    ),
    # Queues may share nodes, so their cores are not stacked.
    where_sent("queue_room", "queue room", "free cores").for_each("queue", "cores_free", "line"),
    where_sent("queue_size", "queue size", "cores").for_each("queue", "cores_total", "line"),
    where_sent("queue_wait", "queue wait", "longest, in hours", scale=1 / 3600).for_each(
        "queue", "wait_longest_seconds", "line"
    ),
    where_sent("account_use", "account use", "cores held").for_each("account", "cores_used"),
    where_sent("account_demand", "account demand", "cores waited for").for_each(
        "account", "cores_waiting"
    ),
    where_sent("gpu_use", "GPU types", "GPUs held").for_each("gpu", "gpus_used"),
    where_sent("gpu_demand", "GPU demand", "GPUs waited for").for_each("gpu", "gpus_waiting"),
    where_sent("licence_use", "licences", "in use").for_each("licence", "used", "line"),
)
WORKFLOW = (
    Report("tasks", "tasks", "tasks")
    .stack("tasks_running", "Running", BLUE)
    .stack("tasks_waiting", "Waiting", ORANGE),
    Report("workers", "workers", "workers")
    .stack("workers_busy", "Busy", BLUE)
    .stack("workers_idle", "Idle", GREY)
    .line("workers", "Total", BLACK),
    Report("cores", "cores", "cores")
    .stack("cores_used", "Used", BLUE)
    .line("cores_total", "Total", BLACK),
    Report("throughput", "results", "tasks/minute")
    .stack("tasks_succeeded_per_minute", "Succeeded", BLUE)
    .stack("tasks_failed_per_minute", "Failed", RED),
)
HEALTH = (
    dashboard_only("health", "feed health", "polls, records")
    .stack("up", "Good poll", SKY)
    .line("records_skipped", "Unreadable", ORANGE)
    .line("records_omitted", "Over the cap", BLACK),
    dashboard_only("poll", "poll time", "seconds").stack("poll_seconds", "Poll", SKY),
)
NODE = (
    Report("efficiency", "held cores", "cores")
    .stack("cores_busy", "Busy", BLUE)
    .line("cores_allocated", "Allocated", BLACK),
)
REPORTS = {
    "batch": BATCH + BATCH_DETAILS + HEALTH + BY_NAME,
    "workflow": WORKFLOW + HEALTH,
    "node": NODE,
    "other": HEALTH,
}
COLOURS_OF_NAMES = [BLUE, ORANGE, SKY, GREEN, PINK, RED, DARK, YELLOW]
# The figures that count a backend's jobs. They also show its kind, if it declares none.
JOB_COUNTS = {
    "workflow": ["managers"],
    "batch": [measure.name for measure in JOBS_BY_STATE.values()],
}


def schema() -> dict[str, Any]:
    """The graphs' part of the schema."""
    return {
        "job_counts": JOB_COUNTS,
        "colours_of_names": COLOURS_OF_NAMES,
        "outage": {"label": "Outage", "color": RED},
        "report_defaults": DEFAULTS,
        "reports": {kind: list(map(Report.as_json, reports)) for kind, reports in REPORTS.items()},
    }
