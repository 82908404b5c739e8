"""The syntax of records: `key=value` pairs one blank apart, split into chunks that gmond takes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote

from jobmond.ganglia.gate import safe_text
from jobmond.toolkit.cache import cached
from jobmond.toolkit.terminal import shorten

MAX_WORD = 200  # characters of a value or a list's item
MAX_SHORT_WORD = 100
MAX_ENCODED = 640
MAX_KEY = 40
ENCODED = "_encoded"  # the ending of a key that holds another key's true text

_SEPARATORS = re.compile("[ =]")
_LIST_SEPARATORS = re.compile("[ =;,]")
_PLAIN = re.compile(r"[\w.+/:@\[\]-]+", re.A)


def pairs_for(key: str, text: str, limit: int = MAX_WORD) -> str:
    """`key=text`. Text that had to be changed also travels percent-encoded, as `key_encoded`."""
    if len(text) <= limit and _PLAIN.fullmatch(text):
        return f"{key}={text}"
    return _cleaned_pairs(key, shorten(text, limit))


@cached
def _cleaned_pairs(key: str, text: str) -> str:
    cleaned = _SEPARATORS.sub("_", safe_text(text))
    return f"{key}={cleaned}" + (f" {key}{ENCODED}={encoded(text)}" if cleaned != text else "")


def encoded(text: str, limit: int = MAX_ENCODED) -> str:
    whole = quote(text, safe="", errors="replace")
    if len(whole) <= limit:
        return whole
    kept = ""
    for char in text:
        longer = kept + quote(char, safe="", errors="replace")
        if len(longer) > limit - 3:
            break
        kept = longer
    return kept + "..."


@cached
def item(text: str) -> str:
    """Text as an item of a list (`a;b`), or as a field of one (`a,1;b,2`)."""
    return _LIST_SEPARATORS.sub("_", safe_text(text[:MAX_WORD]))


def fields(*values: object) -> str:
    """An item of several fields; an unknown one is empty."""
    return ",".join("" if value is None else item(str(value)) for value in values).rstrip(",")


def chunks(
    pairs: Iterable[str], lists: Sequence[tuple[str, Sequence[str]]], room: int
) -> list[str]:
    """The pairs, then the lists, in chunks of at most `room`. A list goes on in the next chunk."""
    done: list[str] = []
    chunk = ""
    for pair in pairs:
        if len(pair) >= room:
            key, _, value = pair.partition("=")
            pair = f"{key}={encoded(unquote(value), room - len(key) - 2)}"
        if len(chunk) + len(pair) >= room:
            done.append(chunk)
            chunk = ""
        chunk += " " + pair
    for key, items in lists:
        joint = f" {key}="
        for entry in items:
            entry = entry[: room - len(key) - 2]
            if len(chunk) + len(joint) + len(entry) > room:
                done.append(chunk)
                chunk, joint = "", f" {key}="
            chunk += joint + entry
            joint = ";"
    return [chunk[1:] for chunk in [*done, chunk]]


def parse(record: str) -> dict[str, str]:
    return {key: value for key, _, value in (pair.partition("=") for pair in record.split())}
