"""The ways in which `jobmond jobs` shows jobs."""

from __future__ import annotations

import csv
import io
import json
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jobmond.analysis import efficiency
from jobmond.analysis.poll import Poll
from jobmond.analysis.postmortem import PostMortem
from jobmond.model import ENDED, WAITING, Detail, Job
from jobmond.outputs.ganglia.records.keys import further_pairs
from jobmond.outputs.json_objects import job_object
from jobmond.toolkit.terminal import counted, duration, printable, shorten, size, table

CSV_COLUMNS = (
    "backend", "id", "name", "owner", "queue", "state", "count", "nodes", "cores", "gpus",
    "memory_bytes", "time_limit_seconds", "submit_time", "start_time", "end_time", "run_seconds",
    "hosts", "account", "reason", "outcome", "exit_code", "signal", "time_limit_used_percent",
    "cpu_efficiency_percent", "memory_efficiency_percent", "verdict", "wasted_core_hours",
)  # fmt: skip


class Row(NamedTuple):
    poll: Poll
    job: Job
    post_mortem: PostMortem | None = None

    @property
    def verdict(self) -> str:
        return "; ".join(verdict.text for verdict in self.job.verdicts)

    @property
    def waited(self) -> float | None:
        until = self.poll.as_of if self.job.state in WAITING else self.job.start_time
        return max(until - self.job.submit_time, 0) if until and self.job.submit_time else None


def as_table(rows: Sequence[Row], with_ends: bool = False) -> str:
    heading = (
        "BACKEND",
        "ID",
        "STATE",
        "USER",
        "QUEUE",
        "NAME",
        "CORES",
        "GPUS",
        "TIME",
        "LIMIT",
        *["ENDED"] * with_ends,
        "NOTE",
    )
    lines = [
        (
            row.poll.backend,
            shorten(job.id, 28),
            _state(job),
            job.owner,
            job.queue,
            job.name and shorten(printable(job.name), 24),
            job.cores,
            job.gpus,
            duration(row.waited if job.state in WAITING else job.run_seconds),
            duration(job.time_limit_seconds),
            *[job.end_time and _date(job.end_time)[:16]] * with_ends,
            shorten(_note(row), 70),
        )
        for row in rows
        for job in [row.job]
    ]
    states: Counter[str] = Counter()
    for row in rows:
        states[_state(row.job)] += row.job.count
    summary = ", ".join(f"{number} {state}" for state, number in states.items())
    return f"{table([heading, *lines], right={6, 7, 8, 9})}\n\n{summary}"


def _state(job: Job) -> str:
    return "ending" if job.is_ending else "requeued" if job.outcome == "requeued" else job.state


def _date(epoch: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(min(epoch, 2**37)))


def _note(row: Row) -> str:
    job, details = row.job, dict(row.job.details)
    if job.state in WAITING:
        return ", ".join(
            filter(None, (f"{job.count} tasks" if job.count > 1 else None, job.reason))
        )
    if job.state in ENDED:
        return "; ".join(filter(None, (_ending(job), row.verdict)))
    if job.end_time:
        return "ended; nothing says how"
    tasks = [
        f"{details[key]} {key[6:]}" for key in ("tasks_running", "tasks_waiting") if key in details
    ]
    hosts = ",".join(job.hosts[:3]) + (f" and {len(job.hosts) - 3} more" if job.hosts[3:] else "")
    if job.is_ending:
        return " on ".join(filter(None, (job.scheduler_state, hosts)))
    return row.verdict or (f"tasks: {', '.join(tasks)}" if tasks else hosts)


def _ending(job: Job) -> str:
    parts = (
        job.outcome != _state(job) and (job.outcome or "").replace("_", " "),
        job.exit_code is not None and f"exit {job.exit_code}",
        job.signal and f"signal {job.signal}",
    )
    return ", ".join(str(part) for part in parts if part)


def waste_table(rows: Sequence[Row], measured: int, out_of: int, noun: str) -> str:
    coverage = f"Use is known for {measured} of {counted(out_of, noun)}."
    if out_of and not measured:
        coverage += " Run the node backend on the compute nodes to measure it."
    if not rows:
        return f"No job has a verdict. {coverage}"
    heading = ("BACKEND", "ID", "USER", "NAME", "CORES", "TIME", "IDLE CORE-HOURS", "VERDICT")
    lines = [
        (
            row.poll.backend,
            job.id,
            job.owner,
            job.name and shorten(printable(job.name), 24),
            job.cores,
            duration(job.run_seconds),
            f"{job.wasted_core_hours or 0:.1f}",
            row.verdict,
        )
        for row in rows
        for job in [row.job]
    ]
    return f"{table([heading, *lines], right={4, 5, 6})}\n\n{coverage}"


def in_detail(row: Row) -> str:
    job = row.job
    parts = [table((f"{name}:", value) for name, value in _facts(row) if value not in (None, ""))]
    if row.post_mortem:
        why, errors, advice, flags = row.post_mortem
        told = {"Why it ended": why, "Errors went to": errors, "Next time": advice, "Flags": flags}
        parts.append(table((f"{name}:", text) for name, text in told.items() if text))
    if job.placements:
        places = [(*one[:3], size(one.memory_bytes)) for one in job.placements]
        parts.append(table([("NODE", "CPU INDEXES", "GPU INDEXES", "MEMORY"), *places]))
    if job.categories:
        heading = [name.upper().replace("_", " ") for name in job.categories[0]._fields]
        heading[heading.index("FAILED")] = "FAILED ATTEMPTS"  # a task may fail, and then succeed
        parts.append(table([("CATEGORY", *heading[1:]), *job.categories], right=range(1, 9)))
    return "\n\n".join(parts)


def _facts(row: Row) -> Iterator[tuple[str, object]]:
    job, shares = row.job, efficiency.shares(row.job)

    def known(show: Any, value: float | None) -> Any:
        return None if value is None else show(value)

    yield "Job", f"{job.id} ({row.poll.backend})"
    yield "Id on its nodes", job.node_side_id
    yield from (("Name", job.name), ("Owner", job.owner), ("Account", job.account))
    yield from (("Queue", job.queue), ("QOS", job.qos), ("Priority", job.priority))
    yield "State", ", ".join(filter(None, (_state(job), _ending(job))))
    yield "Scheduler's state", job.scheduler_state
    yield "Restarts", job.restarts or None
    yield "Will start", "never, as it stands" if job.can_never_start else None
    yield from (("Reason", job.reason), ("Tasks", job.count if job.count > 1 else None))
    yield from (("Nodes", job.nodes), ("Cores", job.cores), ("GPUs", job.gpus))
    yield "Memory", known(lambda n: f"{size(n)} ({n >> 20} MiB)", job.memory_bytes)
    yield "Hosts", None if job.placements else ",".join(job.hosts)
    yield "Working folder", job.work_dir
    yield "Error file", None if row.post_mortem else job.error_file
    yield from (
        ("Submitted", known(_date, job.submit_time)),
        ("Waited", known(duration, row.waited)),
    )
    yield from (("Started", known(_date, job.start_time)), ("Ended", known(_date, job.end_time)))
    yield "Time limit", known(duration, job.time_limit_seconds)
    for name, show, value, share, of in (
        ("Run time", duration, job.run_seconds, shares.time_limit_used_percent, "of the limit"),
        ("CPU time", duration, job.cpu_seconds, shares.cpu_efficiency_percent, "CPU efficiency"),
        (
            "Peak memory",
            size,
            job.peak_memory_bytes,
            shares.memory_efficiency_percent,
            "of the request",
        ),
    ):
        if value is not None:
            yield name, show(value) if share is None else f"{show(value)} ({share}% {of})"
    if (
        row.post_mortem
        and job.cpu_seconds
        and job.run_seconds
        and job.measured_seconds != job.run_seconds
    ):
        part = f"over its first {duration(job.measured_seconds)}"
        yield "Measured", part if job.measured_seconds else "perhaps only on its first node"
    yield "Disk read", known(size, job.disk_read_bytes)
    yield "Disk written", known(size, job.disk_written_bytes)
    yield "Verdict", row.verdict
    yield "Idle core-hours", job.wasted_core_hours
    for key, detail in further_pairs(job._replace(verdicts=(), wasted_core_hours=None)):
        yield from _detail(key, detail)


def _detail(key: str, detail: Detail) -> Iterator[tuple[str, object]]:
    name = key.removesuffix("_bytes").removesuffix("_percent").replace("_", " ").capitalize()
    name = name.replace("Gpus", "GPUs")
    if isinstance(detail, tuple):
        yield from ((name, one) for one in detail)
    elif "bytes" in key and not isinstance(detail, str):
        yield name, size(detail)
    else:
        yield name, f"{detail}%" if key.endswith("_percent") else detail


def as_json(rows: Sequence[Row], polls: Sequence[Poll]) -> str:
    problems = [line for poll in polls for line in (poll.failure, *poll.warnings) if line]
    jobs = [job_object(row.poll, row.job) for row in rows]
    for job, row in zip(jobs, rows):
        job["post_mortem"] = row.post_mortem and row.post_mortem._asdict()
    return json.dumps({"jobs": jobs, "problems": problems})


def as_csv(rows: Sequence[Row]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(CSV_COLUMNS)
    for row in rows:
        values = job_object(row.poll, row.job)
        values.update(
            hosts=" ".join(row.job.hosts),
            verdict=row.verdict,
            wasted_core_hours=row.job.wasted_core_hours,
        )
        writer.writerow(csv_cell(values.get(column)) for column in CSV_COLUMNS)
    return output.getvalue()


def csv_cell(value: object) -> object:
    """A spreadsheet runs text that begins with one of `= + - @`, unless a quote precedes it.

    One that splits at semicolons would find such a beginning after any of those, too.
    """
    if not isinstance(value, str):
        return value
    return re.sub(r"(^|;)(?=[\s\"]*[=+@-])", r"\1'", printable(value))
