"""Picks a source for each backend that is to be polled."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from jobmond.backend import Answer, Backend, Collector, Question
from jobmond.config import settings
from jobmond.errors import ReadError, UsageError
from jobmond.polling import bundled, collector_settings
from jobmond.polling.backends import Backends
from jobmond.polling.sources import recording, saved_output
from jobmond.polling.sources.source import Asked, Demo, Fixed, Live, Source


def live(backends: Backends) -> list[Source]:
    chosen = [backends.get(name) for name in backends.named() or [backends.detected()]]
    for backend in chosen:
        backend.prepare()
    return [_with_collectors(Live(backend), backend.collector_types) for backend in chosen]


def demo(backends: Backends) -> list[Source]:
    names = backends.named() if backends.are_chosen_by_flag else bundled.IN_DEMO
    with_demo = [backend for backend in map(backends.get, names) if _has_demo(type(backend))]
    if not with_demo:
        raise UsageError(f"{' and '.join(names)} has no demo; leave out --backend")
    return [
        _with_collectors(Demo(backend), filter(_has_demo, backend.collector_types))
        for backend in with_demo
    ]


def readers_of_files(backends: Backends) -> list[Backend]:
    names = backends.named() + ([] if backends.are_chosen_by_flag else list(bundled.BUNDLED))
    return [backends.get(name) for name in dict.fromkeys(names)]


def from_files(backends: Backends, paths: Sequence[str]) -> tuple[list[Source], list[str]]:
    """The sources, and a message for each file that was refused."""
    readers = readers_of_files(backends)
    names = [reader.name for reader in readers]
    max_bytes = backends.config[settings.MAX_REPLY_MB] << 20
    if os.path.basename(paths[0]) == recording.MANIFEST:
        paths = [os.path.dirname(paths[0]) or ".", *paths[1:]]
    if any(map(os.path.isdir, paths)):
        if len(paths) > 1:
            raise UsageError("a recording is a whole poll, so it must be the only --input")
        replayed = recording.replay(paths[0], backends.get, max_bytes)
        if backends.are_chosen_by_flag:
            replayed = [source for source in replayed if source.backend in readers]
        if not replayed:
            raise ReadError(f"{paths[0]} holds no poll of {' or '.join(names)}")
        return replayed, []
    answers: dict[Backend, list[Answer]] = {}
    refused = []
    for path in paths:
        try:
            data = saved_output.read_file(path, max_bytes)
            backend, found = saved_output.recognise(path, data, readers)
            answers.setdefault(backend, []).extend(found)
        except ReadError as error:
            refused.append(str(error))
    if not answers:
        raise ReadError("; and ".join(refused))
    # The order of BATCH_API decides which backend gets Job Monarch's names.
    configured = [backend for backend in map(backends.get, backends.named()) if backend in answers]
    in_order = dict.fromkeys([*configured, *answers])
    return [Fixed(backend, Asked(answers[backend], None)) for backend in in_order], refused


def _has_demo(question: type[Question]) -> bool:
    return question.demo is not Question.demo


def _with_collectors(source: Live | Demo, collectors: Iterable[type[Collector]]) -> Source:
    """Adds a source of the same kind for each of the collectors that is switched on."""
    backend = source.backend
    source.of_collectors = [
        type(source)(backend, collector(backend))
        for collector in collectors
        if backend.config[collector_settings.switch(backend.name, collector)]
    ]
    return source
