"""Work done in parallel, in threads that never keep jobmond from ending.

>>> run_parallel(len, ["one", "three"], seconds=60)
{0: 3, 1: 5}
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import Callable, TypeVar

__all__ = ["run_parallel", "start"]

Item = TypeVar("Item")
Result = TypeVar("Result")


def start(work: Callable[..., object], *arguments: object) -> threading.Thread:
    """Starts a thread that does not keep jobmond from ending."""
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def run_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], seconds: float | None = None
) -> dict[int, Result]:
    """The results that were ready in time, by their items' indexes, in order."""
    results: dict[int, Result] = {}
    errors: list[Exception] = []

    def do(index: int) -> None:
        try:
            results[index] = work(items[index])
        except Exception as error:
            errors.append(error)

    began = time.monotonic()
    for thread in [start(do, index) for index in range(len(items))]:
        thread.join(None if seconds is None else max(began + seconds - time.monotonic(), 0))
    if errors:
        raise errors[0]
    return dict(sorted(results.copy().items()))
