"""`jobmond import`: a site's accounting files, into the history."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import gc
import json
import sqlite3
import sys
import time
from collections.abc import Iterator
from typing import Any

from jobmond.cli import Parser, one_poll, options, past
from jobmond.cli.assembly import Assembly
from jobmond.config import settings
from jobmond.errors import ReadError, UsageError
from jobmond.history import file, store
from jobmond.history.importing import Tally
from jobmond.polling.sources import choose
from jobmond.polling.sources.accounting_file import AccountingFile
from jobmond.toolkit.terminal import moment, printable, warn

LOCK_SECONDS = 60
PROGRESS_SECONDS = 5


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Loads a scheduler's accounting files into the history. Each may be gzipped. "
        "A run that the history already has is not counted twice."
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="or - for standard input")
    options.add_shared(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    paths = [*arguments.files, *(arguments.input or ())]
    if arguments.demo:
        raise UsageError("made-up jobs stay out of the history; try jobmond report --demo")
    if not paths:
        raise UsageError("name the accounting files; see 'jobmond import --help'")
    assembly = Assembly(options.chosen(arguments)._replace(inputs=()))
    gc.set_threshold(100_000)  # runs hold no cycles, and searching them takes a tenth of the time
    try:
        results = _import(assembly, paths, arguments.format == "text")
    except file.Damaged as error:
        _refuse_accounting(assembly)
        warn(file.set_aside(assembly.history_path, error))
        results = _import(assembly, paths, arguments.format == "text")
    oldest = time.time() - assembly.config[settings.HISTORY_DAYS] * store.DAY
    if any((one["first_end"] or oldest) < oldest for one in results):
        assembly.warnings.append(
            f"some runs are older than HISTORY_DAYS ({assembly.config[settings.HISTORY_DAYS]}), "
            "so the daemon will remove them; raise it to keep them"
        )
    if arguments.format == "json":
        problems = [*assembly.warnings, *assembly.unread]
        print(
            json.dumps({"history": assembly.history_path, "files": results, "problems": problems})
        )
    return one_poll.conclude(assembly, [])


def _refuse_accounting(assembly: Assembly) -> None:
    """With two arguments swapped, the site's own log would be set aside as a damaged history."""
    with contextlib.suppress(ReadError), AccountingFile(assembly.history_path) as named:
        if named.reader_among(choose.readers_of_files(assembly.backends)):
            raise UsageError(f"{named.name} is an accounting file, and no history")


def _import(assembly: Assembly, paths: list[str], is_talkative: bool) -> list[dict[str, Any]]:
    readers, results = choose.readers_of_files(assembly.backends), []
    with contextlib.ExitStack() as stack:
        history: sqlite3.Connection | None = None  # no file is made for inputs that are refused
        for path in paths:
            with _costing_one_file(assembly), AccountingFile(path) as source:
                reader = source.reader_among(readers)
                if not reader:
                    raise source.refusal()
                history = history or stack.enter_context(
                    file.writing(assembly.history_path, LOCK_SECONDS)
                )
                tally = Tally()
                with _costing_one_file(assembly):
                    past.load(assembly, history, source, reader, tally, _Progress(source, tally))
                named = {"file": source.name, "backend": reader.name, "skipped": source.bad_lines}
                results.append({**named, **dataclasses.asdict(tally)})
                if is_talkative:
                    print(printable(f"{source.name}: {_in_words(tally)}"), flush=True)
        if history:
            most = assembly.config[settings.HISTORY_MAX_MB]
            if removed := store.tidy(history, time.time(), 0, most << 20):
                assembly.warnings.append(store.size_warning(most, removed))
    return results


@contextlib.contextmanager
def _costing_one_file(assembly: Assembly) -> Iterator[None]:
    try:
        yield
    except file.HistoryError:
        raise
    except ReadError as error:
        assembly.unread.append(str(error))


def _in_words(tally: Tally) -> str:
    parts = [f"{tally.runs:,} {'run' if tally.runs == 1 else 'runs'}"]
    if tally.never_started:
        parts.append(f"{tally.never_started:,} that never started")
    text = f"{' and '.join(parts)}, {tally.new:,} of them new"
    if tally.first_end and tally.last_end:
        first, last = moment(tally.first_end, "%F"), moment(tally.last_end, "%F")
        text += f"; they ended from {first} to {last}"
    return text + (f"; {tally.unfinished:,} unfinished are left out" if tally.unfinished else "")


class _Progress:
    def __init__(self, source: AccountingFile, tally: Tally) -> None:
        self._source, self._tally = source, tally
        self._pause = 1 if sys.stderr.isatty() else PROGRESS_SECONDS
        self._next = time.monotonic() + 1

    def __call__(self) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + self._pause
            share = self._source.share_read()
            done = "" if share is None else f"{share:.0%}, "
            warn(f"{self._source.name}: {done}{self._tally.runs:,} runs so far")
