"""TRES (`cpu=5,mem=62.50G,gres/gpu=4`), GRES (`gpu:a100:2(IDX:0-1),shard:0`) and sizes."""

from __future__ import annotations

import re
from typing import NamedTuple

import pyparsing as pp

from jobmond.toolkit.cache import cached
from jobmond.toolkit.grammar import Grammar, group, separated, token
from jobmond.toolkit.numbers import parse_int

MOST_ITEMS = 10_000
EMPTY = ("", "(null)", "N/A", "n/a")

# Tokens are coarse, because each costs pyparsing more than all else that is done for a job.
_TRES = Grammar(
    "the TRES",
    pp.OneOrMore(token(r"[^\s,=]+=[^\s,=]+(?:,|\Z)", "name=amount")),
    "name=amount",
    MOST_ITEMS,
)
_GRES_ITEM = token(r"[^\s,()]+", "a resource") + pp.ZeroOrMore(token(r"\([^()]*\)[^\s,()]*", "'('"))
_GRES = Grammar("the GRES", separated(group(_GRES_ITEM), ","), "','", MOST_ITEMS)
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTP]?)", re.I | re.A)
_UNITS = {unit: 1024.0**power for power, unit in enumerate(" KMGTP")}


class Tres(NamedTuple):
    cores: int | None = None
    nodes: int | None = None
    memory_bytes: int | None = None
    gpus: int | None = None
    billing: int | None = None


class Gpus(NamedTuple):
    number: int = 0
    indexes: str | None = None
    by_type: tuple[tuple[str, int], ...] = ()


def parse_size(text: str, bare_unit: str = "M") -> int | None:
    """Bytes, from text such as 62.50G. Units are powers of 1024."""
    match = _SIZE.fullmatch(text)
    if not match:
        return None
    number, unit = match.groups()
    return round(float(number) * _UNITS[unit.upper() or bare_unit])


def parse_count(text: str) -> int | None:
    """Slurm abbreviates large counts as it does sizes, as in `cpu=2K`."""
    return parse_size(text, bare_unit=" ")


@cached
def tres(text: str) -> Tres:
    if text in EMPTY:
        return Tres()
    amounts = dict(item.rstrip(",").split("=") for item in _TRES.parse(text))
    # The untyped count already holds the typed ones. `gres/gpumem` and the like are not GPUs.
    typed = [parse_count(amounts[name]) or 0 for name in amounts if name.startswith("gres/gpu:")]
    gpus = parse_count(amounts.get("gres/gpu", ""))
    return Tres(
        cores=parse_count(amounts.get("cpu", "")),
        nodes=parse_count(amounts.get("node", "")),
        memory_bytes=parse_size(amounts.get("mem", "")),
        gpus=sum(typed) if gpus is None and typed else gpus,
        billing=parse_count(amounts.get("billing", "")),
    )


def without_repeats(request: str) -> str:
    """--gres and --gpus-per-node are both listed, though they ask for the same GPUs."""
    return ",".join(dict.fromkeys(request.split(","))) if "," in request else request


@cached
def gpus(text: str) -> Gpus:
    """The GPUs in a node's GRES or a job's request. Shards are parts of GPUs, and do not count."""
    if text in EMPTY:
        return Gpus()
    number, indexes = 0, []
    by_type: dict[str, int] = {}
    for resource, *notes in _GRES.parse(text):
        name, *rest = re.split("[:=]", re.sub("^gres[:/]", "", resource))
        if name == "gpu":
            # Slurm before 20.11 writes "gpu:(null):2(IDX:0-1)", where the count follows a note.
            rest += [note.rpartition(":")[2] for note in notes if note.startswith("(null):")]
            amount = parse_int(rest[-1]) if rest else None
            count = 1 if amount is None else amount
            number += count
            has_type = rest and rest[0] and (len(rest) > 1 or amount is None)
            if has_type:
                by_type[rest[0]] = by_type.get(rest[0], 0) + count
            indexes += re.findall(r"\(IDX:([0-9,-]+)\)", "".join(notes))
    return Gpus(number, ",".join(indexes) or None, tuple(by_type.items()))
