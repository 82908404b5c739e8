"""What the commands that look back share: the period, and the history that they read."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from typing import Callable

from jobmond.backend import Backend
from jobmond.cli import one_poll
from jobmond.cli.assembly import Assembly
from jobmond.demo import past as demo_past
from jobmond.errors import ReadError, UsageError, excerpt
from jobmond.ganglia.targets import Route
from jobmond.history import file, importing, store
from jobmond.history.watcher import Watcher
from jobmond.pipeline import Pipeline
from jobmond.polling.policy import Policy
from jobmond.polling.sources import choose
from jobmond.polling.sources.accounting_file import AccountingFile

UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
DAYS_AGO = {"today": 0, "yesterday": 1}
YEARS = range(1970, 2200)


def add_period(parser: argparse.ArgumentParser, what: str) -> None:
    add = parser.add_argument
    add(
        "--since",
        metavar="T",
        type=parse_time,
        help=f"{what} from a date, a time, or 7d or 12h ago",
    )
    add("--until", metavar="T", type=parse_time, help="and before this one")
    add("--month", metavar="YYYY-MM", type=parse_month, help="in place of those two; or 'last'")


def period(arguments: argparse.Namespace) -> tuple[int | None, int | None]:
    since, until = arguments.since, arguments.until
    if arguments.month and (since, until) != (None, None):
        raise UsageError("--month takes the place of --since and --until")
    if since is not None and until is not None and until <= since:
        raise UsageError("--until must be after --since; it is the first moment left out")
    return arguments.month or (since, until)


def parse_time(text: str) -> int:
    word = text.strip().lower()
    if ago := re.fullmatch(r"([0-9]{1,4})([mhdw])", word):
        return max(int(time.time()) - int(ago[1]) * UNITS[ago[2]], 0)
    if word in DAYS_AGO:
        word = str(datetime.date.today() - datetime.timedelta(DAYS_AGO[word]))
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(word.upper().replace("Z", "+00:00"))
        if moment.year in YEARS:
            return max(int(moment.timestamp()), 0)
    raise argparse.ArgumentTypeError(
        f"{excerpt(text)} is not like 2026-11-30, 2026-11-30T08:00, yesterday, 12h or 7d"
    )


def parse_month(text: str) -> tuple[int, int]:
    if text.lower() == "last":
        text = f"{datetime.date.today().replace(day=1) - datetime.timedelta(1):%Y-%m}"
    parts = re.fullmatch(r"([0-9]{4})-(0?[1-9]|1[0-2])", text.strip())
    if not parts or int(parts[1]) not in YEARS:
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not like 2026-11, nor 'last'")
    year, month = int(parts[1]), int(parts[2])
    following = datetime.datetime(year + month // 12, month % 12 + 1, 1)
    return int(datetime.datetime(year, month, 1).timestamp()), int(following.timestamp())


def chosen_backends(assembly: Assembly) -> list[str]:
    """None unless by --backend: a site's past may have had another scheduler."""
    return assembly.backends.named() if assembly.backends.are_chosen_by_flag else []


@contextlib.contextmanager
def history(assembly: Assembly) -> Iterator[sqlite3.Connection]:
    """The site's; or for --demo and --input, one that is made for this command."""
    if assembly.options.live:
        path = assembly.history_path
        with contextlib.suppress(PermissionError, NotADirectoryError):  # opening it will say so
            try:
                os.stat(path)
            except FileNotFoundError:
                advice = "start the service, load the past with jobmond import, or try --demo"
                raise file.HistoryError(f"there is no history in {path}; {advice}") from None
        with file.reading(path) as connection:
            yield connection
        return
    with file.in_memory() as connection:
        if assembly.options.demo:
            batch = [one.backend for one in assembly.sources() if one.backend.batch]
            for backend in batch[:1]:
                demo_past.fill(connection, backend.name, int(time.time()))
        else:
            _load_inputs(assembly, connection)
        yield connection


def load(
    assembly: Assembly,
    connection: sqlite3.Connection,
    source: AccountingFile,
    reader: Backend,
    tally: importing.Tally,
    after_batch: Callable[[], None] = lambda: None,
) -> None:
    runs = Policy(assembly.config, assembly.domain).applied_to(source.runs(reader))
    try:
        importing.load(connection, reader.name, runs, tally, source.bad_record, after_batch)
    finally:
        assembly.warnings += source.warnings()
    if source.bad_lines and not (tally.runs or tally.never_started or tally.unfinished):
        raise ReadError(f"{assembly.warnings.pop()}, so no record could be read")


def _load_inputs(assembly: Assembly, connection: sqlite3.Connection) -> None:
    readers = choose.readers_of_files(assembly.backends)
    listings, unfinished = [], 0
    for path in assembly.options.inputs:
        if os.path.isdir(path):  # a recording
            listings.append(path)
            continue
        with AccountingFile(path) as source:
            if reader := source.reader_among(readers):
                load(assembly, connection, source, reader, tally := importing.Tally())
                unfinished += tally.unfinished
            elif path == "-":
                raise source.refusal()
            else:
                listings.append(path)
    if unfinished:
        assembly.warnings.append(f"jobs that had not ended, and are left out: {unfinished:,}")
    sources, unread = choose.from_files(assembly.backends, listings) if listings else ([], [])
    assembly.unread += unread
    batch = [source for source in sources if source.backend.batch]
    for poll in one_poll.for_each(assembly.for_listing(batch, Route()), Pipeline.poll):
        if poll.failure:
            raise ReadError(poll.failure)
        with file.transaction(connection):
            store.add_runs(
                connection, poll.backend, Watcher().changes(poll.jobs or (), int(poll.as_of))
            )
