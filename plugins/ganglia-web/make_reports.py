"""Writes graph.d/*_report.json. Change the tables here and run it; a test compares the two."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

# Okabe and Ito's palette, which colour-blind readers can tell apart. In every graph and on the
# jobs page, blue is at work, orange waits, grey is free and red is broken or wasted.
BLUE, SKY, ORANGE, RED, GREEN = "0072B2", "56B4E9", "E69F00", "D55E00", "009E73"
PINK, YELLOW, GREY, DARK, BLACK = "CC79A7", "F0E442", "D0D4D9", "777777", "000000"

LONGEST_LEGEND = 8

Series = tuple[str, str, str]  # metric, label, colour


class Report(NamedTuple):
    subject: str
    title: str
    units: str
    stack: tuple[Series, ...] = ()
    lines: tuple[Series, ...] = ()
    scale: float | None = None
    on_cluster_page: bool = True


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
        lines=(("jobs_failed", "Just failed", RED),),
    ),
    Report(
        "cores",
        "cores",
        "cores",
        stack=(CORES_USED, ("cores_free", "Free", GREY)),
        lines=(("cores_waiting", "Waited for", ORANGE), CORES_TOTAL),
    ),
    Report(
        "gpus",
        "GPUs",
        "GPUs",
        stack=(("gpus_used", "Used", BLUE),),
        lines=(("gpus_waiting", "Waited for", ORANGE), ("gpus_total", "Total", BLACK)),
    ),
    Report(
        "efficiency",
        "held cores",
        "cores",
        stack=(("cores_busy", "Busy", BLUE), ("cores_idle_allocated", "Idle", RED)),
        lines=(("cores_used", "Allocated", BLACK),),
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
WORK_QUEUE = (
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
BACKENDS = (
    ("slurm", "Slurm", BATCH + HEALTH),
    ("torque", "Torque/PBS", BATCH + HEALTH),
    ("workqueue", "Work Queue", WORK_QUEUE + HEALTH),
    ("node", "Jobs", NODE),
)


def definition(backend: str, shown: str, report: Report, order: int) -> tuple[str, str]:
    name = f"jobmond_{backend}_{report.subject}_report"
    head = {
        "report_name": name,
        "report_type": "standard",
        "title": f"{shown} {report.title}",
        "vertical_label": report.units,
        # A line of legend is 14 pixels: graphs of one height fill a page in even rows.
        "height_adjustment": 14 * (LONGEST_LEGEND - len(report.stack + report.lines)),
        **({"scale": report.scale} if report.scale else {}),
        "jobmond": {"backend": backend, "order": order, "on_cluster_page": report.on_cluster_page},
    }
    kinds = ((report.stack, {"type": "stack"}), (report.lines, {"type": "line", "line_width": "2"}))
    series = [
        {"metric": f"jobmond_{backend}_{metric}", "label": label, "color": colour, **kind}
        for members, kind in kinds
        for metric, label, colour in members
    ]
    fields = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    rows = ",\n".join(f"    {json.dumps(one)}" for one in series)
    return f"{name}.json", f'{{\n{fields}  "series": [\n{rows}\n  ]\n}}\n'


def files() -> dict[str, str]:
    every = [(backend, shown, one) for backend, shown, reports in BACKENDS for one in reports]
    return dict(definition(*one, order) for order, one in enumerate(every))


if __name__ == "__main__":
    for file_name, text in files().items():
        (Path(__file__).parent / "graph.d" / file_name).write_text(text)
