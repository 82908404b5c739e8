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

_ROW = re.compile(r"\W{0,80}(node|process|thread)\s+([^\s+]+) ?\+?(.*)", re.IGNORECASE)
_TITLE = re.compile(r"\W{0,80}((?:scalability\s+-|run_\d).*)", re.IGNORECASE)
_SIZE = re.compile(r"\W{0,80}number\s+processes:\s*([0-9]{1,9})\b", re.IGNORECASE)
_HEADER = re.compile(r"\W{0,80}id\s+observed", re.IGNORECASE)
# A comma before three digits might separate thousands, so it is refused.
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+|,[0-9]{1,2})?")


def parse(text: str, complain: Callable[[str], None]) -> list[Run]:
    runs = [Run(source="maqao")]
    node: Node | None = None
    process: Process | None = None
    for number, line in enumerate(text.splitlines(), 1):
        title, size, header = _TITLE.match(line), _SIZE.match(line), _HEADER.match(line)
        if (title or size or header) and (runs[-1].nodes or (title and runs[-1].title)):
            runs.append(Run(source="maqao"))
            node = process = None
        if title:
            runs[-1].title = title[1].strip()
        elif size:
            runs[-1].declared_processes = int(size[1])
        elif header and not COLUMNS.startswith(" ".join(re.findall("[a-z]+", line.lower()))):
            raise ValueError(f"line {number} names other columns than MAQAO's Topology page has")
        elif (row := _ROW.match(line)) and re.search("[0-9]", line):
            level = row[1].lower()
            try:
                # What stands under a bad row must not pass to the row before it.
                if level == "node":
                    node, process = Node(row[2]), None
                    runs[-1].nodes.append(node)
                    _fill_node(node, _cells(level, row[3]))
                elif level == "process":
                    process = None
                    if node:
                        process = _process(row[2], _cells(level, row[3]))
                        node.processes.append(process)
                elif process:
                    cells = _cells(level, row[3])[TIME_COLUMN:]
                    process.threads.append(_thread(row[2], cells))
            except ValueError as error:
                complain(f"skipped line {number}: {error}")
    runs = [run for run in runs if run.nodes or run.declared_processes]
    for run in runs:
        _check_counts(run, complain)
    return runs if any(run.nodes for run in runs) else []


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


def _fill_node(node: Node, cells: list[float | None]) -> None:
    node.observed_processes, node.observed_threads = _count(cells[0]), _count(cells[1])
    node.time_seconds = cells[TIME_COLUMN]


def _process(pid: str, cells: list[float | None]) -> Process:
    return Process(
        _identifier(pid), observed_threads=_count(cells[1]), time_seconds=cells[TIME_COLUMN]
    )


def _thread(tid: str, cells: list[float | None]) -> Thread:
    time, elapsed, active, start, end, same_cpu = cells
    return Thread(_identifier(tid), None, time, elapsed, active, start, end, same_cpu)


def _check_counts(run: Run, complain: Callable[[str], None]) -> None:
    stated = run.declared_processes or sum(node.observed_processes or 0 for node in run.nodes)
    if len(run.processes) < stated:
        complain(
            f"a run of {stated} processes lists only {len(run.processes)}; "
            "it is cut short, or was copied with rows folded"
        )
