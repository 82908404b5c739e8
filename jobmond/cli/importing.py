"""`jobmond import`: accounting files and other histories into the history, and out again."""

from __future__ import annotations

import argparse
import gc
import sys
import time

from jobmond.cli import Parser, common, options
from jobmond.errors import UsageError
from jobmond.history import file, journal, undoing
from jobmond.history.import_files import Imported, Importer
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import warn
from jobmond.views import imports

PROGRESS_SECONDS = 5  # between lines of progress, unless they go to a terminal


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Loads a scheduler's accounting files into the history, or merges another history, even a "
        "damaged one. Each may be gzipped. A run that the history already has is not counted twice."
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="or - for standard input")
    options.add_shared(parser)
    what = "take only this cluster's jobs; several names, with commas, count as one cluster"
    parser.add_argument("--cluster", metavar="NAME", action="append", help=what)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--list", action="store_true", help="list the imports so far")
    instead("--undo", metavar="N", type=int, help="take back the import with this number")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    paths = [*arguments.files, *(arguments.input or ())]
    if arguments.demo:
        raise UsageError("made-up jobs stay out of the history; try jobmond report --demo")
    if arguments.list or arguments.undo is not None:
        if paths or arguments.cluster:
            raise UsageError("--list and --undo take no files, and no --cluster")
        return _list(arguments) if arguments.list else _undo(arguments)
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

    gc.set_threshold(common.GC_THRESHOLD)
    clusters = sorted(options.names(arguments.cluster) - {""})
    importer = Importer(site, notices, on_batch, on_file, warn, clusters)
    results = importer.run(paths)
    if arguments.format == "json":
        print(imports.as_json(results, importer.number, site.history_path, notices))
    elif importer.number and results:
        print(imports.way_back(importer.number, arguments.history))
    return common.conclude(notices)


def _list(arguments: argparse.Namespace) -> int:
    site, notices = common.begin(arguments)
    with file.reading(site.history_path) as history:
        entries = journal.entries(history)
    if arguments.format == "json":
        print(imports.list_as_json(entries, site.history_path))
    else:
        print(imports.list_as_text(entries, Screen.of_stdout()))
    return common.conclude(notices)


def _undo(arguments: argparse.Namespace) -> int:
    site, notices = common.begin(arguments)
    gc.set_threshold(common.GC_THRESHOLD)
    undone = undoing.undo_in(site.history_path, arguments.undo)
    if arguments.format == "json":
        print(imports.undone_as_json(undone, site.history_path))
    else:
        print(imports.undone_as_line(undone))
    return common.conclude(notices)
