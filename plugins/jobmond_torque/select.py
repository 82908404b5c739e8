"""PBS Pro's `select`, such as `2:ncpus=16:mem=8gb+1:ngpus=2`."""

from __future__ import annotations

import re
from typing import NamedTuple

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, separated, token
from jobmond.toolkit.numbers import column_sums, parse_int, product_or_none
from jobmond_torque.request import MOST_ITEMS
from jobmond_torque.values import parse_size

_RESOURCE = r"""([A-Za-z][\w.-]*)=("[^"]*"|'[^']*'|[^\s:+"']+)"""
_CHUNK = rf"(?:([0-9]{{1,18}})(?![\w=])|{_RESOURCE})(?::{_RESOURCE})*"
# Many chunks make one token, since pyparsing's cost is by the token.
_CHUNKS = token(rf"{_CHUNK}(?:\+{_CHUNK}){{0,199}}", "a number or name=value")
_SELECT = Grammar("the select", separated(_CHUNKS, "+"), "':', '+' or the end", MOST_ITEMS)


class Select(NamedTuple):
    """Totals. Chunks are not hosts: several may be placed on one."""

    chunks: int
    cores: int | None
    gpus: int | None
    memory_bytes: int | None  # known only if every chunk says


@cached
def parse_select(text: str) -> Select:
    rows = []
    for chunk in re.finditer(_CHUNK, "+".join(_SELECT.parse(text))):
        count, asked = int(chunk[1] or 1), dict(re.findall(_RESOURCE, chunk[0]))
        cores, gpus = parse_int(asked.get("ncpus", "1")), parse_int(asked.get("ngpus", "0"))
        memory = parse_size(asked.get("mem"), pbs_pro=True)
        rows.append([product_or_none(count, amount) for amount in (1, cores, gpus, memory)])
    chunks, *rest = column_sums(rows)
    return Select(chunks or 0, *rest)
