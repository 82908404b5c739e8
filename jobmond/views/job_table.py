"""Jobs as a table: its columns, their order for `--sort`, and an array's tasks on one line."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Callable, NamedTuple, get_args

from jobmond.analysis import arrays, efficiency
from jobmond.model import ENDED, WAITING, ReasonClass
from jobmond.queries.arrays import grouped
from jobmond.queries.job_rows import PackedRows, Row, Rows, as_one_array
from jobmond.toolkit import hostlist, ranges
from jobmond.toolkit.numbers import column_sums
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import duration, moment, printable, size, width_of

_INDENT = "    "
_CLASSES = {
    reason: reason.replace("_", " ") for reason in get_args(ReasonClass) if reason != "unstated"
}


class Column(NamedTuple):
    value: Callable[[Row], Any]
    show: Callable[[Any], object] | None = None  # for a number, which is aligned to the right
    heading: str = ""

    def sort_key(self, is_descending: bool, row: Row) -> tuple[Any, ...]:
        """What is unknown comes last, either way."""
        if (value := self.value(row)) is None:
            return (not is_descending,)
        # One string takes far less memory than its parts.
        return is_descending, value if self.show else "\0".join(hostlist.natural_order(value))


def _note(row: Row) -> str:
    return "; ".join(filter(None, (_situation(row), _remark(row))))


def _situation(row: Row) -> str:
    """Why it waits, where it runs, or how it ended."""
    job, details = row.job, dict(row.job.details)
    tasks = f"{job.count} tasks" if job.count > 1 else None
    if row.tally:
        return f"{job.count:,} tasks: {row.tally.in_words}"
    if job.state in WAITING:
        return ", ".join(filter(None, (tasks, job.reason or _CLASSES.get(job.reason_class))))
    if job.state in ENDED:
        return row.ending
    if job.end_time:
        return "ended; nothing says how"
    of_workflow = [
        f"{details[key]} {key[6:]}" for key in ("tasks_running", "tasks_waiting") if key in details
    ]
    if of_workflow:
        return f"tasks: {', '.join(of_workflow)}"
    lead = job.scheduler_state if job.is_ending else tasks
    return " on ".join(filter(None, (lead, hostlist.fold(job.hosts))))


def _remark(row: Row) -> str:
    return row.outage or row.verdict


COLUMNS = {
    "backend": Column(lambda row: row.poll.backend),
    "id": Column(lambda row: row.job.id),
    "state": Column(lambda row: row.state),
    "user": Column(lambda row: row.job.owner),
    "account": Column(lambda row: row.job.account),
    "queue": Column(lambda row: row.job.queue),
    "qos": Column(lambda row: row.job.qos),
    "name": Column(lambda row: row.job.name),
    "priority": Column(lambda row: row.job.priority, str),
    "nodes": Column(lambda row: row.job.nodes, str),
    "cores": Column(lambda row: row.job.cores, str),
    "gpus": Column(lambda row: row.job.gpus, str),
    "memory": Column(lambda row: row.job.memory_bytes, size),
    "time": Column(
        lambda row: row.waited if row.job.state in WAITING else row.job.run_seconds, duration
    ),
    "wait": Column(lambda row: row.waited, duration),
    "limit": Column(lambda row: row.job.time_limit_seconds, duration),
    "left": Column(lambda row: efficiency.time_left(row.job), duration),
    "submitted": Column(lambda row: row.job.submit_time, moment),
    "started": Column(lambda row: row.job.start_time, moment),
    "estimate": Column(lambda row: row.job.estimated_start, moment, "ESTIMATED START"),
    "ended": Column(lambda row: row.job.end_time, moment),
    "cpu": Column(lambda row: efficiency.shares(row.job).cpu_efficiency_percent, "{:.0f}%".format),
    "idle": Column(lambda row: row.job.wasted_core_hours, "{:.1f}".format, "IDLE CORE-HOURS"),
    "gpu": Column(lambda row: efficiency.shares(row.job).gpu_efficiency_percent, "{:.0f}%".format),
    "idle_gpu": Column(lambda row: row.job.wasted_gpu_hours, "{:.1f}".format, "IDLE GPU-HOURS"),
    "hosts": Column(lambda row: hostlist.fold(row.job.hosts) or None),
    "reason": Column(lambda row: row.job.reason),
    "verdict": Column(lambda row: row.verdict),
    "note": Column(_note),
}
ALIASES = {"owner": "user", "partition": "queue", "cpus": "cores", "time_left": "left"}
USUAL = (
    "backend", "id", "state", "user", "queue", "name", "cores", "gpus", "time", "limit", "left",
    "note",
)  # fmt: skip
OF_THE_PAST = (*USUAL[:-2], "ended", "note")
OF_WASTE = (
    "backend", "id", "user", "name", "cores", "time", "left", "idle", "idle_gpu", "hosts",
    "verdict",
)  # fmt: skip
OF_PAST_WASTE = tuple(name for name in OF_WASTE if name != "left")
# These are left out on a narrow terminal, the first ones first.
_SPARE = ("backend", "limit", "gpus", "queue", "name", "time", "cores", "left")
_WRAPPED = ("verdict", "hosts")


def sort(rows: Rows, names: Sequence[str], reverse: bool) -> None:
    """Numbers from the largest down, and text from A up. What is unknown comes last."""
    for column in (COLUMNS[name] for name in reversed(names)):
        is_descending = bool(column.show) != reverse
        rows.sort(key=functools.partial(column.sort_key, is_descending), reverse=is_descending)
    if reverse and not names:
        rows.reverse()


def folded(rows: Sequence[Row]) -> list[Row]:
    """With one row for an array's running tasks, where they are alike and nothing is amiss."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        job = row.job
        task = ranges.task_of(job.id) if row.state == "running" and not _remark(row) else None
        request = job.queue, job.cores, job.gpus, job.time_limit_seconds
        likeness = task and (row.poll.backend, task[0], request)
        groups.setdefault(likeness or id(row), []).append(row)
    return [alike[0] if len(alike) == 1 else _as_one(alike) for alike in groups.values()]


def with_arrays_as_one(rows: Rows) -> Rows:
    """With one row for an array's ended runs, in the place of the last of them."""
    by_array: dict[str, list[int]] = {}
    for place, row in enumerate(rows):
        if arrays.is_over(row.job) and (number := arrays.number_of(row.job)):
            by_array.setdefault(number, []).append(place)
    if not by_array:
        return rows
    wholes, whole_at, left_out = PackedRows(), {}, set()
    for places in by_array.values():  # one at a time, since the rows may be packed
        of_one_id = [rows[place] for place in places]
        place_of = dict(zip(map(id, of_one_id), places))
        for tasks in grouped(of_one_id):
            *others, last = sorted(place_of[id(task)] for task in tasks)
            whole_at[last] = len(wholes)
            wholes.extend([array_row(tasks)])
            left_out.update(others)
    return PackedRows(
        wholes[whole_at[place]] if place in whole_at else row
        for place, row in enumerate(rows)
        if place not in left_out
    )


def array_row(tasks: Sequence[Row]) -> Row:
    """With the waste of them all, and the verdicts of the worst."""
    jobs = [row.job for row in tasks]
    longest = max(tasks, key=lambda row: row.job.run_seconds or 0)
    row = as_one_array(longest, arrays.tally(jobs), max(job.end_time or 0 for job in jobs) or None)
    sums: dict[str, Any] = {
        name: sum(known)
        for name in ("wasted_core_hours", "wasted_gpu_hours", "waste_score")
        if (known := [getattr(job, name) for job in jobs if getattr(job, name) is not None])
    }
    judged = [job for job in jobs if job.verdicts]
    worst = max(judged, key=lambda job: job.waste_score or 0).verdicts if judged else ()
    lead = f"{len(judged):,} with a verdict, such as"
    told = [verdict._replace(text=f"{lead} {verdict.text}") for verdict in worst[:1]]
    hosts = sorted({host for job in jobs for host in job.hosts}, key=hostlist.natural_order)
    return row._replace(job=row.job._replace(verdicts=tuple(told), hosts=tuple(hosts), **sums))


def _as_one(tasks: Sequence[Row]) -> Row:
    """With all their sizes, and the time of the one that has run longest."""
    longest = max(tasks, key=lambda row: row.job.run_seconds or 0)
    ids = sorted((row.job.id for row in tasks), key=hostlist.natural_order)
    hosts = sorted({host for row in tasks for host in row.job.hosts}, key=hostlist.natural_order)
    # As in `7_1` or `7[1]`, which become `7_[1-8]` and `7[1-8]`.
    job_id = hostlist.fold([element.rstrip("]") for element in ids]).replace("[[", "[")
    sizes = [(row.job.cores, row.job.gpus, row.job.memory_bytes) for row in tasks]
    cores, gpus, memory = column_sums(sizes)
    job = longest.job._replace(id=job_id, count=len(tasks), hosts=tuple(hosts), nodes=len(hosts))
    job = job._replace(cores=cores, gpus=gpus, memory_bytes=memory, cpu_seconds=None)
    return longest._replace(job=job)


def columns(rows: Sequence[Row], names: Sequence[str], screen: Screen) -> str:
    return "\n".join(lines(rows, names, screen))


def lines(
    rows: Sequence[Row], names: Sequence[str], screen: Screen, are_chosen: bool = False
) -> Iterator[str]:
    chosen = [COLUMNS[name] for name in names]
    heading = [column.heading or name.upper() for name, column in zip(names, chosen)]
    has_a_line_a_row = not set(names) & set(_WRAPPED)
    places_remarks = screen.width and names[-1] == "note" and has_a_line_a_row
    remarks: dict[int, str] = {}  # by the number of the line

    def cells_of(number: int, row: Row) -> list[object]:
        cells = [_cell(column, row) for column in chosen]
        if places_remarks and _is_placed(row) and (remark := _remark(row)):
            remarks[number], cells[-1] = remark, _situation(row)
        return cells

    table = screen.table_lines(
        itertools.chain([heading], map(cells_of, itertools.count(1), rows)),
        right={place for place, column in enumerate(chosen) if column.show},
        spare=[names.index(name) for name in _SPARE if name in names and not are_chosen],
        whole={place for place, name in enumerate(names) if name in ("id", "verdict")},
        wraps={place for place, name in enumerate(names) if name in _WRAPPED},
    )
    for number, line in enumerate(table):
        yield _with_remark(line, remarks.get(number, ""), screen)


def _is_placed(row: Row) -> bool:
    return bool(row.job.hosts) and not (row.job.state in ENDED or row.job.end_time)


def _with_remark(line: str, remark: str, screen: Screen) -> str:
    """Beside the hosts if it fits there, or else below them, so that neither is cut."""
    if not remark:
        return line
    beside = f"{line}; {printable(remark)}"
    if width_of(beside) <= (screen.width or 0):
        return beside
    return f"{line}\n{screen.prose(_INDENT + remark, _INDENT)}"


def _cell(column: Column, row: Row) -> object:
    value = column.value(row)
    return column.show(value) if column.show and value is not None else value
