"""Reports for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from jobmond.toolkit.terminal import printable, table
from jobmond.topology import rows
from jobmond.topology.report import Run
from jobmond.topology.scaling import Study


def topology(runs: list[Run]) -> str:
    return "\n\n".join(map(_run, runs))


def scaling(study: Study) -> str:
    lines = [[title.upper() for title in rows.SCALING_TITLES]]
    lines += map(rows.scaling_cells, study.points)
    return f"{table(lines, right=range(5))}\n\n{study.conclusion}"


def _run(run: Run) -> str:
    columns, nodes = rows.tree(run)
    lines = [["ID", *(column.short for column in columns)]]
    for node in nodes:
        lines += ([label, *map(row.cell, columns)] for label, row in _branches(node, "", ""))
    heading = printable(": ".join(filter(None, (rows.heading(run), rows.summary(run)))))
    return f"{heading}\n{table(lines, right=range(1, 11))}"


def _branches(row: rows.Row, twig: str, indent: str) -> Iterator[tuple[str, rows.Row]]:
    yield twig + row.label, row
    for child in row.children:
        mark, below = ("`- ", "   ") if child is row.children[-1] else ("|- ", "|  ")
        yield from _branches(child, indent + mark, indent + below)
