"""The options that `topology` and `scaling` share: a report's format, and where it goes."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from jobmond.errors import UsageError, explain

FORMAT_BY_ENDING = {".json": "json", ".html": "html", ".htm": "html"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("text", "json", "html"),
        type=lambda word: "text" if word == "table" else word,  # as the other commands call it
        help="default: by the ending of --output, or else text",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the report to this file")


class Output:
    """Made before the work, so that a mistyped folder does not cost a long watch."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.path = None if arguments.output in (None, "-") else Path(arguments.output)
        ending = self.path.suffix.lower() if self.path else ""
        self.format: str = arguments.format or FORMAT_BY_ENDING.get(ending, "text")
        if self.path:
            target = self.path if os.path.exists(self.path) else self.path.parent
            if os.path.isdir(self.path) or not os.access(target, os.W_OK):
                raise UsageError(f"cannot write {self.path}; name a file in a writable folder")

    def write(self, report: str) -> None:
        if self.path is None:
            print(report)
            return
        try:
            self.path.write_text(report + "\n", "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {self.path}: {explain(error)}") from None
