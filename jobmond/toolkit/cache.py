"""A cache that is bounded in bytes, for functions of text whose length users choose.

>>> split = cached(str.split)
>>> split("17 run") is split("17 run")
True
"""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable, TypeVar, cast

__all__ = ["cached"]

MAX_BYTES = 4 << 20  # of each function's cache
_ENTRY_BYTES = 100  # what the table itself spends on each

Function = TypeVar("Function", bound=Callable[..., Any])


def cached(function: Function) -> Function:
    """Remembers results by their arguments. When it is full, it starts afresh."""
    results: dict[tuple[Any, ...], Any] = {}
    used = 0

    @functools.wraps(function)
    def remembering(*arguments: Any, **named: Any) -> Any:
        nonlocal used
        if named:
            return function(*arguments, **named)
        result = results.get(arguments, results)
        if result is results:  # None may be a result, so the table itself marks a miss
            result = function(*arguments)
            size = _ENTRY_BYTES + _bytes_of(arguments) + _bytes_of(result)
            if size <= MAX_BYTES // 4:  # one user's huge entry must not push out all the others
                if used + size > MAX_BYTES:
                    results.clear()
                    used = 0
                results[arguments] = result
                used += size
        return result

    return cast(Function, remembering)


def _bytes_of(value: Any) -> int:
    size = sys.getsizeof(value)
    if value is None or isinstance(value, (str, int)):  # nearly all, so they go first
        return size
    if isinstance(value, dict):
        return size + sum(map(_bytes_of, value)) + sum(map(_bytes_of, value.values()))
    if isinstance(value, (tuple, list, frozenset)):
        return size + sum(map(_bytes_of, value))
    return size + 64 if isinstance(value, range) else size  # getsizeof leaves out its numbers
