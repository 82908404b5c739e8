"""One job in detail."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jobmond.analysis import efficiency
from jobmond.analysis.outlook import Outlook
from jobmond.ganglia.records.keys import further_pairs
from jobmond.model import Detail
from jobmond.queries.job_rows import Row
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import duration, moment, size, span


def in_detail(row: Row, screen: Screen) -> str:
    def pairs(found: Iterator[tuple[str, object]]) -> str:
        lines = [(f"{name}:", value) for name, value in found if value not in (None, "")]
        return screen.table(lines, wraps=[1])

    job = row.job
    parts = [pairs(_facts(row))]
    if row.outlook:
        parts.append(pairs(_outlook(row, row.outlook)))
    if row.post_mortem:
        parts.append(
            pairs(zip(("Why it ended", "Errors went to", "Next time", "Flags"), row.post_mortem))
        )
    if job.placements:
        places = [(*one[:3], size(one.memory_bytes)) for one in job.placements]
        parts.append(screen.table([("NODE", "CPU INDEXES", "GPU INDEXES", "MEMORY"), *places]))
    if job.categories:
        heading = [name.upper().replace("_", " ") for name in job.categories[0]._fields]
        heading[heading.index("FAILED")] = "FAILED ATTEMPTS"  # a task may fail, and then succeed
        lines = [("CATEGORY", *heading[1:]), *job.categories]
        parts.append(screen.table(lines, right=range(1, 9), spare=[8, 7, 6]))
    return "\n\n".join(parts)


def _outlook(row: Row, outlook: Outlook) -> Iterator[tuple[str, object]]:
    job = row.job
    places = "; ".join(f"{one.place:,} of {one.out_of:,} in {one.queue}" for one in outlook.places)
    whose = " for the first task" * (job.count > 1)
    yield "Place in queue", places and f"{places}{whose}, by priority"
    yield "Why it waits", outlook.why
    states = [f"{one.id}: {one.state or 'no longer listed'}" for one in outlook.dependencies]
    yield "Depends on", job.depends_on and "; ".join([job.depends_on, *states])
    yield "What to do", outlook.advice
    if job.can_never_start:
        yield "Will start", "never, as it stands"
    elif job.estimated_start and job.estimated_start > row.poll.as_of:
        when = f"{_date(job.estimated_start)}, in {span(job.estimated_start - row.poll.as_of)}"
        yield "Estimated start", f"{when}. This is the scheduler's estimate, and may change."
    elif job.state == "queued":
        yield "Estimated start", "the scheduler has no estimate"


def _date(epoch: float) -> str:
    return moment(epoch, "%Y-%m-%d %H:%M:%S %Z")


def _facts(row: Row) -> Iterator[tuple[str, object]]:
    job, shares = row.job, efficiency.shares(row.job)

    def known(show: Any, value: float | None) -> Any:
        return None if value is None else show(value)

    yield "Job", f"{job.id} ({row.poll.backend})"
    yield "Id on its nodes", job.node_side_id
    yield from (("Name", job.name), ("Owner", job.owner), ("Account", job.account))
    yield from (("Queue", job.queue), ("QOS", job.qos), ("Priority", job.priority))
    yield "State", ", ".join(filter(None, (row.state, row.ending)))
    yield "Scheduler's state", job.scheduler_state
    yield "Restarts", job.restarts or None
    yield from (("Reason", job.reason), ("Tasks", job.count if job.count > 1 else None))
    yield from (("Nodes", job.nodes), ("Cores", job.cores), ("GPUs", job.gpus))
    yield "GPU type", job.gpu_type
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
    if job.gpu_seconds is not None and shares.gpu_efficiency_percent is not None:
        busy = f"{shares.gpu_efficiency_percent}% GPU efficiency"
        yield "GPU time", f"{duration(job.gpu_seconds)} ({busy})"
    yield "Peak GPU memory", known(size, job.peak_gpu_memory_bytes)
    yield (
        "GPU energy",
        known(lambda joules: f"about {joules / 3.6e6:.3g} kWh", job.gpu_energy_joules),
    )
    yield "Disk read", known(size, job.disk_read_bytes)
    yield "Disk written", known(size, job.disk_written_bytes)
    yield "Verdict", row.verdict
    yield "Idle core-hours", job.wasted_core_hours
    yield "Idle GPU-hours", known("{:.2f}".format, job.wasted_gpu_hours)
    for key, detail in further_pairs(
        job._replace(verdicts=(), wasted_core_hours=None, wasted_gpu_hours=None)
    ):
        yield from _detail(key, detail)


def _detail(key: str, detail: Detail) -> Iterator[tuple[str, object]]:
    name = key.removesuffix("_bytes").removesuffix("_percent").replace("_", " ").capitalize()
    name = name.replace("Gpu", "GPU")
    if isinstance(detail, tuple):
        yield from ((name, one) for one in detail)
    elif "bytes" in key and not isinstance(detail, str):
        yield name, size(detail)
    else:
        yield name, f"{detail}%" if key.endswith("_percent") else detail
