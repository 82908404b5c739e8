"""One job as a string record: Job Monarch's format, with our further keys."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jobmond.analysis import efficiency
from jobmond.model import ENDED, WAITING, Category, Job
from jobmond.outputs.ganglia.catalogue import MONARCH
from jobmond.outputs.ganglia.gate import MAX_BYTES
from jobmond.outputs.ganglia.records import syntax
from jobmond.outputs.ganglia.records.ids import wire_id
from jobmond.toolkit.terminal import duration

STATUS = {
    "running": "R",
    "queued": "Q",
    "held": "H",
    "suspended": "S",
    "completed": "C",
    "failed": "F",
    "unknown": "U",
}
MONARCH_STATES = ("running", "queued")  # any other status spoils the totals of its add-on
# Each chunk begins with these two: the add-on needs `status` first, and the archiver `reported`.
_LONGEST_START = len("status=R reported=99999999999 ")
# The archiver keeps any one chunk of a job, and stops for good if that has hosts but no domain.
_ARCHIVED = {
    "name", "queue", "owner", "requested_time", "requested_memory", "ppn", "domain",
    "queued_timestamp", "start_timestamp", "poll_interval",
}  # fmt: skip
_SHORT = ("queue", "owner")  # so that what is repeated leaves room in a chunk
_OWN_KEYS = ("status", "reported", "chunks", "nodes")

Chunks = tuple[tuple[str, str], ...]  # a metric's name, and its value after `start`


def start(state: str, now: float) -> str:
    return f"status={STATUS[state]} reported={int(now)} "


class JobRecords:
    """Nothing in `chunks` depends on the time, so that it serves until the job changes."""

    def __init__(self, backend: str, owns_monarch: bool, domain: str, interval: int) -> None:
        self.prefix = f"jobmond_{backend}_"
        self.owns_monarch = owns_monarch
        self.common = f"backend={backend} poll_interval={interval}"
        if domain:
            self.common += f" domain={syntax.item(domain)[: syntax.MAX_SHORT_WORD]}"

    def chunks(self, job: Job) -> Chunks:
        prefix = MONARCH if self.owns_monarch and job.state in MONARCH_STATES else self.prefix
        short_id = wire_id(job)
        pairs = " ".join([*_pairs(job, short_id), self.common])
        lists = list(_lists(job))
        name = f"{prefix}job_0_{short_id}"
        whole = pairs + "".join([f" {key}={';'.join(items)}" for key, items in lists])
        room = MAX_BYTES - len(name) - _LONGEST_START
        if len(whole) <= room:
            return ((name, whole),)
        # A reader learns from `chunks` that a part is missing.
        room -= len("99999 chunks=99999")
        repeated, others = "", []
        for pair in pairs.split(" "):
            if prefix == MONARCH and pair.partition("=")[0] in _ARCHIVED:
                repeated += pair + " "
            else:
                others.append(pair)
        bodies = syntax.chunks(others, lists, room - len(repeated))
        return tuple(
            (f"{prefix}job_{number}_{short_id}", f"chunks={len(bodies)} {repeated}{body}")
            for number, body in enumerate(bodies)
        )


def _pairs(job: Job, short_id: str) -> list[str]:
    words = (
        ("id", job.id if job.id != short_id else None),
        ("name", job.name),
        ("queue", job.queue),
        ("owner", job.owner),
        ("account", job.account),
        ("qos", job.qos),
        ("reason", job.reason),
    )
    waits, limit = job.state in WAITING, job.time_limit_seconds
    values: list[tuple[str, object]] = [
        ("requested_time", None if limit is None else duration(limit)),
        ("requested_memory", _with_unit(job.memory_bytes)),
        # The add-on takes nodes times ppn as the job's cores; `cores` is exact.
        ("ppn", max(round(job.cores / job.nodes), 1) if job.cores and job.nodes else None),
        ("queued_timestamp", job.submit_time),
        ("start_timestamp", job.start_time),
        ("nodes", job.nodes if waits else None),
        ("node_count", None if waits else job.nodes),
        ("cores", job.cores),
        ("gpus", job.gpus),
        ("priority", job.priority),
        ("reason_class", job.reason_class if job.state == "queued" else None),
        ("count", job.count if job.count != 1 else None),
    ]
    if job.state in ENDED or job.cpu_seconds is not None or job.peak_memory_bytes is not None:
        values += _usage(job)
    pairs = [
        syntax.pairs_for(key, word, syntax.MAX_SHORT_WORD if key in _SHORT else syntax.MAX_WORD)
        for key, word in words
        if word
    ]
    pairs += [f"{key}={value}" for key, value in values if value is not None]
    if job.details:
        taken = {*_OWN_KEYS, *(key for key, value in (*words, *values) if value is not None)}
        for key, detail in job.details:
            if not isinstance(detail, tuple) and detail != "" and _key(key) not in taken:
                shown = round(detail, 3) if isinstance(detail, float) else detail
                pairs.append(syntax.pairs_for(_key(key), str(shown)))
    return pairs


def _usage(job: Job) -> list[tuple[str, object]]:
    return [
        ("end_timestamp", job.end_time),
        ("outcome", job.outcome),
        ("exit_code", job.exit_code),
        ("signal", job.signal),
        ("run_seconds", job.run_seconds),
        ("cpu_seconds", None if job.cpu_seconds is None else round(job.cpu_seconds, 1)),
        ("peak_memory_bytes", job.peak_memory_bytes),
        ("disk_read_bytes", job.disk_read_bytes),
        ("disk_written_bytes", job.disk_written_bytes),
        *efficiency.shares(job).items(),
    ]


def _lists(job: Job) -> Iterator[tuple[str, list[str]]]:
    if job.hosts and job.state not in WAITING:
        yield "nodes", list(map(syntax.item, job.hosts))
    if job.categories:
        yield "categories", list(map(_category, job.categories))
    for key, detail in job.details:
        if isinstance(detail, tuple) and detail and _key(key) not in _OWN_KEYS:
            yield _key(key), [syntax.encoded(one) for one in detail]


def _category(category: Category) -> str:
    # Encoded, because a size such as ">400" holds a character that the wire does not take.
    return syntax.fields(
        *(None if one is None else syntax.encoded(str(one), 120) for one in category)
    )


def _key(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", key)[: syntax.MAX_KEY]


def _with_unit(size: int | None) -> str | None:
    """In Torque's notation; exact, if that fits the 10 characters of the archiver's column."""
    if size is None:
        return None
    for unit in ("b", "kb", "mb", "gb"):
        if unit == "gb" or (size % 1024 and size < 10**8):
            break
        size = -(-size // 1024)
    return f"{size}{unit}"
