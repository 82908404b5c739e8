"""`jobmond status`: who holds the cluster and why jobs wait, on one screen."""

from __future__ import annotations

import argparse
import json
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from jobmond.analysis.overview import Overview
from jobmond.analysis.poll import Poll
from jobmond.cli import Parser, cluster_poll, one_poll, options
from jobmond.cli.assembly import Assembly
from jobmond.model import Reservation
from jobmond.toolkit import measures
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import UNKNOWN, counted, moment, span
from jobmond.views import headline, json_objects
from jobmond.views.headline import figure

MOST_QUEUES, MOST_ROWS = 8, 5  # without --all

Column = tuple[str, str]  # its heading, and the rows' field
QUEUE_CORES = (
    ("CORES", "cores_total"),
    ("USED", "cores_used"),
    ("FREE", "cores_free"),
    ("WANTED", "cores_waiting"),
)
QUEUE_GPUS = (
    ("GPUS", "gpus_total"),
    ("GPU-USED", "gpus_used"),
    ("GPU-FREE", "gpus_free"),
    ("GPU-WANT", "gpus_waiting"),
)
JOBS = (("RUN", "jobs_running"), ("WAIT", "jobs_queued"))
GPU_TYPES = (("GPUS", "total"), ("USED", "used"), ("WANTED", "waiting"))
SHARES = (("SHARE %", "share_percent"), ("RECENT USE %", "usage_percent"))
FAIR_SHARE = ("FAIR SHARE", "fair_share")
OTHERS = ("OTHERS", "cores_used_by_others")
WITHHELD = ("WITHHELD", "cores_withheld")
# What a narrow terminal leaves out, in this order.
SPARE = ("jobs_running", "gpus_total", "cores_withheld", "cores_used_by_others", "gpus_used")


def add_arguments(parser: Parser) -> None:
    parser.description = "Shows who holds the cluster, and why jobs wait."
    options.add_shared(parser, ganglia=True)
    parser.add_argument("--all", action="store_true", help="list every queue, user and account")
    parser.add_argument("--format", choices=("table", "text", "json"), default="table")


def run(arguments: argparse.Namespace) -> int:
    assembly = Assembly(options.chosen(arguments))
    polls = cluster_poll.polls(assembly, asks=lambda collector: True)
    good = [poll for poll in polls if not poll.error]
    if good and arguments.format == "json":
        print(_as_json(good, polls))
    elif good:
        screen = Screen.of_stdout()
        pieces = [part for poll in good for part in parts(poll, screen, arguments.all) if part]
        cluster_poll.show(screen, "\n\n".join(pieces), polls)
    return one_poll.conclude(assembly, polls)


def _as_json(good: Sequence[Poll], polls: Sequence[Poll]) -> str:
    lists = {
        name: json_objects.rows(good, operator.attrgetter(f"overview.{name}"))
        for name in Overview._fields
    }
    known = (*measures.CLUSTER, *measures.SCHEDULER, *measures.PER_MINUTE.values())
    clusters = [
        {
            "backend": poll.backend,
            "summary": headline.sentences(poll),
            **{measure.name: poll.figures.get(measure) for measure in known},
        }
        for poll in good
    ]
    alerts = json_objects.rows(good, lambda poll: poll.alerts)
    return json.dumps(
        {**lists, "clusters": clusters, "alerts": alerts, **json_objects.about(polls)}
    )


def parts(poll: Poll, screen: Screen, wants_all: bool) -> Iterator[str]:
    overview, most = poll.overview, None if wants_all else MOST_ROWS

    yield screen.prose(f"{poll.backend}: {headline.sentences(poll)}")
    alerts = [(alert.level.upper(), alert.text) for alert in poll.alerts]
    if most and len(alerts) > most + 2:
        alerts[most:] = [("", f"and {len(alerts) - most} more; see jobmond alerts")]
    yield screen.table(alerts, wraps=[1])
    queues = overview.queues
    columns = [
        *QUEUE_CORES[:2],
        *_if_any(queues, OTHERS),
        *_if_any(queues, WITHHELD),
        *QUEUE_CORES[2:],
        *_if_any(queues, *QUEUE_GPUS),
        *JOBS,
    ]
    yield _table("QUEUE", queues, columns, screen, most and MOST_QUEUES)
    if any(row.name for row in overview.gpus):
        gpus = [row._replace(name=row.name or "(any)") for row in overview.gpus]
        yield _table("GPU TYPE", gpus, GPU_TYPES, screen, most)
    for title, rows, shares in (
        ("USER", overview.users, ()),
        ("ACCOUNT", overview.accounts, SHARES),
    ):
        columns = [("CORES", "cores_used"), *_if_any(rows, ("GPUS", "gpus_used")), *JOBS]
        yield _table(title, rows, [*columns, *shares, FAIR_SHARE], screen, most)
    notes = [(f"{name}:", text) for name, text in _notes(poll, most) if text]
    yield screen.table(notes, wraps=[1])


def _if_any(rows: Sequence[Any], *columns: Column) -> Sequence[Column]:
    return columns if any(getattr(row, field) for row in rows for _, field in columns) else ()


def _table(
    title: str, rows: Sequence[Any], columns: Sequence[Column], screen: Screen, most: int | None
) -> str:
    """Without the columns that the scheduler knows nothing of."""
    if not rows:
        return ""
    known = [one for one in columns if any(getattr(row, one[1]) is not None for row in rows)]
    headings, fields = zip((title, "name"), *known)
    lines = [[row.name, *(_cell(row, field) for field in fields[1:])] for row in rows[:most]]
    spare = [fields.index(field) for field in SPARE if field in fields]
    text = screen.table([headings, *lines], range(1, len(fields)), spare, whole=())
    return text + (f"\nand {len(rows) - len(lines)} more" if len(rows) > len(lines) else "")


def _cell(row: Any, field: str) -> str:
    value = getattr(row, field)
    form = ".2f" if field == "fair_share" else ".1f" if field.endswith("percent") else ",.0f"
    return UNKNOWN if value is None else format(value, form)


def _notes(poll: Poll, most: int | None) -> Iterator[tuple[str, str]]:
    def listed(items: Sequence[str]) -> str:
        rest = len(items) - len(items[:most])
        return "; ".join([*items[:most], *[f"and {rest} more"] * bool(rest)])

    waits = [f"{jobs:,} {words}" for jobs, words in headline.reasons(poll)]
    if never := figure(poll, measures.JOBS_UNSTARTABLE):
        waits.append(f"of all these, {never:,} can never start")
    if held := figure(poll, measures.JOBS_BY_STATE["held"]):
        waits.append(f"{held:,} {'more ' * bool(waits)}on hold")
    if longest := figure(poll, measures.WAIT_LONGEST):
        waits.append(f"the longest wait is {span(longest)}")
    yield "Waiting", "; ".join(waits)
    licences = poll.overview.licences
    yield (
        "Licences",
        listed(
            [
                f"{one.name}: {_cell(one, 'used')} of {_cell(one, 'total')} in use"
                for one in licences
            ]
        ),
    )
    yield "Reserved", listed([_reservation(one, poll.as_of) for one in poll.overview.reservations])
    rates = {event: poll.figures.get(measure) for event, measure in measures.PER_MINUTE.items()}
    yield "A minute", "; ".join(f"{n:.0f} {event}" for event, n in rates.items() if n is not None)
    health = {
        measures.CYCLE_SECONDS: "last cycle {:.2f} s",
        measures.BACKFILL_SECONDS: "backfill {:.2f} s",
        measures.BACKFILL_DEPTH: "depth {:,.0f}",
        measures.THREADS: "threads {:.0f}",
        measures.ACCOUNTING_QUEUE: "accounting queue {:,.0f}",
    }
    yield (
        "Scheduler",
        "; ".join(
            text.format(poll.figures[one]) for one, text in health.items() if one in poll.figures
        ),
    )
    yield (
        "Its callers",
        "; ".join(f"{one.name} {_cell(one, 'calls')}" for one in poll.overview.callers),
    )


def _reservation(one: Reservation, now: float) -> str:
    words = (
        one.name and f"{one.name}:",
        one.nodes and counted(one.nodes, "node"),
        one.start_time and ("now" if one.start_time <= now else f"from {moment(one.start_time)}"),
        one.end_time and f"until {moment(one.end_time)}",
    )
    return " ".join(str(word) for word in words if word)
