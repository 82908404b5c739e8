"""Reads the text of MAQAO ONE View's Topology page, as copied from a browser."""

from __future__ import annotations

import re
from typing import Callable

from jobmond.errors import excerpt
from jobmond.topology.report import Node, Process, Run, Thread

COLUMNS = (
    "id observed processes observed threads time s elapsed time s active time "
    "start after process s end before process s maximum time on the same cpu s"
)
# A row leaves out the first columns that its level has no use for.
FIRST_COLUMN = {"node": 0, "process": 1, "thread": 2}
TIME_COLUMN = 2
COLUMN_COUNT = 8

_ROW = re.compile(r"\W{0,80}((?a:node|process|thread))\s+([^\s+]+) ?\+?(.*)", re.IGNORECASE)
_TITLE = re.compile(r"\W{0,80}((?:scalability\s+-|run_\d).*)", re.IGNORECASE)
_SIZE = re.compile(r"\W{0,80}number\s+processes:\s*([0-9]{1,9})\b", re.IGNORECASE)
_HEADER = re.compile(r"\W{0,80}id\s+observed", re.IGNORECASE)
# A comma before three digits might separate thousands, so it is refused.
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+|,[0-9]{1,2})?")


def parse(text: str, complain: Callable[[str], None]) -> list[Run]:
    runs = [Run(source="maqao")]
    process: Process | None = None  # to which the next thread belongs
    for number, line in enumerate(text.splitlines(), 1):
        title, size, header = _TITLE.match(line), _SIZE.match(line), _HEADER.match(line)
        follows_rows = (title or size or header) and runs[-1].nodes
        if follows_rows or (title and runs[-1].title):
            runs.append(Run(source="maqao"))
            process = None
        if title:
            runs[-1].title = title[1].strip()
        elif size:
            runs[-1].declared_processes = int(size[1])
        elif header and not COLUMNS.startswith(" ".join(re.findall("[a-z]+", line.lower()))):
            raise ValueError(f"line {number} names other columns than MAQAO's Topology page has")
        elif (row := _ROW.match(line)) and re.search("[0-9]", line):
            if row[1].lower() in ("node", "process"):
                process = None  # if this row is bad, its threads must not go to the one before
            try:
                process = _add_row(runs[-1], process, row)
            except ValueError as error:
                complain(f"skipped line {number}: {error}")
    runs = [run for run in runs if run.nodes or run.declared_processes]
    for run in runs:
        _check_counts(run, complain)
    return runs if any(run.nodes for run in runs) else []


def _add_row(run: Run, process: Process | None, row: re.Match[str]) -> Process | None:
    """Returns the process to which the next thread belongs. Raises ValueError."""
    level, name, text = row[1].lower(), row[2], row[3]
    if level == "node":
        node = Node(name)
        run.nodes.append(node)  # even if its cells are bad: its processes must not go to another
        processes, threads, node.time_seconds = _cells(level, text)[:3]
        node.observed_processes, node.observed_threads = _count(processes), _count(threads)
    elif level == "process" and run.nodes:
        threads, time = _cells(level, text)[1:3]
        process = Process(_identifier(name), observed_threads=_count(threads), time_seconds=time)
        run.nodes[-1].processes.append(process)
    elif process:
        time, elapsed, active, start, end, same_cpu = _cells(level, text)[TIME_COLUMN:]
        thread = Thread(_identifier(name), None, time, elapsed, active, start, end, same_cpu)
        process.threads.append(thread)
    return process


def _cells(level: str, text: str) -> list[float | None]:
    if text.startswith("\t" * (FIRST_COLUMN[level] + 1)):
        words = text.split("\t")[1:]
    else:  # the tabs have become spaces, and the empty cells are gone
        words = [""] * FIRST_COLUMN[level] + text.split()
    cells = [_number(word.strip()) for word in words[:COLUMN_COUNT]]
    cells += [None] * (COLUMN_COUNT - len(cells))
    if cells[TIME_COLUMN] is None:
        raise ValueError("it has no Time")
    return cells


def _number(word: str) -> float | None:
    if word.lower() in ("", "-", "na", "n/a", "nan"):
        return None
    if not _NUMBER.fullmatch(word):
        raise ValueError(f"{excerpt(word)} is not a number such as 1234.56")
    return float(word.replace(",", "."))


def _count(cell: float | None) -> int | None:
    return None if cell is None else int(cell)


def _identifier(word: str) -> int:
    if not (word.isdecimal() and len(word) < 12):
        raise ValueError(f"{excerpt(word)} is no process or thread id")
    return int(word)


def _check_counts(run: Run, complain: Callable[[str], None]) -> None:
    stated = run.declared_processes or sum(node.observed_processes or 0 for node in run.nodes)
    if len(run.processes) < stated:
        complain(
            f"a run of {stated} processes lists only {len(run.processes)}; "
            "it is cut short, or was copied with rows folded"
        )
