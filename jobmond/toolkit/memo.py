"""Most jobs do not change between polls, so what was worked out for them is kept.

>>> split = Memo(str.split)
>>> first = split("17 run")
>>> split.next_poll()
>>> split("17 run") is first
True
"""

from __future__ import annotations

import operator
import threading
import time
from collections.abc import Hashable, Sequence
from typing import Callable, Generic, TypeVar

from jobmond.model import Job

__all__ = ["Kept", "Memo"]

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
_id_of = operator.attrgetter("id")


class Memo(Generic[K, V]):
    """Remembers a function's results for one poll after their last use, and so cannot grow."""

    def __init__(self, function: Callable[[K], V], key: Callable[[K], Hashable] | None = None):
        self._function = function
        self._key = key  # stands in for an argument that is too big to keep
        self._last: dict[Hashable, V] = {}
        self._this: dict[Hashable, V] = {}

    def next_poll(self) -> None:
        self._last, self._this = self._this, {}

    def __call__(self, argument: K) -> V:
        key = self._key(argument) if self._key else argument
        result = self._last.pop(key, None) or self._this.get(key)
        if result is None:
            result = self._function(argument)
        self._this[key] = result
        return result


class JobMemo(Generic[V]):
    """A Memo for a function of a job. It looks the job up by id, since hashing one is slow."""

    def __init__(self, function: Callable[[Job], V]) -> None:
        self._function = function
        self._last: dict[str, tuple[Job, V]] = {}
        self._this: dict[str, tuple[Job, V]] = {}

    def next_poll(self) -> None:
        self._last, self._this = self._this, {}

    def __call__(self, job: Job) -> V:
        return self._entry(job)[1]

    def of_all(self, jobs: Sequence[Job]) -> list[V]:
        """As a call for each, but quicker."""
        last = self._last.get
        entries = [
            entry if (entry := last(job.id)) and entry[0] is job else self._entry(job)
            for job in jobs
        ]
        self._this.update(zip(map(_id_of, jobs), entries))
        return [result for _, result in entries]

    def _entry(self, job: Job) -> tuple[Job, V]:
        known = self._last.pop(job.id, None) or self._this.get(job.id)
        if known is None or known[0] is not job:
            known = job, (known[1] if known and known[0] == job else self._function(job))
        self._this[job.id] = known
        return known


class Kept(Generic[V]):
    """The last good answer to a question that is worth asking only now and then.

    >>> sizes = Kept(lambda: "n1 64G", seconds=3600)
    >>> sizes.refresh()
    >>> sizes.answer
    'n1 64G'
    """

    def __init__(self, ask: Callable[[], V], seconds: float) -> None:
        self.answer: V | None = None
        self._ask = ask
        self._seconds = seconds
        self._answered = float("-inf")
        self._lock = threading.Lock()  # a poll and its collectors begin at the same moment

    def refresh(self) -> None:
        """Asks if the answer is too old. An error is raised, and the next call asks again."""
        with self._lock:
            if time.monotonic() - self._answered > self._seconds:
                self.answer = self._ask()
                self._answered = time.monotonic()
