"""The sources that need no files: a live scheduler, the demo, and fixed answers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.backend import Answer, Backend


class Asked(NamedTuple):
    answers: Sequence[Answer]
    time: float | None  # when they were given; None for output that somebody saved


class Source:
    live = False

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def ask(self) -> Asked:
        raise NotImplementedError


class Live(Source):
    live = True

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        backend.prepare()

    def ask(self) -> Asked:
        return Asked(self.backend.fetch(), time.time())


class Demo(Source):
    """The backend prints a made-up cluster in its scheduler's format, so its parsers run too."""

    def ask(self) -> Asked:
        now = int(time.time())
        return Asked(self.backend.demo(now), now)


class Fixed(Source):
    """Gives the same answers at every poll."""

    def __init__(self, backend: Backend, answers: Sequence[Answer], given_at: float | None) -> None:
        super().__init__(backend)
        self.asked = Asked(answers, given_at)

    def ask(self) -> Asked:
        return self.asked
