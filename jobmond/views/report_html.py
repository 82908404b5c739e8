"""What the report's pages share. Each is one HTML file that needs no other, and runs no script."""

from __future__ import annotations

import html
import re
import time
from collections.abc import Iterable, Mapping
from importlib import resources

from jobmond.toolkit.terminal import UNKNOWN, printable, shorten


def page(title: str, is_demo: bool, kind: str, parts: Iterable[str], notes: Iterable[str]) -> str:
    """`parts` are markup, and `notes` are text for the foot. `kind` is the body's class."""
    style = resources.files(__package__).joinpath("report_page.css").read_text("utf-8")
    made = f"Made by jobmond on {time.strftime('%Y-%m-%d %H:%M %Z')}."
    lines = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f'<title>{title}</title><style>\n{style}</style></head><body class="{kind}">',
        f"<h1>{title}{' <small>made-up data</small>' if is_demo else ''}</h1>",
        *parts,
        "<footer>",
        *(f"<p>{text(note)}</p>" for note in (*notes, made)),
        "</footer></body></html>",
    ]
    # Plain ASCII, so that no locale or mail program can garble it.
    return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()


def text(words: str) -> str:
    return html.escape(printable(words), quote=False)


def name(key: str | None) -> str:
    return text(shorten(key or "(none)", 40))


def lead(sentences: Iterable[str]) -> str:
    """No line ends between a number and its unit."""
    together = re.sub(r"(?<=\d) ", "&nbsp;", text(" ".join(sentences)))
    return f'<p class="lead">{together}</p>'


def caveat(words: str) -> str:
    return f'<p class="caveat">{text(words)}</p>'


def section(heading: str, body: str) -> str:
    return f"<section><h2>{heading}</h2>{body}</section>"


def tiles(figures: Iterable[tuple[str, str]]) -> str:
    cells = (
        f"<div><b>{'unknown' if value == UNKNOWN else value}</b>{label}</div>"
        for value, label in figures
    )
    return f'<div class="tiles">{"".join(cells)}</div>'


def row(names: Iterable[str], cells: Iterable[str] = ()) -> str:
    heads = "".join([f"<th>{markup}</th>" for markup in names])
    return f"<tr>{heads}{''.join([f'<td>{markup}</td>' for markup in cells])}</tr>"


def bar(parts: Mapping[str, float], whole: float) -> str:
    pieces = (
        f'<i class="{part}" style="width:{100 * size / whole:.2f}%"></i>'
        for part, size in parts.items()
        if size > 0
    )
    return f'<div class="bar">{"".join(pieces)}</div>'


def legend(keys: Mapping[str, str]) -> str:
    items = (f'<span><i class="{part}"></i>{label}</span>' for part, label in keys.items())
    return f'<p class="legend">{"".join(items)}</p>'
