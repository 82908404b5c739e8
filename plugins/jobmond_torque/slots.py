"""Where jobs run: exec_host and exec_gpus, and a node's `jobs`."""

from __future__ import annotations

import re
import sys

import pyparsing as pp

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, separated, token
from jobmond.toolkit.listing import MAX_HOSTS_PER_JOB
from jobmond.toolkit.ranges import RANGE, numbers

Slots = dict[str, tuple[int, "str | None"]]

_RANGES = rf"{RANGE}(?:,{RANGE})*"
_HOST = r"[^\s/+*]{1,255}"
# One token for an entry: a wide job has thousands, and pyparsing's cost is by the token.
_ENTRY = rf"{_HOST}(?:/{_RANGES})?(?:\*[0-9]{{1,9}})?"
_EXEC_HOST = Grammar("exec_host", separated(token(_ENTRY, "host/slots"), "+"), "'+' or the end")
_ONE_ENTRY = re.compile(rf"({_HOST})/({_RANGES})")
_FEW_ENTRIES = re.compile(rf"{_ENTRY}(?:\+{_ENTRY}){{0,7}}")

_TORQUE_JOB = token(rf"{_RANGES}(?=/\S)", "slots") + pp.Suppress(token(r"/[^\s,]+", "a job"))
_PBS_JOB = pp.Suppress(token(r"[^\s,/]+/", "a job")) + token(r"[0-9]{1,18}", "a slot")
_COMMA = pp.Suppress(token(r",\s*", "','"))
_HELD = _TORQUE_JOB | _PBS_JOB
_NODE_JOBS = Grammar("the node's jobs", _HELD + pp.ZeroOrMore(_COMMA - _HELD), "',' or the end")


def exec_host(text: str) -> Slots:
    """For each host, in order: how many slots, and their indexes if those are given."""
    if entry := _ONE_ENTRY.fullmatch(text):  # most jobs
        return {sys.intern(entry[1]): (_count(entry[2]), entry[2])}
    if len(text) < 1000 and _FEW_ENTRIES.fullmatch(text):  # too varied for a cache
        return _by_host(text.split("+"))
    return _parsed(text)


@cached
def _parsed(text: str) -> Slots:
    return _by_host(_EXEC_HOST.parse(text))


def _by_host(entries: list[str]) -> Slots:
    counts: dict[str, int] = {}
    indexes: dict[str, list[str]] = {}
    for entry in entries:
        place, star, number = entry.partition("*")
        host, _, ranges = place.partition("/")
        host = sys.intern(host)
        counts[host] = counts.get(host, 0) + (int(number) if star else _count(ranges or "0"))
        if ranges and not star:  # before PBS Pro's star stands only a serial number
            indexes.setdefault(host, []).append(ranges)
    if len(counts) > MAX_HOSTS_PER_JOB:
        raise ValueError(f"exec_host names over {MAX_HOSTS_PER_JOB:,} hosts")
    return {host: (counts[host], ",".join(indexes.get(host, ())) or None) for host in counts}


@cached
def slots_in_use(text: str) -> int:
    return sum(map(_count, _NODE_JOBS.parse(text))) if text else 0


@cached
def _count(ranges: str) -> int:
    return sum(len(numbers(span)) for span in ranges.split(","))
