"""An array's summary, as text and as an object of JSON."""

from __future__ import annotations

from typing import Any, Callable

from jobmond.analysis.arrays import Spread
from jobmond.queries.arrays import Array
from jobmond.toolkit import ranges
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import duration, printable, size
from jobmond.views.json_objects import post_mortem_object

MOST_SUBMISSIONS = 10
LONGEST_RANGE = 200  # characters; the flags, which are never cut, have the rest


def as_object(array: Array) -> dict[str, Any]:
    return {
        "backend": array.rows[0].poll.backend,
        "id": array.id,
        "tasks": array.tally.tasks,
        "outcomes": array.tally.outcomes,
        "run_seconds": array.run_seconds and array.run_seconds._asdict(),
        "peak_memory_bytes": array.peak_memory_bytes and array.peak_memory_bytes._asdict(),
        "failed_tasks": ",".join(ranges.fold(array.tally.failed)),
        "resubmit": list(array.resubmit),
        "post_mortem": array.post_mortem and post_mortem_object(array.post_mortem),
    }


def as_text(array: Array, screen: Screen) -> str:
    backend, job = array.rows[-1].poll.backend, array.rows[-1].job
    failed = ",".join(ranges.fold(array.tally.failed))
    if len(failed) > LONGEST_RANGE:
        failed = f"{failed[:LONGEST_RANGE].rpartition(',')[0]} and more"
    facts = [
        ("Array", f"{array.id} ({backend})"),
        *(("Name", job.name), ("Owner", job.owner), ("Account", job.account), ("Queue", job.queue)),
        ("Tasks", f"{array.tally.tasks:,}: {array.tally.in_words}"),
        ("Run time", _spread(array.run_seconds, duration, "limit", job.time_limit_seconds)),
        ("Peak memory", _spread(array.peak_memory_bytes, size, "request", job.memory_bytes)),
        ("Failed tasks", failed),
        *zip(("How it went", "Errors went to", "Next time", "Flags"), array.post_mortem or ()),
    ]
    text = screen.table([(f"{name}:", value) for name, value in facts if value], wraps=[1])
    if not array.resubmit:
        return text
    how = "with" if len(array.resubmit) == 1 else "once with each of"
    lines = [f"  {printable(flags)}" for flags in array.resubmit[:MOST_SUBMISSIONS]]  # to be pasted
    if more := len(array.resubmit) - len(lines):
        lines.append(f"and {more:,} more, which --format json lists.")
    return "\n".join([text, "", f"To run the failed tasks again, submit it {how}:", *lines])


def _spread(
    spread: Spread | None, show: Callable[[float], str], noun: str, asked: int | None
) -> str | None:
    if not spread:
        return None
    least, median, most = map(show, spread[:3])
    tasks = "1 task" if spread.tasks == 1 else f"{spread.tasks:,} tasks"
    text = f"{least} to {most}, median {median}, in {tasks}"
    return f"{text}; the {noun} was {show(asked)}" if asked else text
