"""The options of the commands that write a report: its format, and where it goes."""

from __future__ import annotations

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from jobmond.cli import overwriting
from jobmond.errors import UsageError, explain
from jobmond.toolkit.screen import Screen

FORMATS = ("text", "json", "html")
FORMAT_BY_ENDING = {".json": "json", ".csv": "csv", ".html": "html", ".htm": "html"}
# A program that opens one of these would call the report damaged.
FOREIGN_ENDINGS = (
    ".pdf", ".ps", ".rtf", ".doc", ".docx", ".odt", ".xls", ".xlsx", ".ods", ".ppt", ".pptx",
    ".png", ".jpg", ".jpeg", ".gif", ".svg", ".xml", ".gz", ".zip",
)  # fmt: skip


def add_options(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS) -> None:
    parser.add_argument(
        "--format",
        choices=formats,
        type=lambda word: "text" if word == "table" else word,  # as the other commands call it
        help="default: by the ending of --output, or else text",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the report to this file")


class Output:
    """Made before the work, so that a mistyped folder does not cost a long watch."""

    def __init__(self, arguments: argparse.Namespace, formats: Sequence[str] = FORMATS) -> None:
        self.path = None if arguments.output in (None, "-") else Path(arguments.output)
        ending = self.path.suffix.lower() if self.path else ""
        by_ending = FORMAT_BY_ENDING.get(ending, "text")
        self.format: str = arguments.format or by_ending
        if ending in FOREIGN_ENDINGS or self.format not in formats:
            endings = ", ".join(".txt" if name == "text" else f".{name}" for name in formats)
            to_print = "; a browser prints the .html as a PDF" if ending == ".pdf" else ""
            raise UsageError(f"this makes no {ending} file; choose from {endings}{to_print}")
        self._is_chosen = bool(arguments.format or ending)
        self.screen = Screen() if self.path else Screen.of_stdout()
        if self.path:
            target = self.path if os.path.exists(self.path) else self.path.parent
            if os.path.isdir(self.path) or not os.access(target, os.W_OK):
                raise UsageError(f"cannot write {self.path}; name a file in a writable folder")

    def demand(self, needed: str, flag: str) -> None:
        """For a flag that works with only one format."""
        if self._is_chosen and self.format != needed:
            raise UsageError(f"{flag} makes only {needed}; give it -o FILE.{needed}")
        self.format = needed

    def spare(self, precious: Mapping[str, str]) -> None:
        """Refuses to go on if the report would replace one of these files, or any history."""
        if self.path:
            overwriting.refuse("-o", str(self.path), precious)

    def write(self, report: str) -> None:
        if self.path is None:
            print(report)
            return
        try:
            self.path.write_text(report + "\n", "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {self.path}: {explain(error)}") from None
