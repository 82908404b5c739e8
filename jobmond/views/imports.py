"""What an import or an undo has done, and the list of imports."""

from __future__ import annotations

import dataclasses
import json
import shlex
from collections.abc import Sequence

from jobmond.history.import_files import Imported
from jobmond.history.journal import Entry
from jobmond.history.undoing import Undone
from jobmond.notices import Notices
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import moment, printable

HEADING = ("N", "WHEN", "STATE", "RUNS", "NEW", "FIRST END", "LAST END", "CLUSTER", "FILES")


def as_json(results: Sequence[Imported], number: int | None, history: str, notices: Notices) -> str:
    files = [
        {"file": source.name, "backend": backend, "skipped": source.bad_lines}
        | dataclasses.asdict(tally)
        | {"is_history": is_history, "is_damaged": is_damaged}
        for source, backend, tally, is_history, is_damaged in results
    ]
    problems = [*notices.warnings, *notices.failures]
    return json.dumps({"history": history, "import": number, "files": files, "problems": problems})


def progress(result: Imported) -> str:
    share = result.source.share_read()
    done = "" if share is None else f"{share:.0%}, "
    return f"{result.source.name}: {done}{result.tally.runs:,} runs so far"


def as_line(result: Imported) -> str:
    tally = result.tally
    text = f"{result.source.name}: {_runs(tally.runs)}"
    if result.is_history:
        text += f" of {result.backend}"
    if tally.never_started:
        text += f" and {tally.never_started:,} that never started"
    text += f", {tally.new:,} of them new"
    if tally.first_end and tally.last_end:
        first, last = moment(tally.first_end, "%F"), moment(tally.last_end, "%F")
        text += f"; they ended from {first} to {last}"
    if tally.unfinished:
        text += f"; {tally.unfinished:,} unfinished are left out"
    return printable(text)


def way_back(number: int, history: str | None) -> str:
    words = shlex.join(["--undo", str(number), *(["--history", history] if history else [])])
    return printable(f"This is import {number}; jobmond import {words} takes it back.")


def list_as_json(entries: Sequence[Entry], history: str) -> str:
    return json.dumps({"history": history, "imports": [entry._asdict() for entry in entries]})


def list_as_text(entries: Sequence[Entry], screen: Screen) -> str:
    if not entries:
        return "No import is listed. Those of earlier releases are not, and cannot be undone."
    return screen.table([HEADING, *map(_cells, entries)], right=(0, 3, 4), spare=[7, 5, 6])


def _cells(entry: Entry) -> tuple[object, ...]:
    first = "standard input" if entry.files[0] == "-" else entry.files[0]
    return (
        entry.number,
        moment(entry.time),
        entry.state,
        f"{entry.runs:,}",
        f"{entry.new:,}",
        moment(entry.first_end, "%F"),
        moment(entry.last_end, "%F"),
        ",".join(entry.clusters) or None,
        first + f" and {entry.file_count - 1:,} more" * (entry.file_count > 1),
    )


def undone_as_json(undone: Undone, history: str) -> str:
    number, removed, kept = undone
    return json.dumps({"history": history, "import": number, "removed": removed, "kept": kept})


def undone_as_line(undone: Undone) -> str:
    text = f"Import {undone.number} is undone: {_runs(undone.removed)} removed"
    if undone.kept:
        text += f", and {undone.kept:,} kept that the history also has from elsewhere"
    return f"{text}."


def _runs(number: int) -> str:
    return f"{number:,} {'run' if number == 1 else 'runs'}"
