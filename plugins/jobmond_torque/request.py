"""Torque's node requests: what follows `-l nodes=`.

>>> request = parse_node_request("2:ppn=4:fast+node07")
>>> request.nodes, request.cores, request.parts[1].host
(3, 9, 'node07')
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pyparsing as pp

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, group, mark, named, token

MOST_ITEMS = 10_000  # as in 5,000 named hosts, each with its ppn
GPU_MODES = ("exclusive_thread", "exclusive", "exclusive_process", "default", "shared", "reseterr")

_ENDS = r"(?![\w.=-])"
_NUMBER = r"0*[1-9][0-9]{0,17}" + _ENDS
# Unlike qsub, this takes a name that begins with a digit, which qmgr lets a node have.
_WORD = r"(?![0-9]+(?![\w.-]))[A-Za-z0-9][A-Za-z0-9_.-]*" + _ENDS
_COUNT, _NAME = token(_NUMBER, "a number from 1"), token(_WORD, "a name")
_KEY = token(r"(?:ppn|gpus|mics)(?==)", "ppn, gpus or mics")
_ITEM = named(group(_KEY + mark("=") - _COUNT) | _NAME, "a property, ppn=, gpus= or mics=")
_START = "a node count or host name"
_FIRST = named(_COUNT | _ITEM, _START)
# Many good parts make one token, since pyparsing's cost is by the token. Only a bad part is parsed
# item by item, to find what is wrong with it.
_GOOD_ITEM = rf"(?:(?:ppn|gpus|mics)={_NUMBER}|{_WORD})"
_GOOD_PART = rf"(?:{_NUMBER}|{_GOOD_ITEM})(?::{_GOOD_ITEM})*(?=[+|#]|\Z)"
_GOOD_PARTS = token(rf"{_GOOD_PART}(?:[+|]{_GOOD_PART}){{0,199}}", _START)
_PART = named(_GOOD_PARTS | group(_FIRST + pp.ZeroOrMore(mark(":") - _ITEM)), _START)
_PLUS = pp.Suppress(token(r"[+|]", "'+'"))  # Cray mode has "|"
_REQUEST = Grammar(
    "the node request",
    group(_PART + pp.ZeroOrMore(_PLUS - _PART)) + pp.ZeroOrMore(mark("#") - _ITEM),
    "':', '+', '#' or the end",
    MOST_ITEMS,
)


class RequestPart(NamedTuple):
    """`count` nodes alike. `ppn`, `gpus` and `mics` are for each of them.

    Torque reads a leading name as a host or, if there is no such host, as a property. Only the
    server knows which, so it is given as `host`; either way it is one node.
    """

    count: int = 1  # type: ignore[assignment]
    host: str | None = None
    ppn: int = 1
    gpus: int = 0
    mics: int = 0
    gpu_mode: str | None = None
    properties: tuple[str, ...] = ()


class NodeRequest(NamedTuple):
    parts: tuple[RequestPart, ...]

    @property
    def nodes(self) -> int:
        return sum(part.count for part in self.parts)

    @property
    def cores(self) -> int:
        return sum(part.count * part.ppn for part in self.parts)

    @property
    def gpus(self) -> int:
        return sum(part.count * part.gpus for part in self.parts)


@cached
def parse_node_request(text: str) -> NodeRequest:
    """Raises ValueError: for bad syntax a GrammarError, with `column` and `expected`."""
    tokens, *for_every_part = _REQUEST.parse(text)
    parts = [
        [item.split("=") if "=" in item else item for item in part.split(":")]
        for good in tokens  # the grammar has refused any other
        for part in good.replace("|", "+").split("+")
    ]
    if len(parts) * len(for_every_part) > 10 * MOST_ITEMS:
        raise ValueError(f"the node request stands for more than {10 * MOST_ITEMS:,} items")
    return NodeRequest(tuple(_part([*items, *for_every_part]) for items in parts))


def _part(items: Sequence[str | list[str]]) -> RequestPart:
    first, count, host = items[0], 1, None
    if isinstance(first, str):
        count, host = (int(first), None) if first.isdecimal() else (1, first)
        items = items[1:]
    amounts: dict[str, int] = {}  # those that are given
    mode, properties = None, []
    for item in items:
        if not isinstance(item, str):
            amounts[item[0]] = int(item[1])
        elif "gpus" in amounts and item.lower() in GPU_MODES:
            mode = item.lower()
        else:
            properties.append(item)
    return RequestPart(count, host, **amounts, gpu_mode=mode, properties=tuple(properties))
