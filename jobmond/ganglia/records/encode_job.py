"""Writes a job as a record: Job Monarch's format, with our further keys."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any, Callable

from jobmond.analysis import efficiency
from jobmond.analysis.places import Place
from jobmond.fields import BY_KEY, details_of
from jobmond.ganglia.catalogue import MONARCH
from jobmond.ganglia.gate import MAX_BYTES
from jobmond.ganglia.records import keys, syntax
from jobmond.ganglia.records.ids import wire_id
from jobmond.model import WAITING, Category, Detail, Job, JobState
from jobmond.toolkit.terminal import duration

MAX_ITEMS = 100  # of a list
MOST_PLACES = 8  # of a job that waits in several queues
_PLACE_DIGITS = 8
OMITTED = "_omitted"  # the ending of the key that says how many more there were
MONARCH_STATES = ("running", "queued")  # any other status spoils the totals of its add-on
# Job Monarch's archiver keeps just one chunk of a job, so every chunk repeats the keys it reads.
_REPEATED = {
    "name", "queue", "owner", "requested_time", "requested_memory", "ppn", "domain",
    "queued_timestamp", "start_timestamp", "poll_interval",
}  # fmt: skip
_NEVER_A_DETAIL = ("status", "reported", "chunks", "nodes", "places")
_DIGITS = {"cpu_seconds": 1, "wasted_gpu_hours": 3}  # after the point
_values_of = operator.itemgetter(*(Job._fields.index(row.name) for row in BY_KEY.values()))
_DEFAULTS = _values_of(Job("", "unknown"))

Chunks = tuple[tuple[str, str], ...]  # a metric's name, and its value after `start`


def start(state: JobState, now: float) -> str:
    """How each chunk begins. Job Monarch's add-on needs the status first."""
    return f"status={keys.STATUS_LETTERS[state]} reported={int(now)} "


_LONGEST_START = len(start("running", 99_999_999_999))


class JobEncoder:
    """Nothing in `chunks` depends on the time, so its result serves until the job changes."""

    def __init__(self, backend: str, owns_monarch: bool, domain: str, interval: int) -> None:
        self.prefix = f"jobmond_{backend}_"
        self.owns_monarch = owns_monarch
        self.common = f"backend={backend} poll_interval={interval}"
        if domain or owns_monarch:  # Job Monarch's archiver fails without the key, even if empty
            self.common += f" domain={syntax.item(domain)[: syntax.MAX_SHORT_WORD]}"

    def name(self, job: Job, chunk: int) -> str:
        return f"{self._prefix_of(job)}job_{chunk}_{wire_id(job)}"

    def _prefix_of(self, job: Job) -> str:
        return MONARCH if self.owns_monarch and job.state in MONARCH_STATES else self.prefix

    def chunks(self, job: Job) -> Chunks:
        prefix = self._prefix_of(job)
        job = _with_short_lists(job)
        short_id, details = wire_id(job), details_of(job)
        pairs = " ".join([self.common, *_pairs(job, short_id, details)])
        lists = list(_lists(job, details))
        name = f"{prefix}job_0_{short_id}"
        whole = pairs + "".join([f" {key}={';'.join(items)}" for key, items in lists])
        room = MAX_BYTES - len(name) - _LONGEST_START
        if job.state == "queued":
            room -= _room_for_places((job.queue or "").count(",") + 1)
        if len(whole) <= room:
            return ((name, whole),)
        room -= len("99999 chunks=99999")
        repeated, others = "", []
        for pair in pairs.split(" "):
            if prefix == MONARCH and pair.partition("=")[0] in _REPEATED:
                repeated += pair + " "
            else:
                others.append(pair)
        bodies = syntax.chunks(others, lists, room - len(repeated))
        count = f"chunks={len(bodies)}"  # tells a reader when a part is missing
        return tuple(
            (f"{prefix}job_{number}_{short_id}", f"{count} {repeated}{body}")
            for number, body in enumerate(bodies)
        )


def ending(places: Sequence[Place]) -> str:
    """Of a job's first chunk. Places move at every poll, so they are not kept with the rest."""
    text, joint = "", " places="
    for _, place, out_of in places[:MOST_PLACES]:
        if out_of >= 10**_PLACE_DIGITS:  # the chunk has no room for that
            return ""
        text, joint = f"{text}{joint}{place}/{out_of}", ";"
    return text


def _room_for_places(queues: int) -> int:
    return len(" places=") + (2 * _PLACE_DIGITS + len("/;")) * min(queues, MOST_PLACES)


def _with_short_lists(job: Job) -> Job:
    """Users choose how long these are, and one record must not fill the cap. Hosts stay whole."""
    if not (job.categories or job.details):
        return job
    details, categories = dict(job.details), job.categories
    for key, items in job.details:
        if isinstance(items, tuple) and len(items) > MAX_ITEMS:
            details.update({key: items[:MAX_ITEMS], key + OMITTED: len(items) - MAX_ITEMS})
    if len(categories) > MAX_ITEMS:
        details["categories" + OMITTED] = len(categories) - MAX_ITEMS
        busiest = sorted(categories, key=lambda kind: -(kind.running or 0) - (kind.waiting or 0))
        categories = tuple(busiest[:MAX_ITEMS])
    return job._replace(details=tuple(details.items()), categories=categories)


def _pairs(job: Job, short_id: str, details: Sequence[tuple[str, Detail]]) -> list[str]:
    values = _known_values(job, short_id)
    pairs = [
        _WRITERS[key](key, value) if key in _WRITERS else f"{key}={value}"
        for key, value in values.items()
    ]
    for name, detail in details:
        key = _clean_key(name)
        is_free = key not in _NEVER_A_DETAIL and key not in values
        if is_free and not isinstance(detail, tuple) and detail != "":
            shown = round(detail, 3) if isinstance(detail, float) else detail
            pairs.append(syntax.pairs_for(key, str(shown)))
    return pairs


def _known_values(job: Job, short_id: str) -> dict[str, Any]:
    """By key. A field that has its default is left out."""
    values = {
        key: value
        for key, value, default in zip(BY_KEY, _values_of(job), _DEFAULTS)
        if value != default and value != ""
    }
    if job.id == short_id:
        del values["id"]
    if job.cores and job.nodes:  # Job Monarch's add-on takes nodes times ppn as the job's cores
        values["ppn"] = max(round(job.cores / job.nodes), 1)
    if job.state in WAITING and job.nodes is not None:
        values["nodes"] = values.pop("node_count")
    if job.state == "queued":
        values["reason_class"] = job.reason_class
    if (job.run_seconds, job.peak_memory_bytes, job.cpu_seconds) != (None, None, None):
        shares = zip(efficiency.Shares._fields, efficiency.shares(job))
        values.update({key: share for key, share in shares if share is not None})
        for key, digits in _DIGITS.items():
            if key in values:
                values[key] = round(values[key], digits)
    return values


def _lists(job: Job, details: Sequence[tuple[str, Detail]]) -> Iterator[tuple[str, list[str]]]:
    if job.hosts and job.state not in WAITING:
        yield "nodes", list(map(syntax.item, job.hosts))
    if job.categories:
        yield "categories", list(map(_category, job.categories))
    for name, detail in details:
        if isinstance(detail, tuple) and detail and _clean_key(name) not in _NEVER_A_DETAIL:
            yield _clean_key(name), list(map(syntax.encoded, detail))


def _category(category: Category) -> str:
    # Encoded, because a size such as ">400" holds a character that the wire does not take.
    cells = [None if cell is None else syntax.encoded(str(cell), 120) for cell in category]
    return syntax.fields(*cells)


def _clean_key(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", key)[: syntax.MAX_KEY]


def _with_unit(size: int) -> str:
    """Exact, unless that takes more than the 10 characters that Job Monarch's archiver has."""
    for unit in keys.SIZE_UNITS:
        if unit == keys.SIZE_UNITS[-1] or (size % 1024 and size < 10**8):
            break
        size = -(-size // 1024)
    return f"{size}{unit}"


_BY_FORM: dict[str, Callable[[str, Any], str]] = {
    "text": syntax.pairs_for,
    "flag": lambda key, _: f"{key}=1",
    "duration": functools.lru_cache(256)(lambda key, seconds: f"{key}={duration(seconds)}"),
    "size": functools.lru_cache(256)(lambda key, size: f"{key}={_with_unit(size)}"),
}
# By key, for the values that are not written as they are.
_WRITERS = {key: _BY_FORM[row.form] for key, row in BY_KEY.items() if row.form in _BY_FORM}
for _key in ("queue", "owner"):  # cut shorter, so that what is repeated leaves room in a chunk
    _WRITERS[_key] = lambda key, text: syntax.pairs_for(key, text, syntax.MAX_SHORT_WORD)
