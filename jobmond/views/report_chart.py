"""The report's chart: the cores that jobs held on each day, against the cluster's capacity."""

from __future__ import annotations

import datetime
import itertools
import math
from collections.abc import Iterator, Sequence

from jobmond.history.lines import Line
from jobmond.history.period import Day
from jobmond.views import report_html, report_words

WIDTH, HEIGHT = 920, 250
LEFT, TOP, FLOOR = 58, 10, 226  # the edges of the bars' area
MOST_BARS = 130
MOST_UNKNOWN = 0.05  # of a bar's time, before it is marked
LEAST_LABELLED = 64  # pixels; a stretch without records that is so wide says so
_STRIPES = (
    '<defs><pattern id="stripes" width="6" height="6" patternUnits="userSpaceOnUse"'
    ' patternTransform="rotate(45)"><path d="M0 0V6" stroke="#cfd6dd" stroke-width="2"/>'
    "</pattern></defs>"
)
PARTS = {
    "busy": "Busy",
    "idle": "Held but idle",
    "unmeasured": "Held, use not measured",
    "down": "Down or closed",
}


def parts_of(line: Line) -> dict[str, float]:
    """Its core-hours, by their names in PARTS."""
    idle, measured = line.idle_core_hours or 0, line.measured_core_hours
    unmeasured = max(round((line.core_hours or 0) - measured, 3), 0)
    return {"busy": measured - idle, "idle": idle, "unmeasured": unmeasured}


def cores_by_day(days: Sequence[Day], shows_capacity: bool) -> str:
    """With many days, a bar stands for several."""
    size = math.ceil(len(days) / MOST_BARS)
    bars = [days[first : first + size] for first in range(0, len(days), size)]
    means = [_means(bar) | ({} if shows_capacity else {"capacity": 0, "down": 0}) for bar in bars]
    held = [mean["busy"] + mean["idle"] + mean["unmeasured"] for mean in means]
    highest = max(*held, *(mean["capacity"] for mean in means)) or 1
    scale = (FLOOR - TOP) / (1.04 * highest)  # pixels for a core
    width = (WIDTH - LEFT) / len(bars)
    shapes = [_STRIPES, *_grid(highest, scale)]
    for number, (bar, mean) in enumerate(zip(bars, means)):
        left = LEFT + number * width
        drawn = "".join(_bar(mean, left, width, scale))
        shapes.append(f"<g><title>{_described(bar, mean)}</title>{drawn}</g>")
        if number % math.ceil(len(bars) / 12) == 0 and left + width / 2 < WIDTH - 20:
            date = datetime.date.fromtimestamp(bar[0].since)
            label = f"{date:%b %Y}" if len(days) > 400 else f"{date.day} {date:%b}"
            place = f'x="{left + width / 2:.1f}" y="{HEIGHT - 6}"'
            shapes.append(f'<text {place} text-anchor="middle">{label}</text>')
    is_blank = (
        mean["unknown"] > 1 - MOST_UNKNOWN and not cores for mean, cores in zip(means, held)
    )
    shapes += _blank_labels(is_blank, width)
    named = {**PARTS, "capacity": "All cores"}
    keys = {part: text for part, text in named.items() if any(mean[part] for mean in means)}
    if any(mean["unknown"] > MOST_UNKNOWN for mean in means):
        keys["unknown"] = "Records are missing, wholly or in part"
    return (
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="Mean cores by day">'
        f"{''.join(shapes)}</svg>{report_html.legend(keys)}"
    )


def _grid(highest: float, scale: float) -> Iterator[str]:
    step = _round_step(highest)
    for tick in (number * step for number in range(int(highest / step) + 1)):
        y = FLOOR - tick * scale
        yield f'<path class="grid" d="M{LEFT} {y:.1f}H{WIDTH}"/>'
        yield f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{tick:,.12g}</text>'


def _bar(mean: dict[str, float], left: float, width: float, scale: float) -> Iterator[str]:
    if mean["unknown"] > MOST_UNKNOWN:
        whole = f'x="{left:.1f}" width="{width:.1f}" y="{TOP}" height="{FLOOR - TOP:.1f}"'
        yield f'<rect class="unknown" {whole}/>'
    inner = f'x="{left + 0.1 * width:.1f}" width="{0.8 * width:.1f}"'
    for part, low, high in _stack(mean):
        y, height = FLOOR - high * scale, (high - low) * scale
        yield f'<rect class="{part}" {inner} y="{y:.1f}" height="{height:.1f}"/>'
    if top := mean["capacity"]:
        yield f'<path class="capacity" d="M{left:.1f} {FLOOR - top * scale:.1f}h{width:.1f}"/>'


def _blank_labels(is_blank: Iterator[bool], width: float) -> Iterator[str]:
    left = float(LEFT)
    for has_no_records, bars in itertools.groupby(is_blank):
        stretch = width * len(list(bars))
        if has_no_records and stretch >= LEAST_LABELLED:
            place = f'x="{left + stretch / 2:.1f}" y="{(TOP + FLOOR) / 2}"'
            yield f'<text class="none" {place} text-anchor="middle">no records</text>'
        left += stretch


def _means(days: Sequence[Day]) -> dict[str, float]:
    """In cores; `unknown` is a share of the time."""
    hours = (days[-1].until - days[0].since) / 3600
    watched = sum(day.cluster.watched_hours for day in days) or math.inf
    measured = sum(day.measured_core_hours for day in days)
    idle = sum(day.idle_core_hours for day in days)
    return {
        "busy": (measured - idle) / hours,
        "idle": idle / hours,
        "unmeasured": max(round(sum(day.core_hours for day in days) - measured, 6), 0) / hours,
        "down": sum(day.cluster.down_core_hours or 0 for day in days) / watched,
        "capacity": sum(day.cluster.capacity_core_hours or 0 for day in days) / watched,
        "unknown": sum(day.cluster.unknown_hours for day in days) / hours,
    }


def _stack(mean: dict[str, float]) -> Iterator[tuple[str, float, float]]:
    """What was held rises from 0, and what was down hangs from the capacity."""
    low = 0.0
    for part in ("busy", "idle", "unmeasured"):
        yield part, low, low + mean[part]
        low += mean[part]
    yield "down", max(mean["capacity"] - mean["down"], 0), mean["capacity"]


def _described(days: Sequence[Day], mean: dict[str, float]) -> str:
    parts = [
        f"{text}: {report_words.hours(mean[part])} cores"
        for part, text in PARTS.items()
        if mean[part]
    ]
    if mean["unknown"] > MOST_UNKNOWN:
        parts.append(f"{report_words.share(100 * mean['unknown'])} of the time is unknown")
    return "\n".join([report_words.period(days[0].since, days[-1].until), *parts])


def _round_step(highest: float) -> float:
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(factor * power for factor in (1, 2, 5, 10) if highest / (factor * power) <= 5.01)
