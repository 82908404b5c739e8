"""The tasks of an array, as batch schedulers write them.

>>> count_tasks("1,3-20:2%4")
10
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

import pyparsing as pp

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, separated, token

__all__ = ["RANGE", "count_tasks", "fold", "lists", "numbers", "tasks"]

RANGE = r"[0-9]{1,18}(?:-[0-9]{1,18})?"
AFTER_A_DOT = r"\d+$|\["  # tasks, as in `12.3` and `12.[5-19]`; anything else there is a server
TASK_ID = re.compile(r"(\d{1,20})(?:[_.](\d{1,20})|\[(\d{1,20})\])", re.A)

MOST_EXPANDED = 4_000_001  # the largest array that a scheduler allows

_OPENS_A_RANGE = r"[_.]\["
_RANGE_ID = re.compile(rf"(\d{{1,20}}){_OPENS_A_RANGE}", re.A)
_SEVERAL_TASKS = re.compile(rf"{_OPENS_A_RANGE}|\[\]")

_STEP = rf"{RANGE}(?::0*[1-9][0-9]{{0,17}})?"
# Many make one token: pyparsing's cost is by the token, and Slurm may list 50,000 single tasks.
_STEPS = token(rf"{_STEP}(?:,{_STEP}){{0,999}}", "a task number or range")
_THROTTLE = pp.Suppress(token(r"%[0-9]+", "a throttle"))
_TASKS = Grammar("the array range", separated(_STEPS, ",") + pp.Optional(_THROTTLE), "',' or '%'")


def array_of(job_id: str) -> str:
    """The array's own id, for `7_5`, `7[5]`, `7.5` or a range of tasks; otherwise the job's."""
    return re.split(rf"[_\[+]|\.(?={AFTER_A_DOT})", job_id)[0]


def task_of(job_id: str) -> tuple[str, str] | None:
    """The array and the task, if the id is one task's: `7_5`, `7[5]` or `7.5`."""
    task = TASK_ID.fullmatch(job_id)
    return (task[1], task[2] or task[3]) if task else None


def is_range_of(job_id: str, array: str) -> bool:
    """Whether the id is a range of that array's tasks: `7_[3-20]` or `7.[3-20]`."""
    listed = _RANGE_ID.match(job_id)
    return bool(listed and listed[1] == array)


def is_several_tasks(job_id: str) -> bool:
    """Whether the id is a range of tasks, or a whole array's, as `7[]` is."""
    return bool(_SEVERAL_TASKS.search(job_id))


def holds(job_id: str, task_id: str) -> bool:
    """Whether the job is a range, such as `7_[3-20]`, that holds a task such as `7_5`."""
    task = task_of(task_id)
    if task and (listed := re.fullmatch(rf"{task[0]}[_.]?\[(.+)\]", job_id)):
        with contextlib.suppress(ValueError):
            return any(int(task[1]) in span for span in tasks(listed[1]))
    return False


def numbers(text: str) -> range:
    """The range that `7`, `3-20` or `3-20:2` stands for. It is never expanded."""
    span, _, step = text.partition(":")
    low, _, high = span.partition("-")
    if int(high or low) < int(low):
        raise ValueError(f"the range {text} runs backwards")
    return range(int(low), int(high or low) + 1, int(step or 1))


def tasks(text: str) -> tuple[range, ...]:
    """The ranges of the text, without its throttle. Raises ValueError."""
    return tuple(numbers(step) for steps in _TASKS.parse(text) for step in steps.split(","))


@cached
def count_tasks(text: str) -> int:
    """How many tasks the text names."""
    return sum(map(len, tasks(text)))


def numbers_in(job_id: str) -> list[int]:
    """The tasks that an id names; none if it does not name them all, as one that was cut short."""
    if task := task_of(job_id):
        return [int(task[1])]
    with contextlib.suppress(ValueError):
        listed = re.fullmatch(r"\d+[_.]?\[(.+)\]", job_id)
        if listed and count_tasks(listed[1]) <= MOST_EXPANDED:
            return [number for span in tasks(listed[1]) for number in span]
    return []


def fold(ascending: Sequence[int], with_steps: bool = False) -> list[str]:
    """The numbers as ranges.

    >>> fold([1, 2, 3, 5, 7, 9, 20], with_steps=True)
    ['1-3', '5-9:2', '20']
    """
    folded, first = [], 0
    while first < len(ascending):
        ahead = ascending[first : first + 3]
        is_even = len(ahead) == 3 and ahead[1] - ahead[0] == ahead[2] - ahead[1]
        step, last = ahead[1] - ahead[0] if with_steps and is_even else 1, first
        while last + 1 < len(ascending) and ascending[last + 1] - ascending[last] == step:
            last += 1
        span = f"{ascending[first]}-{ascending[last]}" + (f":{step}" if step > 1 else "")
        folded.append(span if last > first else str(ascending[first]))
        first = last + 1
    return folded


def lists(spans: Sequence[str], longest: int = 4000) -> list[str]:
    """The ranges joined by commas, in as many lists as it takes: schedulers refuse a long one."""
    joined: list[str] = []
    for span in spans:
        if joined and len(joined[-1]) + len(span) < longest:
            joined[-1] += f",{span}"
        else:
            joined.append(span)
    return joined
