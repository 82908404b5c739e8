"""The graphs of each kind of backend. make_schema.py writes them into page/schema.json."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

from jobmond.toolkit.measures import JOBS_BY_OUTCOME, JOBS_BY_STATE, PER_MINUTE

# Okabe and Ito's palette, which colour-blind readers can tell apart. In every graph and on the
# jobs page, blue is at work, orange waits, grey is free and red is broken or wasted.
BLUE, SKY, ORANGE, RED, GREEN = "0072B2", "56B4E9", "E69F00", "D55E00", "009E73"
PINK, YELLOW, GREY, DARK, BLACK = "CC79A7", "F0E442", "D0D4D9", "777777", "000000"
SAND = "DDD0B0"  # of what belongs to no one name, where grey would say "free"
MOST_NAMES = 64  # of queues, accounts or the like in one graph

# The series of each of these figures leaves out its parts, which have series of their own.
PARTS = {
    "jobs_failed": [measure.name for measure in JOBS_BY_OUTCOME.values()],
    "jobs_failed_per_minute": [PER_MINUTE[outcome].name for outcome in JOBS_BY_OUTCOME],
}


class Report(NamedTuple):
    """One graph. The methods that add series return a copy."""

    subject: str
    title: str
    units: str
    scale: float | None = None
    decimals: int = 1  # in the legend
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

    def stack_each(self, group: str, measure: str, rest: str = "all others") -> Report:
        """A series for each queue, account or the like, from the metrics `GROUP_NAME_MEASURE`.

        On top is the `rest`, which no name has, so that the stack is the cluster's figure.
        """
        each = {"group": group, "measure": measure, "type": "stack", "rest": rest}
        return self._replace(each=each)

    def line_each(self, group: str, measure: str, whole: str = "") -> Report:
        """For figures that do not add up. `whole` labels the cluster's own, behind the lines."""
        each = {"group": group, "measure": measure, "type": "line", "whole": whole}
        return self._replace(each=each)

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
    Report("wait", "wait time", "minutes", scale=1 / 60)
    .stack("wait_median_seconds", "Median", ORANGE)
    .line("wait_longest_seconds", "Longest", BLACK),
)
BATCH_DETAILS = (
    dashboard_only("throughput", "throughput", "jobs/minute", decimals=2)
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
    where_sent("scheduler", "cycle time", "seconds", decimals=3)
    .line("cycle_seconds", "Scheduling", BLUE)
    .line("backfill_seconds", "Backfill", GREEN),
    where_sent("backlog", "backlog", "requests, messages")
    .line("server_threads", "Requests", BLUE)
    .line("agent_queue", "For nodes", ORANGE)
    .line("accounting_queue", "Accounting", PINK),
)
# These come last, as their heights vary with their legends.
BY_NAME = (
    dashboard_only("queue_use", "queue use", "cores held").stack_each("queue", "cores_used"),
    # Queues may share waiting jobs and nodes, so these are not stacked.
    dashboard_only("queue_demand", "queue demand", "cores waited for").line_each(
        "queue", "cores_waiting", whole="all, each job once"
    ),
    where_sent("queue_room", "queue room", "free cores").line_each("queue", "cores_free"),
    where_sent("queue_size", "queue size", "cores").line_each("queue", "cores_total"),
    where_sent("queue_wait", "longest wait", "minutes", scale=1 / 60).line_each(
        "queue", "wait_longest_seconds"
    ),
    where_sent("account_use", "account use", "cores held").stack_each("account", "cores_used"),
    where_sent("account_demand", "account demand", "cores waited for").stack_each(
        "account", "cores_waiting"
    ),
    where_sent("gpu_use", "GPU types", "GPUs held").stack_each("gpu", "gpus_used"),
    where_sent("gpu_demand", "GPU demand", "GPUs waited for").stack_each(
        "gpu", "gpus_waiting", rest="any or other type"
    ),
    where_sent("licence_use", "licences", "in use").line_each("licence", "used"),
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
    Report("throughput", "results", "tasks/minute", decimals=2)
    .stack("tasks_succeeded_per_minute", "Succeeded", BLUE)
    .stack("tasks_failed_per_minute", "Failed", RED),
)
HEALTH = (
    dashboard_only("health", "feed health", "polls, records")
    .stack("up", "Good poll", SKY)
    .line("records_skipped", "Unreadable", ORANGE)
    .line("records_omitted", "Over the cap", BLACK),
    dashboard_only("poll", "poll time", "seconds", decimals=2).stack("poll_seconds", "Poll", SKY),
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
# The figures that count a backend's jobs. They also show its kind, if it declares none.
JOB_COUNTS = {
    "workflow": ["managers"],
    "batch": [measure.name for measure in JOBS_BY_STATE.values()],
}


def colours_of_names() -> list[str]:
    """The palette, and after it always the colour that is least like those before."""
    colours = [BLUE, ORANGE, SKY, GREEN, PINK, RED, DARK, YELLOW]
    taken = [SAND, GREY, BLACK, "FFFFFF"]
    spare = list(map("".join, itertools.product(("00", "40", "70", "A0", "D0", "FF"), repeat=3)))
    while len(colours) < MOST_NAMES:
        colours.append(max(spare, key=partial(_least_difference, others=colours + taken)))
    return colours


def _least_difference(colour: str, others: list[str]) -> float:
    """In hue and brightness, as television's YUV has them."""

    def yuv(code: str) -> tuple[float, float, float]:
        red, green, blue = bytes.fromhex(code)
        brightness = 0.299 * red + 0.587 * green + 0.114 * blue
        return brightness, 0.492 * (blue - brightness), 0.877 * (red - brightness)

    return min(math.dist(yuv(colour), yuv(other)) for other in others)


def schema() -> dict[str, Any]:
    """The graphs' part of the schema."""
    return {
        "job_counts": JOB_COUNTS,
        "colours_of_names": colours_of_names(),
        "cluster_figure": {"color": SAND, "type": "stack"},
        "outage": {"label": "Outage", "color": RED},
        "report_defaults": DEFAULTS,
        "reports": {kind: list(map(Report.as_json, reports)) for kind, reports in REPORTS.items()},
    }
