"""Who holds the cluster and why jobs wait, on one screen."""

from __future__ import annotations

import json
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from jobmond.analysis.openings import Opening
from jobmond.analysis.overview import Overview
from jobmond.analysis.poll import Poll
from jobmond.model import Reservation
from jobmond.toolkit import measures
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import UNKNOWN, counted, duration, moment, size, span
from jobmond.views import headline, json_objects
from jobmond.views.headline import figure, only_until

MOST_QUEUES, MOST_ROWS = 8, 5  # without --all

Column = tuple[str, str]  # its heading, and the rows' field
HELD = (("CORES", "cores_total"), ("USED", "cores_used"))
ROOM = (("FREE", "cores_free"), ("WANTED", "cores_waiting"))
MEMORY = ("MEM-FREE", "memory_free_bytes")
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
HEALTH = {
    measures.CYCLE_SECONDS: "last cycle {:.2f} s",
    measures.BACKFILL_SECONDS: "backfill {:.2f} s",
    measures.BACKFILL_DEPTH: "depth {:,.0f}",
    measures.THREADS: "threads {:.0f}",
    measures.ACCOUNTING_QUEUE: "accounting queue {:,.0f}",
}
# What a narrow terminal leaves out, in this order.
SPARE = (
    "jobs_running",
    "gpus_total",
    "cores_withheld",
    "cores_used_by_others",
    "gpus_used",
    "gpus_waiting",
)


def as_text(polls: Sequence[Poll], screen: Screen, wants_all: bool) -> str:
    pieces = [part for poll in polls if not poll.error for part in parts(poll, screen, wants_all)]
    return headline.with_age("\n\n".join(filter(None, pieces)), polls, screen)


def as_json(polls: Sequence[Poll]) -> str:
    good = [poll for poll in polls if not poll.error]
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
    alerts = [
        json_objects.alert_object(poll.backend, alert) for poll in good for alert in poll.alerts
    ]
    about = json_objects.about(polls)
    return json.dumps({**lists, "clusters": clusters, "alerts": alerts, **about})


def parts(poll: Poll, screen: Screen, wants_all: bool) -> Iterator[str]:
    overview, most = poll.overview, None if wants_all else MOST_ROWS

    yield screen.prose(f"{poll.backend}: {headline.sentences(poll)}")
    alerts = [(alert.level.upper(), alert.text) for alert in poll.alerts]
    if most and len(alerts) > most + 2:
        alerts[most:] = [("", f"and {len(alerts) - most} more; see jobmond alerts")]
    yield screen.table(alerts, wraps=[1])
    queues = [
        SimpleNamespace(**queue._asdict(), **overview.room_of(queue.name)._asdict())
        for queue in overview.queues
    ]
    cores = [*HELD, *_if_any(queues, OTHERS), *_if_any(queues, WITHHELD), *ROOM, MEMORY]
    columns = [*cores, *_if_any(queues, *QUEUE_GPUS), *JOBS]
    yield _table("QUEUE", queues, columns, screen, most and MOST_QUEUES)
    yield _openings(overview.openings, screen, most)
    if any(row.name for row in overview.gpus):
        gpus = [row._replace(name=row.name or "(any)") for row in overview.gpus]
        yield _table("GPU TYPE", gpus, GPU_TYPES, screen, most)
    holders = ("USER", overview.users, ()), ("ACCOUNT", overview.accounts, SHARES)
    for title, rows, shares in holders:
        columns = [("CORES", "cores_used"), *_if_any(rows, ("GPUS", "gpus_used")), *JOBS]
        yield _table(title, rows, [*columns, *shares, FAIR_SHARE], screen, most)
    notes = [(f"{name}:", "; ".join(items)) for name, items in _notes(poll, most).items() if items]
    yield screen.table(notes, wraps=[1])


def _openings(openings: Sequence[Opening], screen: Screen, most: int | None) -> str:
    """If they are too many, each queue's first ones are kept."""
    ranks = Counter[str]()
    ranked = []
    for place, opening in enumerate(openings):
        ranks[opening.queue] += 1
        ranked.append((ranks[opening.queue], place))
    shown = [openings[place] for place in sorted(place for _, place in sorted(ranked)[:most])]
    lines = [
        (queue, f"{nodes:,}", cores, f"{memory / 2**30:.0f} GiB", gpus, duration(seconds))
        for queue, nodes, cores, memory, gpus, seconds in shown
    ]
    heading = "COULD START NOW", "NODES", "CORES/NODE", "MEMORY/NODE", "GPUS/NODE", "FOR"
    text = screen.table([heading, *lines], range(1, 6), whole=()) if lines else ""
    return _with_rest(text, len(openings) - len(lines))


def _with_rest(table: str, left_out: int) -> str:
    return f"{table}\nand {left_out} more" if left_out else table


def _if_any(rows: Sequence[Any], *columns: Column) -> Sequence[Column]:
    return columns if any(getattr(row, field) for row in rows for _, field in columns) else ()


def _table(
    title: str, rows: Sequence[Any], columns: Sequence[Column], screen: Screen, most: int | None
) -> str:
    """Without the columns that the scheduler knows nothing of."""
    if not rows:
        return ""
    known = [
        (heading, field)
        for heading, field in columns
        if any(getattr(row, field) is not None for row in rows)
    ]
    headings, fields = zip((title, "name"), *known)
    lines = [[row.name, *(_cell(row, field) for field in fields[1:])] for row in rows[:most]]
    spare = [fields.index(field) for field in SPARE if field in fields]
    text = screen.table([headings, *lines], range(1, len(fields)), spare, whole=())
    return _with_rest(text, len(rows) - len(lines))


def _cell(row: Any, field: str) -> str:
    value = getattr(row, field)
    if field.endswith("bytes"):
        return size(value)
    form = ".2f" if field == "fair_share" else ".1f" if field.endswith("percent") else ",.0f"
    return UNKNOWN if value is None else format(value, form)


def _notes(poll: Poll, most: int | None) -> dict[str, list[str]]:
    """The items of each line below the tables."""

    def first_few(items: list[str]) -> list[str]:
        rest = len(items) - len(items[:most])
        return [*items[:most], f"and {rest} more"] if rest else items

    overview, figures = poll.overview, poll.figures
    licences = [
        f"{licence.name}: {_cell(licence, 'used')} of {_cell(licence, 'total')} in use"
        for licence in overview.licences
    ]
    rates = {event: figures.get(measure) for event, measure in measures.PER_MINUTE.items()}
    return {
        "Waiting": list(_waits(poll)),
        "Booked": first_few(_bookings(poll)),
        "Licences": first_few(licences),
        "Reserved": first_few([_reservation(held, poll.as_of) for held in overview.reservations]),
        "A minute": [f"{rate:.0f} {event}" for event, rate in rates.items() if rate is not None],
        "Scheduler": [text.format(figures[key]) for key, text in HEALTH.items() if key in figures],
        "Most requests": [f"{user.name} {_cell(user, 'calls')}" for user in overview.callers],
    }


def _bookings(poll: Poll) -> list[str]:
    """Queues that share their nodes are named together."""
    alike: dict[tuple[int, int | None], list[str]] = {}
    for queue, _, cores, until in poll.overview.rooms:
        if cores:
            alike.setdefault((cores, until), []).append(queue)
    return [
        f"{counted(cores, 'free core')} in {'/'.join(queues)}, {only_until(until, poll.as_of)}"
        for (cores, until), queues in alike.items()
    ]


def _waits(poll: Poll) -> Iterator[str]:
    reasons, never = headline.reasons(poll), figure(poll, measures.JOBS_UNSTARTABLE)
    yield from (f"{jobs:,} {words}" for jobs, words in reasons)
    if never:
        yield f"of all these, {never:,} can never start"
    if held := figure(poll, measures.JOBS_BY_STATE["held"]):
        yield f"{held:,} more on hold" if reasons or never else f"{held:,} on hold"
    if longest := figure(poll, measures.WAIT_LONGEST):
        yield f"the longest wait is {span(longest)}"


def _reservation(reservation: Reservation, now: float) -> str:
    name, start, end, nodes, *_ = reservation
    words = (
        name and f"{name}:",
        nodes and counted(nodes, "node"),
        start and ("now" if start <= now else f"from {moment(start)}"),
        end and f"until {moment(end)}",
    )
    return " ".join(str(word) for word in words if word)
