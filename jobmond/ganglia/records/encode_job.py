"""Writes a job as a record: Job Monarch's format, with our further keys."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any, Callable

from jobmond.analysis import efficiency
from jobmond.ganglia.catalogue import MONARCH
from jobmond.ganglia.gate import MAX_BYTES
from jobmond.ganglia.records import keys, syntax
from jobmond.ganglia.records.ids import wire_id
from jobmond.model import ENDED, WAITING, Category, Detail, Job, JobState
from jobmond.toolkit.terminal import duration

MAX_ITEMS = 100  # of a list
OMITTED = "_omitted"  # the ending of the key that says how many more there were
MONARCH_STATES = ("running", "queued")  # any other status spoils the totals of its add-on
# Job Monarch's archiver keeps just one chunk of a job, so every chunk repeats the keys it reads.
_REPEATED = {
    key.name
    for key in (
        keys.NAME, keys.QUEUE, keys.OWNER, keys.TIME_LIMIT, keys.MEMORY, keys.PPN, keys.DOMAIN,
        keys.SUBMITTED, keys.STARTED, keys.POLL_INTERVAL,
    )
}  # fmt: skip
# Two of those are cut shorter, so that what is repeated leaves room in a chunk.
_TEXT_LIMITS = {
    key.name: syntax.MAX_SHORT_WORD if key in (keys.QUEUE, keys.OWNER) else syntax.MAX_WORD
    for key in keys.TEXTS
}
_NEVER_A_DETAIL = {key.name for key in (keys.STATUS, keys.REPORTED, keys.CHUNKS, keys.NODES)}
_UNKNOWN = (None, None, None)

Chunks = tuple[tuple[str, str], ...]  # a metric's name, and its value after `start`


def start(state: JobState, now: float) -> str:
    """How each chunk begins. Job Monarch's add-on needs the status first."""
    return f"{keys.STATUS.name}={keys.STATUS_LETTERS[state]} {keys.REPORTED.name}={int(now)} "


_LONGEST_START = len(start("running", 99_999_999_999))


class JobEncoder:
    """Nothing in `chunks` depends on the time, so its result serves until the job changes."""

    def __init__(self, backend: str, owns_monarch: bool, domain: str, interval: int) -> None:
        self.prefix = f"jobmond_{backend}_"
        self.owns_monarch = owns_monarch
        self.common = f"{keys.BACKEND.name}={backend} {keys.POLL_INTERVAL.name}={interval}"
        if domain or owns_monarch:  # Job Monarch's archiver fails without the key, even if empty
            self.common += f" {keys.DOMAIN.name}={syntax.item(domain)[: syntax.MAX_SHORT_WORD]}"

    def name(self, job: Job, chunk: int) -> str:
        return f"{self._prefix_of(job)}job_{chunk}_{wire_id(job)}"

    def _prefix_of(self, job: Job) -> str:
        return MONARCH if self.owns_monarch and job.state in MONARCH_STATES else self.prefix

    def chunks(self, job: Job) -> Chunks:
        prefix = self._prefix_of(job)
        job = _with_short_lists(job)
        short_id, further = wire_id(job), keys.further_pairs(job)
        pairs = " ".join([*_pairs(job, short_id, further), self.common])
        lists = list(_lists(job, further))
        name = f"{prefix}job_0_{short_id}"
        whole = pairs + "".join([f" {key}={';'.join(items)}" for key, items in lists])
        room = MAX_BYTES - len(name) - _LONGEST_START
        if len(whole) <= room:
            return ((name, whole),)
        room -= len(f"99999 {keys.CHUNKS.name}=99999")
        repeated, others = "", []
        for pair in pairs.split(" "):
            if prefix == MONARCH and pair.partition("=")[0] in _REPEATED:
                repeated += pair + " "
            else:
                others.append(pair)
        bodies = syntax.chunks(others, lists, room - len(repeated))
        count = f"{keys.CHUNKS.name}={len(bodies)}"  # tells a reader when a part is missing
        return tuple(
            (f"{prefix}job_{number}_{short_id}", f"{count} {repeated}{body}")
            for number, body in enumerate(bodies)
        )


def rotated(chunks: Chunks, places: int) -> Chunks:
    """The same record, with each body that many chunks further on."""
    names, bodies = zip(*chunks)
    cut = -places % len(bodies)
    return tuple(zip(names, bodies[cut:] + bodies[:cut]))


def _with_short_lists(job: Job) -> Job:
    """Users choose how long these are, and one record must not fill the cap. Hosts stay whole."""
    if not (job.categories or job.details):
        return job
    details, categories = dict(job.details), job.categories
    for key, items in job.details:
        if isinstance(items, tuple) and len(items) > MAX_ITEMS:
            details.update({key: items[:MAX_ITEMS], key + OMITTED: len(items) - MAX_ITEMS})
    if len(categories) > MAX_ITEMS:
        details[keys.CATEGORIES.name + OMITTED] = len(categories) - MAX_ITEMS
        busiest = sorted(categories, key=lambda one: -(one.running or 0) - (one.waiting or 0))
        categories = tuple(busiest[:MAX_ITEMS])
    return job._replace(details=tuple(details.items()), categories=categories)


def _reader(group: Sequence[keys.Key]) -> Callable[[Job], dict[str, Any]]:
    """Makes a function that gives a job's value for each key, or None if the key has no field."""
    names = [key.name for key in group]
    places = [Job._fields.index(key.field) if key.field else -1 for key in group]
    pick = operator.itemgetter(*places)
    return lambda job: dict(zip(names, pick((*job, None))))


_texts_of, _request_of, _results_of = map(_reader, (keys.TEXTS, keys.REQUEST, keys.RESULTS))


def _pairs(job: Job, short_id: str, further: Sequence[tuple[str, Detail]]) -> list[str]:
    texts, values = _texts_of(job), _request(job)
    if job.id == short_id:
        texts[keys.ID.name] = None
    if job.state in ENDED or (job.run_seconds, job.cpu_seconds, job.peak_memory_bytes) != _UNKNOWN:
        values.update(_results_of(job), **efficiency.shares(job)._asdict())
        values[keys.CPU_SECONDS.name] = job.cpu_seconds and round(job.cpu_seconds, 1)
    pairs = [syntax.pairs_for(key, text, _TEXT_LIMITS[key]) for key, text in texts.items() if text]
    pairs += [f"{key}={value}" for key, value in values.items() if value is not None]
    for name, detail in further:
        key = _clean_key(name)
        is_free = key not in _NEVER_A_DETAIL and texts.get(key) is values.get(key) is None
        if is_free and not isinstance(detail, tuple) and detail != "":
            shown = round(detail, 3) if isinstance(detail, float) else detail
            pairs.append(syntax.pairs_for(key, str(shown)))
    return pairs


def _request(job: Job) -> dict[str, Any]:
    values = _request_of(job)
    if job.time_limit_seconds is not None:
        values[keys.TIME_LIMIT.name] = duration(job.time_limit_seconds)
    if job.memory_bytes is not None:
        values[keys.MEMORY.name] = _with_unit(job.memory_bytes)
    if job.cores and job.nodes:  # Job Monarch's add-on takes nodes times ppn as the job's cores
        values[keys.PPN.name] = max(round(job.cores / job.nodes), 1)
    if job.state in WAITING:
        values[keys.NODES.name] = values.pop(keys.NODE_COUNT.name)
    if job.state != "queued":
        del values[keys.REASON_CLASS.name]
    values[keys.CAN_NEVER_START.name] = 1 if job.can_never_start else None
    values[keys.ENDING.name] = 1 if job.is_ending else None
    if job.count == 1:
        del values[keys.COUNT.name]
    return values


def _lists(job: Job, further: Sequence[tuple[str, Detail]]) -> Iterator[tuple[str, list[str]]]:
    if job.hosts and job.state not in WAITING:
        yield keys.NODES.name, list(map(syntax.item, job.hosts))
    if job.categories:
        yield keys.CATEGORIES.name, list(map(_category, job.categories))
    for name, detail in further:
        if isinstance(detail, tuple) and detail and _clean_key(name) not in _NEVER_A_DETAIL:
            yield _clean_key(name), [syntax.encoded(one) for one in detail]


def _category(category: Category) -> str:
    # Encoded, because a size such as ">400" holds a character that the wire does not take.
    return syntax.fields(
        *(None if one is None else syntax.encoded(str(one), 120) for one in category)
    )


def _clean_key(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", key)[: syntax.MAX_KEY]


def _with_unit(size: int) -> str:
    """Exact, unless that takes more than the 10 characters that Job Monarch's archiver has."""
    for unit in keys.SIZE_UNITS:
        if unit == keys.SIZE_UNITS[-1] or (size % 1024 and size < 10**8):
            break
        size = -(-size // 1024)
    return f"{size}{unit}"
