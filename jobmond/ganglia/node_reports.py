"""What the node backend has sent to gmond, read back for the analysis."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from jobmond.analysis.usage import JobKey, MissingGpus, NodeReport, Sample, Stray
from jobmond.ganglia.readback import Hosts
from jobmond.ganglia.records import decode_job, syntax
from jobmond.model import GPU_USE, Usage
from jobmond.polling.bundled import NODE
from jobmond.toolkit.measures import HEARTBEAT
from jobmond.toolkit.numbers import parse_int

PREFIX = f"jobmond_{NODE}_"
STRAY_PROCESSES = PREFIX + "stray_processes"
_DEPARTED = re.compile(r"(?:^|;)(\w+),([^,;]+),([0-9]{1,18})(?=;|$)")
_STRAY = re.compile(r"(?:^|;)(\w+),([^,;]+),([^,;]*),([0-9]{1,9}),([0-9]{1,18})(?=;|$)")


def in_gmond(hosts: Hosts) -> dict[str, NodeReport]:
    """By host name. A host without the node backend's heartbeat has no report."""
    reports = {
        host: decode({name: held.value for name, held in metrics.items()})
        for host, metrics in hosts.items()
    }
    return {host: report for host, report in reports.items() if report}


def decode(values: Mapping[str, str]) -> NodeReport | None:
    """From one host's metrics, by name."""
    heartbeat = decode_job.number(values.get(PREFIX + HEARTBEAT.name))
    if heartbeat is None:
        return None
    running: dict[JobKey, list[Sample]] = {}
    late: set[JobKey] = set()
    for record in decode_job.records(values, PREFIX):
        _, job, _, reported, is_complete, is_mixed, _, interval = record
        key = (job.usage and job.usage.scheduler) or "", job.id.partition("@")[0]
        is_current = is_complete and not is_mixed and reported >= heartbeat
        if job.usage and is_current:
            gpu_use = tuple(getattr(job, name) for name in GPU_USE)
            peak, own = job.peak_memory_bytes, job.peak_own_memory_bytes
            sample = Sample(
                reported, job.cpu_seconds, peak, job.usage, job.owner, gpu_use, own, interval
            )
            running.setdefault(key, []).append(sample)
        else:
            late.add(key)
    departed = {
        (scheduler, job_id): float(seconds)
        for scheduler, job_id, seconds in _DEPARTED.findall(values.get(PREFIX + "departed", ""))
    }
    strays: dict[JobKey, list[Sample]] = {}
    for found in _STRAY.findall(values.get(PREFIX + "stray_jobs", "")):
        scheduler, job_id, owner, processes, seconds = found
        usage = Usage(processes=int(processes))
        sample = Sample(heartbeat, float(seconds), None, usage, owner or None)
        strays.setdefault((scheduler, job_id), []).append(sample)
    is_whole = _is_whole(values, sum(map(len, running.values())))
    all_strays = int(decode_job.number(values.get(STRAY_PROCESSES)) or 0)
    # With no strays the list is not sent, and an earlier one may not have expired yet.
    by_name = syntax.parse(values.get(PREFIX + "strays", "") if all_strays else "")
    true_strays = max(all_strays - (parse_int(by_name.get("logins")) or 0), 0)
    named = list(_named_strays(by_name.get("listed", "")))
    health = values.get(PREFIX + "gpu_health", "")
    gpus = _missing_gpus(health), bool(health)
    return NodeReport(
        heartbeat, running, departed, strays, late, is_whole, true_strays, named, *gpus
    )


def _missing_gpus(record: str) -> MissingGpus | None:
    health = syntax.parse(record)
    missing, cards = parse_int(health.get("missing")) or 0, parse_int(health.get("cards")) or 0
    buses = list(filter(None, health.get("buses", "").split(";")))
    cause = unquote(health.get("cause", ""))
    return MissingGpus(missing, cards, buses, cause) if 0 < missing <= cards else None


def _named_strays(listed: str) -> Iterator[tuple[str | None, Stray]]:
    for item in listed.split(";"):
        cells = [unquote(cell) or None for cell in item.split(",")]
        if len(cells) >= 7:
            owner, command, age, processes, is_login, scheduler, job = cells[:7]
            counts = parse_int(age), parse_int(processes)
            yield scheduler, Stray("", owner, command, *counts, is_login == "1", job)


def _is_whole(values: Mapping[str, str], jobs: int) -> bool:
    """By the node's own list of contents, which release 2.0.0 does not send."""
    contents = syntax.parse(values.get(PREFIX + "contents", ""))
    lists = filter(None, contents.get("lists", "").split(";"))
    has_lists = all(PREFIX + name in values for name in lists)
    return has_lists and jobs >= (decode_job.number(contents.get("jobs")) or 0)
