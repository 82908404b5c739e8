"""What a job holds or asks for: its hosts, and the memory and GPUs in its resource requirement."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

import pyparsing as pp

from jobmond.errors import excerpt
from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, group, mark, token
from jobmond.toolkit.listing import MAX_HOSTS_PER_JOB

_ON_A_HOST = re.compile(r"(?:([0-9]{1,9})\*)?([^\s*]+)")
# Only the sections are parsed. What is inside `select` is an expression that nothing here needs.
_SECTION = group(
    token(r"[a-z]+", "a section")
    + mark("[")
    - token(r"(?:[^\[\]]|\[[^\[\]]*\])*", "its content")
    - mark("]")
)
_BLANKS = pp.Suppress(token(r"\s+", "a blank"))
_REQUIREMENT = Grammar(
    "the resource requirement", pp.ZeroOrMore(_SECTION | _BLANKS), "a section", most_items=500
)


class Amount(NamedTuple):
    text: str  # a number, perhaps with a unit
    per: str | None  # "task", "host" or "job", if the requirement says


class Requirement(NamedTuple):
    memory: Amount | None = None
    gpus: Amount | None = None
    is_on_one_host: bool = False
    slots_per_host: int | None = None
    is_choosy: bool = False  # it selects hosts by something that jobmond does not count
    span: str | None = None  # as `span[hosts=1]` or "", if it asks for no more than that and memory


def slots_by_host(text: str) -> Counter[str]:
    """`a:a:b` or `2*a:b`. Forms mix, and hosts repeat."""
    slots: Counter[str] = Counter()
    for part in text.split(":") if text else ():
        match = _ON_A_HOST.fullmatch(part)
        if not match:
            raise ValueError(f"{excerpt(part)} is no host")
        slots[match[2]] += int(match[1] or 1)
        if len(slots) > MAX_HOSTS_PER_JOB:
            raise ValueError(f"it names over {MAX_HOSTS_PER_JOB:,} hosts")
    return slots


def gpus_held(text: str) -> int:
    """`a:0,1,0,1;b:0` repeats a host's GPUs for each task. An id may itself hold a colon."""
    parts = (part.partition(":") for part in text.split(";"))
    return len({(host, gpu) for host, _, ids in parts for gpu in ids.split(",") if gpu})


@cached
def requirement(text: str) -> Requirement | None:
    """None for one with alternatives, or with parts, `2*{...} + {...}`. Raises ValueError."""
    if "{" in text:
        return None
    sections: dict[str, str] = {}
    for name, *content in _REQUIREMENT.parse(text):
        sections[name] = f"{sections.get(name, '')}:{''.join(content)}"
    usage, span = sections.get("rusage", ""), sections.get("span", "")
    if "||" in usage:
        return None
    tile = re.search(r"\bptile=(\d{1,9})\b", span)
    # LSF adds the host's type by itself, and what it takes to find GPUs; memory is counted anyway.
    selected = set(re.findall(r"[a-z_]\w*", sections.get("select", "")))
    is_choosy = bool(selected - {"type", "local", "any", "ngpus", "mem"})
    is_plain = (
        sections.keys() <= {"select", "order", "rusage", "span"}
        and re.fullmatch(r":mem=[\w./]+", usage)
        and re.fullmatch(r"(:\w+=[0-9]+)?", span)
    )
    return Requirement(
        memory=_amount("mem", usage),
        gpus=_amount("ngpus_physical", usage),
        is_on_one_host=bool(re.search(r"\bhosts=1\b", span)),
        slots_per_host=(int(tile[1]) or None) if tile else None,
        is_choosy=is_choosy,
        span=(span and f"span[{span[1:]}]") if is_plain and not is_choosy else None,
    )


def _amount(name: str, usage: str) -> Amount | None:
    """Of several phases, as in `mem=(50 10)`, the first is the largest."""
    match = re.search(rf"[:,] *{name} *= *\(?([\w.]+)[^:,/]*(?:/(task|host|job))?", usage)
    return Amount(match[1], match[2]) if match else None
