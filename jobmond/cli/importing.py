"""`jobmond import`: a site's accounting files, into the history."""

from __future__ import annotations

import argparse
import gc
import sys
import time

from jobmond.cli import Parser, common, options
from jobmond.errors import UsageError
from jobmond.history.import_files import Imported, Importer
from jobmond.toolkit.terminal import warn
from jobmond.views import imports

PROGRESS_SECONDS = 5  # between lines of progress, unless they go to a terminal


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
    arguments.input = None  # its files are imported, and do not take the history's place
    site, notices = common.begin(arguments)
    next_progress = time.monotonic() + 1

    def on_batch(result: Imported) -> None:
        nonlocal next_progress
        if time.monotonic() >= next_progress:
            next_progress = time.monotonic() + (1 if sys.stderr.isatty() else PROGRESS_SECONDS)
            warn(imports.progress(result))

    def on_file(result: Imported) -> None:
        if arguments.format == "text":
            print(imports.as_line(result), flush=True)

    gc.set_threshold(100_000)  # runs hold no cycles, and searching them takes a tenth of the time
    results = Importer(site, notices, on_batch, on_file, warn).run(paths)
    if arguments.format == "json":
        print(imports.as_json(results, site.history_path, notices))
    return common.conclude(notices)
