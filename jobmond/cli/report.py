"""`jobmond report`: who used the cluster in a period, and what was wasted."""

from __future__ import annotations

import argparse
import json
import sqlite3
import time
from collections.abc import Sequence

from jobmond.cli import Parser, one_poll, options, output, past
from jobmond.cli.assembly import Assembly
from jobmond.cli.job_files import csv_table
from jobmond.config import settings
from jobmond.history import lookup
from jobmond.history.report import COLUMN_OF, Line, Period
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import span
from jobmond.views import report_page, report_words

FORMATS = ("text", "json", "csv", "html")
FRESH_SECONDS = 300  # a history that is this young has no gap before the present


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Reports who used the cluster, and what was wasted, from the history. "
        "Without a period, for all that it holds."
    )
    options.add_shared(parser)
    past.add_period(parser, "report")
    parser.add_argument("--by", choices=list(COLUMN_OF), type=str.lower, default="user")
    output.add_options(parser, FORMATS)


def run(arguments: argparse.Namespace) -> int:
    destination = output.Output(arguments, FORMATS)
    asked = past.period(arguments)
    assembly = Assembly(options.chosen(arguments))
    with past.history(assembly) as history:
        period = Period(history, *bounds(history, *asked), past.chosen_backends(assembly))
        if destination.format == "html":
            is_private = assembly.config[settings.HIDE_OWNERS]
            text = report_page.render(period, arguments.by, is_private, assembly.options.demo)
        elif destination.format == "csv":
            text = as_csv(*period.by(arguments.by)).removesuffix("\n")
        elif destination.format == "json":
            text = _as_json(period, arguments.by)
        else:
            text = _as_text(period, arguments.by, destination.screen)
    destination.write(text)
    return one_poll.conclude(assembly, [])


def bounds(history: sqlite3.Connection, since: int | None, until: int | None) -> tuple[int, int]:
    """What has not happened yet is left out, since it would count as unknown."""
    now = int(time.time())
    first, end = lookup.extent(history) or (now, now)
    present = end if end > now - FRESH_SECONDS else now
    until = end if until is None else min(until, present)
    since = min(first, until) if since is None else since
    return since, max(since, until)


def _as_text(period: Period, by: str, screen: Screen) -> str:
    lines, total = period.by(by)
    cluster = period.cluster(period.since, period.until)
    heading = (
        by.upper(), "JOBS", "COMPLETED", "FAILED", "CANCELLED", "CORE-HOURS", "GPU-HOURS",
        "IDLE", "MEASURED", "WAIT", "WAIT 90%", *["IDLE GPU"] * bool(total.measured_gpu_hours),
    )  # fmt: skip
    rows = [
        (
            line.name,
            f"{line.jobs:,}",
            f"{line.outcomes['completed']:,}",
            f"{sum(line.outcomes[one] for one in ('failed', 'timeout', 'out_of_memory')):,}",
            f"{line.outcomes['cancelled']:,}",
            *map(report_words.hours, (line.core_hours, line.gpu_hours, line.idle_core_hours)),
            report_words.share(line.measured_percent),
            *map(span, (line.wait_median_seconds, line.wait_p90_seconds)),
            *[report_words.hours(line.idle_gpu_hours)] * bool(total.measured_gpu_hours),
        )
        for line in (*lines, total)
    ]
    ended = [f"{n:,} {report_words.OUTCOME_WORDS[one]}" for one, n in total.outcomes.items() if n]
    parts = [
        screen.prose(
            "\n".join(
                [
                    report_words.period(period.since, period.until),
                    *report_words.summary(total, cluster),
                ]
            )
        ),
        screen.table([heading, *rows], range(1, len(heading)), spare=[4, 2, 10, 9, 3])
        if lines
        else "",
        screen.prose(
            "\n".join(
                [f"Runs that ended: {', '.join(ended)}."] * bool(ended)
                + report_words.caveats(total, cluster, period.until - period.since)
            )
        ),
    ]
    return "\n\n".join(filter(None, parts))


def _as_json(period: Period, by: str) -> str:
    lines, total = period.by(by)
    cluster = period.cluster(period.since, period.until)
    return json.dumps(
        {
            "since": period.since,
            "until": period.until,
            "by": by,
            "rows": [line._asdict() for line in lines],
            "total": total._asdict(),
            "cluster": cluster._asdict(),
            "notes": report_words.caveats(total, cluster, period.until - period.since),
        }
    )


def as_csv(lines: Sequence[Line], total: Line) -> str:
    """Without the total, which would spoil a spreadsheet's own sums."""
    columns = [*(name for name in Line._fields if name != "outcomes"), *total.outcomes]
    return csv_table(columns, ({**line._asdict(), **line.outcomes} for line in lines))
