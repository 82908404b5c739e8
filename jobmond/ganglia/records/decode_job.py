"""Reads records back as jobs. Anyone can send one, so a value that makes no sense is unknown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Callable, NamedTuple
from urllib.parse import unquote

from jobmond.ganglia.records import keys, syntax
from jobmond.model import WAITING, Category, Detail, Job, Usage, Verdict
from jobmond.toolkit.numbers import parse_int

_STATES = {letter: state for state, letter in keys.STATUS_LETTERS.items()}
_KEYS = {key.name: key for key in keys.OF_EVERY_BACKEND}
_CATEGORY_COUNTS = ("waiting", "running", "succeeded", "failed")


class Record(NamedTuple):
    job: Job
    reported: float
    is_complete: bool  # false if a chunk of it has not arrived
    backend: str | None


def records(values: Mapping[str, str], prefix: str) -> Iterator[Record]:
    """The job records among a host's metrics, which are given as name and value."""
    pattern = re.compile(re.escape(prefix) + r"job_([0-9]{1,9})_(.+)")
    chunks: dict[str, dict[int, dict[str, str]]] = {}
    for name, value in values.items():
        if parts := pattern.fullmatch(name):
            chunks.setdefault(parts[2], {})[int(parts[1])] = syntax.parse(value)
    for wire_id, numbered in chunks.items():
        times = {n: number(pairs.get(keys.REPORTED.name)) for n, pairs in numbered.items()}
        if latest := max(time or 0 for time in times.values()):
            # A record that has shrunk leaves older chunks behind until they expire.
            current = [numbered[n] for n in sorted(numbered) if times[n] == latest]
            expected = number(current[0].get(keys.CHUNKS.name)) or 1
            pairs = _joined(current)
            backend = pairs.get(keys.BACKEND.name)
            yield Record(_job(wire_id, pairs), latest, len(current) >= expected, backend)


def number(text: str | None) -> float | None:
    value = _signed(text or "")
    return value if value is not None and value >= 0 else None


def _signed(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if not abs(value) < 1e20:  # also true of NaN
        return None
    return int(text) if text.lstrip("-").isdecimal() and len(text) < 30 else value


def _duration(text: str) -> int | None:
    parts = re.fullmatch(r"([0-9]{1,16}):([0-9]{2}):([0-9]{2})", text)
    return parts and (int(parts[1]) * 60 + int(parts[2])) * 60 + int(parts[3])


def _size(text: str) -> int | None:
    parts = re.fullmatch(r"([0-9]{1,20})([kmg]?b)", text)
    return parts and int(parts[1]) << 10 * keys.SIZE_UNITS.index(parts[2])


def _category(item: str) -> Category:
    texts = [unquote(text) or None for text in item.split(",")]
    cells: dict[str, Any] = dict(zip(Category._fields, texts))
    cells.update({field: parse_int(cells.get(field)) for field in _CATEGORY_COUNTS})
    return Category(**cells)


_READERS: dict[keys.Form, Callable[[str], Any]] = {
    "text": str,
    "word": str,
    "number": number,
    "signed": _signed,
    "duration": _duration,
    "size": _size,
    "list": lambda text: tuple(text.split(";")),
    "encoded_list": lambda text: tuple(map(unquote, text.split(";"))),
    "table": lambda text: tuple(map(_category, text.split(";"))),
}
_LISTS = {name for name, key in _KEYS.items() if key.form in ("list", "encoded_list", "table")}


def _joined(chunks: list[dict[str, str]]) -> dict[str, str]:
    """A list may go on in the next chunk. Text that had to be changed is put back as it was."""
    pairs: dict[str, str] = {}
    for chunk in chunks:
        for key, text in chunk.items():
            pairs[key] = f"{pairs[key]};{text}" if key in pairs and key in _LISTS else text
    for key in [key for key in pairs if key.endswith(syntax.ENCODED)]:
        pairs[key.removesuffix(syntax.ENCODED)] = unquote(pairs.pop(key))
    return pairs


def _job(wire_id: str, pairs: dict[str, str]) -> Job:
    def take(key: keys.Key) -> Any:
        return _READERS[key.form](pairs.pop(key.name)) if key.name in pairs else None

    values = {key: take(key) for key in _KEYS.values()}
    fields = {key.field: value for key, value in values.items() if key.field and value is not None}
    state = _STATES.get(values[keys.STATUS], "unknown")
    fields.update(
        can_never_start=bool(values[keys.CAN_NEVER_START]), is_ending=bool(values[keys.ENDING])
    )
    if nodes := values[keys.NODES]:
        fields.update({"nodes": parse_int(nodes[0])} if state in WAITING else {"hosts": nodes})
    if names := values[keys.VERDICT_NAMES]:
        fields["verdicts"] = tuple(map(Verdict, names.split(","), values[keys.VERDICT_TEXTS] or ()))
    if keys.SCHEDULER.name in pairs:
        fields["usage"] = Usage(*map(take, keys.USAGE))
    return Job(
        **{"id": wire_id, **fields},
        state=state,
        categories=values[keys.CATEGORIES] or (),
        details=tuple((key, _detail(text)) for key, text in pairs.items()),
    )


def _detail(text: str) -> Detail:
    value = _signed(text)
    return text if value is None else value
