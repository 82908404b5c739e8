"""Slurm's host lists, such as `g1,n[001-010,015]`, and array ranges, such as `3-20%2`."""

from __future__ import annotations

import functools
import itertools
import math
import re
import sys

import pyparsing as pp

from jobmond.grammar import CACHED, Grammar, group, separated, token
from jobmond.listing import MAX_HOSTS_PER_JOB

MAX_NAME = 255

_RANGE = r"[0-9]{1,18}(?:-[0-9]{1,18})?"
# A whole bracket is one token: pyparsing's cost is by the token, and a wide job has many ranges.
_PIECE = token(rf"[^\s,\[\]]+|\[{_RANGE}(?:,{_RANGE})*\]", "a name, or ranges in brackets")
_HOSTS = Grammar(
    "the host list", separated(group(pp.OneOrMore(_PIECE)), ","), "',' or ranges in brackets"
)
_ONE_HOST = re.compile(rf"[^\s,\[\]]{{1,{MAX_NAME}}}")

_STEPS = token(r"[0-9]{1,18}(?:-[0-9]{1,18}(?::0*[1-9][0-9]{0,17})?)?", "a task number or range")
_THROTTLE = pp.Suppress(token(r"%[0-9]+", "a throttle"))
_TASKS = Grammar("the array range", separated(_STEPS, ",") + pp.Optional(_THROTTLE), "',' or '%'")

_Numbers = tuple[tuple[range, int], ...]  # each range, with its width


def expand(text: str) -> tuple[str, ...]:
    """The distinct names, in order."""
    if _ONE_HOST.fullmatch(text):  # most jobs
        return (sys.intern(text),)
    names: list[str] = []
    for parts in _patterns(text):
        choices = [
            [part] if isinstance(part, str) else [f"{n:0{width}}" for ns, width in part for n in ns]
            for part in parts
        ]
        names += map("".join, itertools.product(*choices))
    return tuple(dict.fromkeys(map(sys.intern, names)))


@functools.lru_cache(CACHED)
def _patterns(text: str) -> list[list[str | _Numbers]]:
    """Measured by arithmetic, before anything is expanded."""
    patterns: list[list[str | _Numbers]] = []
    hosts = 0
    for parts in _HOSTS.parse(text):
        pattern = [
            tuple(map(_numbers, part[1:-1].split(","))) if part[0] == "[" else part
            for part in parts
        ]
        patterns.append(pattern)
        brackets = [part for part in pattern if not isinstance(part, str)]
        if sum(len(part) if isinstance(part, str) else part[0][1] for part in pattern) > MAX_NAME:
            raise ValueError(f"the host list has a name of over {MAX_NAME} characters")
        hosts += math.prod(sum(len(numbers) for numbers, _ in bracket) for bracket in brackets)
        if hosts > MAX_HOSTS_PER_JOB:
            raise ValueError(f"the host list names over {MAX_HOSTS_PER_JOB:,} hosts")
    return patterns


def _numbers(text: str) -> tuple[range, int]:
    low, _, high = text.partition("-")
    return _rising(text, int(low), int(high or low), 1), len(low)


@functools.lru_cache(CACHED)
def count_tasks(text: str) -> int:
    tasks = 0
    for steps in _TASKS.parse(text):
        span, _, step = steps.partition(":")
        low, _, high = span.partition("-")
        tasks += len(_rising(steps, int(low), int(high or low), int(step or 1)))
    return tasks


def _rising(text: str, low: int, high: int, step: int) -> range:
    if high < low:
        raise ValueError(f"the range {text} runs backwards")
    return range(low, high + 1, step)
