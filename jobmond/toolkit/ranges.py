"""The tasks of an array, as batch schedulers write them.

>>> count_tasks("1,3-20:2%4")
10
"""

from __future__ import annotations

import functools

import pyparsing as pp

from jobmond.toolkit.grammar import CACHED, Grammar, separated, token

__all__ = ["RANGE", "count_tasks", "numbers", "tasks"]

RANGE = r"[0-9]{1,18}(?:-[0-9]{1,18})?"

_STEPS = token(rf"{RANGE}(?::0*[1-9][0-9]{{0,17}})?", "a task number or range")
_THROTTLE = pp.Suppress(token(r"%[0-9]+", "a throttle"))
_TASKS = Grammar("the array range", separated(_STEPS, ",") + pp.Optional(_THROTTLE), "',' or '%'")


def numbers(text: str) -> range:
    """The range that `7`, `3-20` or `3-20:2` stands for. It is never expanded."""
    span, _, step = text.partition(":")
    low, _, high = span.partition("-")
    if int(high or low) < int(low):
        raise ValueError(f"the range {text} runs backwards")
    return range(int(low), int(high or low) + 1, int(step or 1))


@functools.lru_cache(CACHED)
def tasks(text: str) -> tuple[range, ...]:
    """The ranges of the text, without its throttle. Raises ValueError."""
    return tuple(map(numbers, _TASKS.parse(text)))


def count_tasks(text: str) -> int:
    """How many tasks the text names."""
    return sum(map(len, tasks(text)))
