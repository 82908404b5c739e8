"""Host lists with ranges in brackets.

>>> expand("g1,n[08-10]")
('g1', 'n08', 'n09', 'n10')
>>> fold(["g1", "n08", "n09", "n10", "n12"])
'g1,n[08-10,12]'
"""

from __future__ import annotations

import itertools
import math
import re
import sys
from collections.abc import Sequence

import pyparsing as pp

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, group, separated, token
from jobmond.toolkit.listing import MAX_HOSTS_PER_JOB
from jobmond.toolkit.ranges import RANGE, numbers

__all__ = ["expand", "fold"]

MAX_NAME = 255
_DIGITS = "0123456789"

# A whole bracket is one token: pyparsing's cost is by the token, and a wide job has many ranges.
_PIECE = token(rf"[^\s,\[\]]+|\[{RANGE}(?:,{RANGE})*\]", "a name, or ranges in brackets")
_PATTERN = group(pp.OneOrMore(_PIECE))
_HOSTS = Grammar("the host list", separated(_PATTERN, ","), "',' or ranges in brackets")
_ONE_HOST = re.compile(rf"[^\s,\[\]]{{1,{MAX_NAME}}}")

_Numbers = tuple[tuple[range, int], ...]  # each range, with its width


def expand(text: str) -> tuple[str, ...]:
    """The distinct names, in order."""
    if _ONE_HOST.fullmatch(text):  # most jobs
        return (sys.intern(text),)
    names: list[str] = []
    for parts in _patterns(text):
        choices = []
        for part in parts:
            if isinstance(part, str):
                choices.append([part])
            else:
                choices.append([f"{number:0{width}}" for span, width in part for number in span])
        names += map("".join, itertools.product(*choices))
    return tuple(dict.fromkeys(map(sys.intern, names)))


def readable(text: str | None) -> tuple[str, ...]:
    """As `expand`, but a list that is missing or cannot be read names no host."""
    try:
        return expand(text) if text else ()
    except ValueError:
        return ()


def fold(hosts: Sequence[str]) -> str:
    """A list that `expand` turns into the same names, in the same order."""
    if len(hosts) == 1:
        return hosts[0]
    pieces = []
    for prefix, group_of_hosts in itertools.groupby(hosts, lambda host: host.rstrip(_DIGITS)):
        endings = [host[len(prefix) :] for host in group_of_hosts]
        if len(endings) > 1 and all(0 < len(ending) <= 18 for ending in endings):
            pieces.append(f"{prefix}[{_as_ranges(endings)}]")
        else:
            pieces += [prefix + ending for ending in endings]
    return ",".join(pieces)


def natural_order(name: str) -> list[str]:
    """A key for sorting, by which n9 comes before n10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _as_ranges(endings: Sequence[str]) -> str:
    spans: list[list[str]] = []  # each has its first number and its last
    for ending in endings:
        if spans and ending == str(int(spans[-1][1]) + 1).zfill(len(spans[-1][0])):
            spans[-1][1] = ending
        else:
            spans.append([ending, ending])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)


@cached
def _patterns(text: str) -> list[list[str | _Numbers]]:
    """Each name's parts. The limits are checked by arithmetic, before anything is expanded."""
    patterns: list[list[str | _Numbers]] = []
    hosts = 0
    for parts in _HOSTS.parse(text):
        pattern = [
            tuple(map(_padded, part[1:-1].split(","))) if part[0] == "[" else part for part in parts
        ]
        patterns.append(pattern)
        brackets = [part for part in pattern if not isinstance(part, str)]
        if sum(len(part) if isinstance(part, str) else part[0][1] for part in pattern) > MAX_NAME:
            raise ValueError(f"the host list has a name of over {MAX_NAME} characters")
        hosts += math.prod(sum(len(span) for span, _ in bracket) for bracket in brackets)
        if hosts > MAX_HOSTS_PER_JOB:
            raise ValueError(f"the host list names over {MAX_HOSTS_PER_JOB:,} hosts")
    return patterns


def _padded(text: str) -> tuple[range, int]:
    return numbers(text), len(text.partition("-")[0])
