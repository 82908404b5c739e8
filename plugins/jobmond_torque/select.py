"""PBS Pro's `select`, such as `2:ncpus=16:mem=8gb+1:ngpus=2`."""

from __future__ import annotations

from typing import NamedTuple

import pyparsing as pp

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, group, mark, named, separated, token
from jobmond.toolkit.numbers import column_sums, parse_int, product_or_none
from jobmond_torque.request import MOST_ITEMS
from jobmond_torque.values import parse_size

_COUNT = token(r"[0-9]{1,18}(?![\w=])", "a number")
_VALUE = token(r""""[^"]*"|'[^']*'|[^\s:+"']+""", "a value")
_RESOURCE = named(group(token(r"[A-Za-z][\w.-]*", "a name") + mark("=") - _VALUE), "name=value")
_CHUNK = named(_COUNT | _RESOURCE, "a number or name=value") + pp.ZeroOrMore(mark(":") - _RESOURCE)
_SELECT = Grammar("the select", separated(group(_CHUNK), "+"), "':', '+' or the end", MOST_ITEMS)


class Select(NamedTuple):
    """Totals. Chunks are not hosts: several may be placed on one."""

    chunks: int
    cores: int | None
    gpus: int | None
    memory_bytes: int | None  # known only if every chunk says


@cached
def parse_select(text: str) -> Select:
    rows = []
    for items in _SELECT.parse(text):
        count = int(items.pop(0)) if isinstance(items[0], str) else 1
        asked = dict(items)
        each = 1, parse_int(asked.get("ncpus", "1")), parse_int(asked.get("ngpus", "0"))
        rows.append(
            [
                product_or_none(count, one)
                for one in (*each, parse_size(asked.get("mem"), pbs_pro=True))
            ]
        )
    chunks, *rest = column_sums(rows)
    return Select(chunks or 0, *rest)
