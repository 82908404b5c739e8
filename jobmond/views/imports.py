"""What an import has done."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence

from jobmond.history.import_files import Imported
from jobmond.notices import Notices
from jobmond.toolkit.terminal import moment, printable


def as_json(results: Sequence[Imported], history: str, notices: Notices) -> str:
    files = [
        {"file": source.name, "backend": backend, "skipped": source.bad_lines}
        | dataclasses.asdict(tally)
        for source, backend, tally in results
    ]
    problems = [*notices.warnings, *notices.failures]
    return json.dumps({"history": history, "files": files, "problems": problems})


def progress(result: Imported) -> str:
    share = result.source.share_read()
    done = "" if share is None else f"{share:.0%}, "
    return f"{result.source.name}: {done}{result.tally.runs:,} runs so far"


def as_line(result: Imported) -> str:
    tally = result.tally
    text = f"{result.source.name}: {tally.runs:,} {'run' if tally.runs == 1 else 'runs'}"
    if tally.never_started:
        text += f" and {tally.never_started:,} that never started"
    text += f", {tally.new:,} of them new"
    if tally.first_end and tally.last_end:
        first, last = moment(tally.first_end, "%F"), moment(tally.last_end, "%F")
        text += f"; they ended from {first} to {last}"
    if tally.unfinished:
        text += f"; {tally.unfinished:,} unfinished are left out"
    return printable(text)
