"""An array's tasks, such as `1,3-20:2%4`. Slurm, Torque and PBS Pro all write them this way."""

from __future__ import annotations

import functools

import pyparsing as pp

from jobmond.toolkit.grammar import CACHED, Grammar, separated, token

RANGE = r"[0-9]{1,18}(?:-[0-9]{1,18})?"

_STEPS = token(rf"{RANGE}(?::0*[1-9][0-9]{{0,17}})?", "a task number or range")
_THROTTLE = pp.Suppress(token(r"%[0-9]+", "a throttle"))
_TASKS = Grammar("the array range", separated(_STEPS, ",") + pp.Optional(_THROTTLE), "',' or '%'")


def numbers(text: str) -> range:
    """Of `7`, `3-20` or `3-20:2`. A range is measured by arithmetic, so its size costs nothing."""
    span, _, step = text.partition(":")
    low, _, high = span.partition("-")
    if int(high or low) < int(low):
        raise ValueError(f"the range {text} runs backwards")
    return range(int(low), int(high or low) + 1, int(step or 1))


@functools.lru_cache(CACHED)
def tasks(text: str) -> tuple[range, ...]:
    return tuple(map(numbers, _TASKS.parse(text)))


def count_tasks(text: str) -> int:
    return sum(map(len, tasks(text)))
