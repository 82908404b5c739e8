"""A job's profile in the terminal: a line of bars for each of cores, memory and GPUs."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence

from jobmond.analysis import profile
from jobmond.model import Job
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import size, span

BARS, ASCII_BARS = "▁▂▃▄▅▆▇█", "_.:-=+*#"
INDENT = "  "


def drawn(job: Job, screen: Screen) -> str | None:
    points = profile.points(job.profile, job.start_time, job.end_time)
    if not points or len(points.times) < 2:
        return None
    count, step = len(points.times), points.times[1] - points.times[0]
    room = max((screen.width or 80) - len(INDENT) - len("||"), 1)
    in_a_bar, bars = -(-count // room), _bars()
    lines = [
        screen.prose(
            f"Its use in the {span(count * step)} from its start. A bar is the highest in "
            f"{span(in_a_bar * step)}, and a blank was not measured."
        )
    ]
    for name, values, asked, show in (
        ("Busy cores", points.cores_busy, job.cores, _number),
        ("Memory", points.memory_bytes, job.memory_bytes, size),
        ("Busy GPUs", points.gpus_busy, job.gpus, _number),
    ):
        if (peak := _highest(values)) is None:
            continue
        top = max(peak, asked or 0) or 1
        groups = (_highest(values[at : at + in_a_bar]) for at in range(0, count, in_a_bar))
        line = "".join(
            " " if value is None else bars[round(value / top * (len(bars) - 1))] for value in groups
        )
        lines.append(f"{name}: up to {show(peak)}" + (f" of {show(asked)}" if asked else ""))
        lines.append(f"{INDENT}|{line}|")
    return "\n".join(lines)


def _highest(values: Sequence[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _number(value: float | None) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def _bars() -> str:
    with contextlib.suppress(UnicodeError):
        BARS.encode(getattr(sys.stdout, "encoding", None) or "ascii")
        return BARS
    return ASCII_BARS
