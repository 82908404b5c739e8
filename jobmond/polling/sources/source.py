"""The sources that need no files: a live scheduler, the demo, and fixed answers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Callable, NamedTuple

from jobmond.backend import Accounting, Answer, Backend, Collector, Question
from jobmond.errors import ReadError


class Asked(NamedTuple):
    answers: Sequence[Answer]
    time: float | None  # when they were given; None for output that somebody saved


class Source:
    """Gives the answers to a backend's poll, or to one of its collectors' questions."""

    live = False

    def __init__(self, backend: Backend, collector: Collector | None = None) -> None:
        self.backend = backend
        self.collector = collector
        self.question: Question = collector or backend
        self.of_collectors: Sequence[Source] = ()

    def ask(self) -> Asked:
        raise NotImplementedError

    def keep_collectors(self, is_wanted: Callable[[Collector], bool]) -> None:
        self.of_collectors = [
            source
            for source in self.of_collectors
            if source.collector and is_wanted(source.collector)
        ]


class Live(Source):
    live = True

    def ask(self) -> Asked:
        return Asked(self.question.fetch(), time.time())


class Ping(Source):
    """Only finds out whether accounting answers."""

    live = True

    def ask(self) -> Asked:
        assert isinstance(self.collector, Accounting)
        self.collector.ping()
        return Asked((), time.time())


class Demo(Source):
    """The backend prints a made-up cluster in its scheduler's format, so its parsers run too."""

    def ask(self) -> Asked:
        now = int(time.time())
        return Asked(self.question.demo(now), now)


class Fixed(Source):
    """Gives the same answers, or raises the same error, at every poll."""

    def __init__(
        self, backend: Backend, result: Asked | str, collector: Collector | None = None
    ) -> None:
        super().__init__(backend, collector)
        self._result = result

    def ask(self) -> Asked:
        if isinstance(self._result, str):
            raise ReadError(self._result)
        return self._result
