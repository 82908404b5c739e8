"""Rewrites the output in the `console` blocks of the README and the manual, by running the demo.

.venv/bin/python scripts/examples.py            rewrites them
.venv/bin/python scripts/examples.py --check    prints what is stale, and exits 1 if any is

A block holds one command, `$ jobmond ... --demo`, and what that prints on a terminal. It may end in
`| grep WORD`. A comment on the line above, such as `<!-- paragraphs 1 3, lines 6 -->`, keeps only
those paragraphs, and that many lines of each. `...` stands for what is left out. With
`says "WORDS"` in that comment, the output has to have the words that the text below relies on.
"""

from __future__ import annotations

import contextlib
import difflib
import functools
import io
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from jobmond import cli

ROOT = Path(__file__).resolve().parent.parent
NOW = 1_800_003_600.0  # Friday, 15 January 2027, 09:00 UTC
COLUMNS = 100
GAP = "..."
BLOCK = re.compile(
    r"^(?P<head>(<!-- (?P<excerpt>.*) -->\n)?```console\n\$ (?P<command>.*)\n)(.*\n)*?```$", re.M
)


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


@contextlib.contextmanager
def held_still() -> Iterator[None]:
    """The same clock, zone, host and screen on every machine and day."""
    os.environ.update(TZ="UTC", COLUMNS=str(COLUMNS))
    time.tzset()
    with (
        mock.patch("time.time", lambda: NOW),
        mock.patch("socket.gethostname", lambda: "head.example.org"),
    ):
        yield


@functools.cache
def output_of(command: str) -> str:
    command, _, word = command.partition(" | grep ")
    _, *words = shlex.split(command)
    if "--demo" not in words:
        sys.exit(f"an example has to read the demo: {command}")
    screen, errors = io.StringIO() if word else Terminal(), io.StringIO()
    with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(errors):
        cli.main([*words, "--config", os.devnull])
    lines = [line for line in screen.getvalue().splitlines() if word in line]
    if errors.getvalue() or not lines:
        sys.exit(f"{command}\n{errors.getvalue() or 'printed nothing'}")
    return "\n".join(lines)


def excerpt(output: str, wanted: str) -> str:
    paragraphs = output.split("\n\n")
    numbers = re.search(r"paragraphs ([\d ]+)", wanted)
    places = [int(number) - 1 for number in numbers[1].split()] if numbers else None
    if places and max(places) >= len(paragraphs):
        sys.exit(f"there are no {wanted} in:\n{output}")
    point = re.search(r'says "(.*)"', wanted)
    if point and point[1] not in " ".join(output.split()):
        sys.exit(f"choose another example, for this one no longer {point[0]}:\n{output}")
    most_lines = re.search(r"lines (\d+)", wanted)
    kept: list[str] = []
    for place, paragraph in enumerate(paragraphs):
        lines = paragraph.split("\n")
        if places and place not in places:
            if not (kept and kept[-1].endswith(GAP)):
                kept.append(GAP)
        elif most_lines and len(lines) > int(most_lines[1]):
            kept.append("\n".join([*lines[: int(most_lines[1])], GAP]))
        else:
            kept.append(paragraph)
    return "\n\n".join(kept)


def refreshed(block: re.Match[str]) -> str:
    return f"{block['head']}{excerpt(output_of(block['command']), block['excerpt'] or '')}\n```"


def main(only_checks: bool) -> int:
    is_stale = False
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        old = page.read_text()
        new = BLOCK.sub(refreshed, old)
        if new != old and only_checks:
            is_stale = True
            lines = difflib.unified_diff(old.split("\n"), new.split("\n"), str(page), lineterm="")
            print("\n".join(lines))
        elif new != old:
            page.write_text(new)
    return int(is_stale)


if __name__ == "__main__":
    with held_still():
        sys.exit(main(sys.argv[1:] == ["--check"]))
