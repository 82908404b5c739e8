"""Reads records back as jobs. Anyone can send one, so a value that makes no sense is unknown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Callable, NamedTuple
from urllib.parse import unquote

from jobmond.analysis.places import Place
from jobmond.fields import BY_KEY
from jobmond.ganglia.records import keys, syntax
from jobmond.model import WAITING, Category, Detail, Job, JobState, Usage, Verdict
from jobmond.toolkit.numbers import parse_int

_STATES = {letter: state for state, letter in keys.STATUS_LETTERS.items()}
_CATEGORY_COUNTS = ("waiting", "running", "succeeded", "failed")

Pairs = dict[str, str]


class Record(NamedTuple):
    wire_id: str  # as in its metric's name
    job: Job
    backend: str | None
    reported: int
    is_complete: bool  # false if a chunk of it has not arrived
    is_mixed: bool  # true if one is still that of an earlier poll
    places: tuple[Place, ...]
    interval: float | None  # between its sender's polls


def records(values: Mapping[str, str], prefix: str) -> Iterator[Record]:
    """The job records among a host's metrics, which are given as name and value."""
    pattern = re.compile(re.escape(prefix) + r"job_([0-9]{1,9})_(.+)")
    chunks: dict[str, dict[int, Pairs]] = {}
    for name, value in values.items():
        if parts := pattern.fullmatch(name):
            chunks.setdefault(parts[2], {})[int(parts[1])] = syntax.parse(value)
    return filter(None, map(_record, chunks.keys(), chunks.values()))


def _record(wire_id: str, chunks: Mapping[int, Pairs]) -> Record | None:
    newest = max(chunks.values(), key=_reported)
    state, reported = _STATES.get(newest.get("status", "")), _reported(newest)
    if not (state and reported):
        return None
    # A record that has shrunk leaves its last chunks behind until they expire.
    expected = parse_int(newest.get("chunks")) or 1
    current = [chunks[place] for place in sorted(chunks) if place < expected]
    # Under MONARCH_ARCHIVER they move round. The true first one names the backend.
    first = next((place for place, chunk in enumerate(current) if "backend" in chunk), 0)
    pairs = _joined(current[first:] + current[:first])
    is_mixed = any(_reported(chunk) < reported for chunk in current)
    job = _job(wire_id, state, pairs)
    backend, places = pairs.get("backend"), _places(job, pairs.get("places", ""))
    is_complete, interval = len(current) == expected, number(pairs.get("poll_interval"))
    return Record(wire_id, job, backend, reported, is_complete, is_mixed, places, interval)


def _places(job: Job, text: str) -> tuple[Place, ...]:
    items = [re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", item) for item in text.split(";")]
    listed = zip(dict.fromkeys(job.queues), items)
    return tuple(Place(queue, int(parts[1]), int(parts[2])) for queue, parts in listed if parts)


def _reported(chunk: Pairs) -> int:
    return parse_int(chunk.get("reported")) or 0


def number(text: str | None) -> float | None:
    value = _signed(text or "")
    return value if value is not None and value >= 0 else None


def _signed(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if "_" in text or not abs(value) < 1e20:  # also true of NaN
        return None
    return int(text) if text.lstrip("-").isdecimal() and len(text) < 30 else value


def _duration(text: str) -> int | None:
    parts = re.fullmatch(r"([0-9]{1,15}):([0-9]{2}):([0-9]{2})", text)
    return parts and (int(parts[1]) * 60 + int(parts[2])) * 60 + int(parts[3])


def _size(text: str) -> int | None:
    parts = re.fullmatch(r"([0-9]{1,18})([kmg]?b)", text)
    return parts and int(parts[1]) << 10 * keys.SIZE_UNITS.index(parts[2])


def _category(item: str) -> Category:
    texts = [unquote(text) or None for text in item.split(",")]
    cells: dict[str, Any] = dict(zip(Category._fields, texts))
    cells.update({field: parse_int(cells.get(field)) for field in _CATEGORY_COUNTS})
    return Category(**cells)


_READERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "word": str,
    "number": number,
    "signed": _signed,
    "flag": lambda text: text == "1",
    "duration": _duration,
    "size": _size,
    "list": lambda text: tuple(text.split(";")),
    "encoded_list": lambda text: tuple(map(unquote, text.split(";"))),
    "table": lambda text: tuple(map(_category, text.split(";"))),
}


def _joined(chunks: list[Pairs]) -> Pairs:
    """A list may go on in the next chunk. Text that had to be changed is put back as it was."""
    pairs: Pairs = {}
    for chunk in chunks:
        for key, text in chunk.items():
            goes_on = key in pairs and keys.FORMS.get(key) in keys.LIST_FORMS
            pairs[key] = f"{pairs[key]};{text}" if goes_on else text
    for encoded in [key for key in pairs if key.endswith(syntax.ENCODED)]:
        key, text = encoded.removesuffix(syntax.ENCODED), pairs.pop(encoded)
        if keys.FORMS.get(key, "text") == "text":
            pairs[key] = unquote(text)
    return pairs


def _job(wire_id: str, state: JobState, pairs: Pairs) -> Job:
    values = {key: _READERS[keys.FORMS[key]](pairs[key]) for key in pairs.keys() & keys.FORMS}
    details = {key: text for key, text in pairs.items() if key not in values}
    fields = {BY_KEY[key].name: values[key] for key in values.keys() & BY_KEY}
    fields = {"id": wire_id} | {name: value for name, value in fields.items() if value is not None}
    if (nodes := values.get("nodes")) and state in WAITING:
        fields["nodes"] = parse_int(nodes[0])
    elif nodes:
        fields["hosts"] = tuple(dict.fromkeys(nodes))  # chunks of two polls may both have one
    if names := values.get("verdict"):
        fields["verdicts"] = tuple(map(Verdict, names.split(","), values.get("verdict_text", ())))
    if (scheduler := details.pop("scheduler", None)) is not None:
        figures: list[Any] = [number(details.pop(name, None)) for name in Usage._fields[1:]]
        fields["usage"] = Usage(scheduler, *figures)
    fields["details"] = tuple((key, _detail(text)) for key, text in details.items())
    return Job(state=state, categories=values.get("categories", ()), **fields)


def _detail(text: str) -> Detail:
    value = _signed(text)
    return text if value is None else value
