"""Reports for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import printable
from jobmond.topology import rows
from jobmond.topology.finding import finding
from jobmond.topology.report import Run
from jobmond.topology.scaling import Study

# The columns that a narrow terminal leaves out, in this order.
SPARE = ("END", "START", "SAME-CPU", "PROCS", "THREADS", "ELAPSED", "TOTAL-CPU")


def topology(runs: list[Run], screen: Screen) -> str:
    return "\n\n".join(_run(run, screen) for run in runs)


def scaling(study: Study, screen: Screen) -> str:
    lines = [[title.upper() for title in rows.SCALING_TITLES]]
    lines += map(rows.scaling_cells, study.points)
    return f"{screen.table(lines, right=range(5))}\n\n{screen.prose(study.conclusion)}"


def _run(run: Run, screen: Screen) -> str:
    columns, nodes = rows.tree(run)
    lines = [["ID", *(column.short for column in columns)]]
    for node in nodes:
        lines += ([label, *map(row.cell, columns)] for label, row in _branches(node, "", ""))
    heading = printable(": ".join(filter(None, (rows.heading(run), rows.summary(run)))))
    spare = [lines[0].index(title) for title in SPARE if title in lines[0]]
    tree = screen.table(lines, range(1, 11), spare)
    return f"{screen.prose(heading)}\n{tree}\n\n{screen.prose(finding(run))}"


def _branches(row: rows.Row, twig: str, indent: str) -> Iterator[tuple[str, rows.Row]]:
    yield twig + row.label, row
    for child in row.children:
        mark, below = ("`- ", "   ") if child is row.children[-1] else ("|- ", "|  ")
        yield from _branches(child, indent + mark, indent + below)
