"""Reports as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import html
from importlib import resources

from jobmond.toolkit.terminal import printable
from jobmond.topology import plot, rows
from jobmond.topology.finding import finding
from jobmond.topology.report import Run
from jobmond.topology.scaling import Study

MAX_OPEN_ROWS = 40  # beyond this, a branch starts folded


def page(runs: list[Run], study: Study | None = None) -> str:
    title = "Scaling" if study else "Topology"
    style = resources.files("jobmond.topology").joinpath("page.css").read_text("utf-8")
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title} - jobmond</title><style>\n{style}</style></head><body><h1>{title}</h1>",
        _scaling(study) if study else "",
        *(_run(run, is_open=index == 0) for index, run in enumerate(runs)),
        "<footer><b>Time</b> is a thread's time on a CPU; a process or node shows its slowest"
        " thread's. <b>Active time</b> is CPU time as a share of elapsed time."
        " Click a row to fold or unfold it.</footer></body></html>",
    ]
    # Plain ASCII, so that no locale or editor can garble it.
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def _text(text: str) -> str:
    return html.escape(printable(text))


def _scaling(study: Study) -> str:
    head = "".join(f"<th>{title}</th>" for title in rows.SCALING_TITLES)
    body = "\n".join(
        "<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in rows.scaling_cells(point)) + "</tr>"
        for point in study.points
    )
    warnings = "".join(f'<p class="warning">Warning: {_text(text)}.</p>' for text in study.warnings)
    return (
        f'<p class="conclusion">{_text(study.conclusion)}</p>{warnings}<section class="study">'
        f"{plot.speedup(study)}<div><table><tr>{head}</tr>\n{body}</table></div></section>"
        "<h2>Topology of each run</h2>"
    )


def _run(run: Run, is_open: bool) -> str:
    columns, nodes = rows.tree(run)
    head = "".join(f"<span>{column.title}</span>" for column in columns)
    size = sum(len(process.threads) + 1 for process in run.processes)
    levels_open = 2
    if size > MAX_OPEN_ROWS:
        levels_open = 1 if len(nodes) <= 4 else 0
    opened = " open" if is_open else ""
    return (
        f'<details class="run"{opened}><summary><b>{_text(rows.heading(run))}</b>'
        f" <small>{_text(rows.summary(run))}</small></summary>"
        f'<div class="tree" style="--columns:{len(columns)}">'
        f'<div class="row head"><span>ID</span>{head}</div>\n'
        + "\n".join(_branch(node, columns, 0, levels_open) for node in nodes)
        + f'</div><p class="conclusion">{_text(finding(run))}</p></details>'
    )


def _branch(row: rows.Row, columns: list[rows.Column], level: int, levels_open: int) -> str:
    cells = f"<span>{_text(row.label)}</span>" + "".join(_cell(row, column) for column in columns)
    if not row.children:
        return f'<div class="row level{level}">{cells}</div>'
    children = "\n".join(_branch(child, columns, level + 1, levels_open) for child in row.children)
    tag = "<details open>" if level < levels_open else "<details>"
    return f'{tag}<summary class="row level{level}">{cells}</summary>\n{children}</details>'


def _cell(row: rows.Row, column: rows.Column) -> str:
    value = row.values.get(column.field)
    bar = ""
    if column.field == "active_percent" and isinstance(value, (int, float)):
        bar = f' class="bar" style="--share:{min(value, 100):.0f}%"'
    return f"<span{bar}>{_text(row.cell(column))}</span>"
