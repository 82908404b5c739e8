"""One job in detail."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Callable

from jobmond.analysis import efficiency
from jobmond.analysis.outlook import Outlook
from jobmond.fields import FIELDS, details_of
from jobmond.model import Detail
from jobmond.queries.job_rows import Row
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import duration, moment, size, span
from jobmond.views import job_profile

Facts = Iterable[tuple[str, object]]  # each with its label
_BY_FORM: dict[str, Callable[[Any], str]] = {"size": size, "duration": duration}


def in_detail(row: Row, screen: Screen) -> str:
    def pairs(facts: Facts) -> str:
        lines = [(f"{name}:", value) for name, value in facts if value not in (None, "")]
        return screen.table(lines, wraps=[1])

    job = row.job
    parts = [pairs([*_request(row), *_use(row)])]
    if chart := job_profile.drawn(job, screen):
        parts.append(chart)
    if row.outlook:
        parts.append(pairs(_outlook(row, row.outlook)))
    if row.post_mortem:
        labels = "Why it ended", "Errors went to", "Next time", "Flags"
        parts.append(pairs(zip(labels, row.post_mortem)))
    if job.placements:
        places = [(*held[:3], size(held.memory_bytes)) for held in job.placements]
        parts.append(screen.table([("NODE", "CPU INDEXES", "GPU INDEXES", "MEMORY"), *places]))
    if job.categories:
        heading = [name.upper().replace("_", " ") for name in job.categories[0]._fields]
        heading[heading.index("FAILED")] = "FAILED ATTEMPTS"  # a task may fail, and then succeed
        lines = [("CATEGORY", *heading[1:]), *job.categories]
        parts.append(screen.table(lines, right=range(1, 9), spare=[8, 7, 6]))
    return "\n\n".join(parts)


def _outlook(row: Row, outlook: Outlook) -> Facts:
    job = row.job
    places = "; ".join(f"{place:,} of {last:,} in {queue}" for queue, place, last in outlook.places)
    whose = " for the first task" if job.count > 1 else ""
    order = "by submission, since no priority is shown" if job.priority is None else "by priority"
    yield "Place in queue", f"{places}{whose}, {order}" if places else outlook.why_no_place
    yield "Why it waits", outlook.why
    states = [f"{other}: {state or 'no longer listed'}" for other, state in outlook.dependencies]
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


def _known(show: Callable[[Any], str], value: float | None) -> str | None:
    return None if value is None else show(value)


def _request(row: Row) -> Facts:
    job = row.job
    yield "Job", f"{job.id} ({row.poll.backend})"
    yield from (("Name", job.name), ("Owner", job.owner), ("Account", job.account))
    yield from (("Queue", job.queue), ("QOS", job.qos), ("Priority", job.priority))
    yield "State", ", ".join(filter(None, (row.state, row.ending)))
    yield "Scheduler's state", job.scheduler_state
    yield "Trouble", row.outage and f"{row.outage}, so the job may be lost, and its use is unknown"
    for field in FIELDS:
        if field.label and (value := getattr(job, field.name)):
            yield field.label, _BY_FORM.get(field.form, str)(value)
    yield from (("Reason", job.reason), ("Tasks", job.count if job.count > 1 else None))
    yield from (("Nodes", job.nodes), ("Cores", job.cores), ("GPUs", job.gpus))
    yield "GPU type", job.gpu_type or job.held_gpu_type
    yield "Memory", _known(lambda amount: f"{size(amount)} ({amount >> 20} MiB)", job.memory_bytes)
    yield "Hosts", None if job.placements else ",".join(job.hosts)
    yield "Working folder", job.work_dir
    yield "Error file", None if row.post_mortem else job.error_file
    yield "Submitted", _known(_date, job.submit_time)
    yield "Waited", _known(duration, row.waited)
    yield from (("Started", _known(_date, job.start_time)), ("Ended", _known(_date, job.end_time)))
    yield "Time limit", _known(duration, job.time_limit_seconds)


def _use(row: Row) -> Facts:
    job = row.job
    of_limit, of_cores, of_memory, of_gpus = efficiency.shares(job)
    yield "Run time", _with_share(_known(duration, job.run_seconds), of_limit, "of the limit")
    yield "Time left", _time_left(row)
    yield "CPU time", _with_share(_known(duration, job.cpu_seconds), of_cores, "CPU efficiency")
    peak = _known(size, efficiency.peak_memory(job))
    yield "Peak memory", _with_share(peak, of_memory, "of the request")
    if (with_cache := _known(size, job.peak_memory_bytes)) != peak:
        yield "With page cache", with_cache
    is_partly_measured = job.cpu_seconds and job.run_seconds not in (None, 0, job.measured_seconds)
    if row.post_mortem and is_partly_measured:
        part = f"over its first {duration(job.measured_seconds)}"
        yield "Measured", part if job.measured_seconds else "perhaps only on its first node"
    if of_gpus is not None:
        yield "GPU time", _with_share(duration(job.gpu_seconds), of_gpus, "GPU efficiency")
    yield "Peak GPU memory", _known(size, job.peak_gpu_memory_bytes)
    if job.gpu_energy_joules is not None:
        yield "GPU energy", f"about {job.gpu_energy_joules / 3.6e6:.3g} kWh"
    yield "Disk read", _known(size, job.disk_read_bytes)
    yield "Disk written", _known(size, job.disk_written_bytes)
    yield "Verdict", row.verdict
    yield "Idle core-hours", job.wasted_core_hours
    yield "Idle GPU-hours", _known("{:.2f}".format, job.wasted_gpu_hours)
    for key, detail in details_of(job._replace(verdicts=())):
        yield from _detail(key, detail)


def _time_left(row: Row) -> str | None:
    job, left = row.job, efficiency.time_left(row.job)
    overrun = (job.run_seconds or 0) - (job.time_limit_seconds or 0)
    if left == 0 and overrun:
        return f"none; it is {duration(overrun)} past its limit"
    return _known(duration, left)


def _with_share(amount: str | None, share: float | None, of_what: str) -> str | None:
    return amount if share is None else f"{amount} ({share}% {of_what})"


def _detail(key: str, detail: Detail) -> Facts:
    name = key.removesuffix("_bytes").removesuffix("_percent").replace("_", " ").capitalize()
    name = name.replace("Gpu", "GPU")
    if isinstance(detail, tuple):
        yield from ((name, item) for item in detail)
    elif "bytes" in key and not isinstance(detail, str):
        yield name, size(detail)
    else:
        yield name, f"{detail}%" if key.endswith("_percent") else detail
