"""The labels and cells that the text and the page both show."""

from __future__ import annotations

from typing import NamedTuple

from jobmond.toolkit.terminal import shorten, size
from jobmond.topology.ranks import is_launcher
from jobmond.topology.report import Node, Process, Run, Thread
from jobmond.topology.scaling import Point


class Column(NamedTuple):
    field: str
    short: str
    title: str


COLUMNS = (
    Column("observed_processes", "PROCS", "Observed processes"),
    Column("observed_threads", "THREADS", "Observed threads"),
    Column("time_seconds", "TIME", "Time (s)"),
    Column("elapsed_seconds", "ELAPSED", "Elapsed time (s)"),
    Column("active_percent", "ACTIVE%", "Active time (%)"),
    Column("start_after_seconds", "START", "Start after process (s)"),
    Column("end_before_seconds", "END", "End before process (s)"),
    Column("same_cpu_seconds", "SAME-CPU", "Longest on one CPU (s)"),
    Column("cpu_seconds", "TOTAL-CPU", "Total CPU time (s)"),
    Column("peak_memory_bytes", "PEAK-MEM", "Peak memory"),
    Column("affinity", "CPUS", "CPU affinity"),
)
SCALING_TITLES = ("Processes", "Time (s)", "Speed-up", "Efficiency", "Imbalance", "Run")


class Row(NamedTuple):
    label: str
    values: dict[str, object]  # by Column.field; a field that the level lacks is absent
    children: list[Row]

    def cell(self, column: Column) -> str:
        value = self.values.get(column.field, "")
        if value is None:
            return "-"
        if not isinstance(value, (int, float)):
            return str(value)
        if column.field.endswith("_bytes"):
            return size(value)
        return str(value) if column.field.startswith("observed") else f"{value:.2f}"


def tree(run: Run) -> tuple[list[Column], list[Row]]:
    rows = []
    for node in run.nodes:
        children = [_process_row(process, run) for process in node.processes]
        rows.append(_row(f"Node {node.name}", node, run, children))
    return list(COLUMNS[:8] if run.source == "maqao" else COLUMNS), rows


def _process_row(process: Process, run: Run) -> Row:
    def main_first(thread: Thread) -> tuple[bool, float, int]:
        return thread.tid != process.pid, thread.start_after_seconds or 0, thread.tid

    children = []
    for thread in sorted(process.threads, key=main_first):
        children.append(_row(_named(f"Thread {thread.tid}", thread.name), thread, run, []))
    if process.ended_children_seconds:
        children.append(Row("Ended children", {"cpu_seconds": process.ended_children_seconds}, []))
    label = _named(f"Process {process.pid}", process.name)
    if is_launcher(process):
        label += " (launcher)"
    elif process.rank is not None:
        label += f" (rank {process.rank})"
    return _row(label, process, run, children)


def _row(label: str, part: Node | Process | Thread, run: Run, children: list[Row]) -> Row:
    values = dict(vars(part))
    if run.source == "maqao" and not isinstance(part, Thread):  # blank the cells that it omits
        values = {field: value for field, value in values.items() if value is not None}
    return Row(label, values, children)


def _named(label: str, name: str | None) -> str:
    return f"{label} {shorten(name, 40)}" if name else label


def heading(run: Run) -> str:
    return shorten(run.title or "Run", 200)


def summary(run: Run) -> str:
    facts = []
    if run.source == "maqao":
        facts.append("measured by MAQAO")
    if run.wall_seconds is not None:
        facts.append(f"{'ran' if run.is_whole else 'watched for'} {run.wall_seconds:.2f} s")
    if run.sample_seconds:
        facts.append(f"sampled every {run.sample_seconds:.2f} s")
    if run.exit_code:
        facts.append(f"exit {run.exit_code}")
    return ", ".join(facts)


def scaling_cells(point: Point) -> list[str]:
    return [
        str(point.processes),
        f"{point.seconds:.2f}",
        f"{point.speedup:.{1 if point.speedup >= 10 else 2}f}",
        f"{point.efficiency_percent:.1f}%",
        "-" if point.imbalance_percent is None else f"{point.imbalance_percent:.1f}%",
        shorten(point.title or "", 60),
    ]
