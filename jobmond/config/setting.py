"""How a setting is declared, and how its text becomes a value.

>>> POOLS = Setting("MYQ_POOLS", list_of(whole_number(1, 9)), "1, 2", "The pools to list.")
>>> Config()[POOLS]
[1, 2]
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping
from configparser import ConfigParser
from dataclasses import dataclass
from typing import Any, Callable, Generic, NamedTuple, TypeVar

from jobmond.errors import UsageError, excerpt

__all__ = [
    "NAMES", "PATH", "SWITCH", "TEXT", "WORDS", "Config", "Kind", "Setting", "list_of", "matching",
    "one_of", "optional", "unquote", "whole_number",
]  # fmt: skip

T = TypeVar("T")


@dataclass(frozen=True)
class Kind(Generic[T]):
    """The type of a setting: what it takes, and how its text is read."""

    allowed: str  # in words, for messages and the reference
    convert: Callable[[str], T]  # raises ValueError


@dataclass(frozen=True)
class Setting(Generic[T]):
    """A key of jobmond.conf. `default` is text, as it would stand in the file."""

    key: str
    kind: Kind[T]
    default: str
    help: str
    old_keys: tuple[str, ...] = ()


def declared_in(names: Mapping[str, object]) -> tuple[Setting[Any], ...]:
    """The settings among a module's `globals()`, in their order."""
    return tuple(value for value in names.values() if isinstance(value, Setting))


class Entry(NamedTuple):
    text: str
    origin: str


class Config:
    """The settings in force: `config[SETTING]` is its value. An empty one means the default."""

    def __init__(self, entries: Mapping[str, Entry] | None = None) -> None:
        self.entries = dict(entries or {})
        self.warnings: list[str] = []  # of the file that it came from

    def entry(self, setting: Setting[T]) -> Entry:
        for key in (setting.key, *setting.old_keys):
            if key in self.entries and self.entries[key].text:
                return self.entries[key]
        return Entry(setting.default, "default")

    def is_set(self, setting: Setting[T]) -> bool:
        return self.entry(setting).origin != "default"

    def validate(self, settings: Iterable[Setting[Any]]) -> None:
        """Raises UsageError for a bad value now, and not at some later poll."""
        for setting in settings:
            self[setting]

    def __getitem__(self, setting: Setting[T]) -> T:
        text, origin = self.entry(setting)
        try:
            return setting.kind.convert(text)
        except (ValueError, csv.Error):
            raise UsageError(
                f"{origin}: {setting.key} is {excerpt(text)}, but must be {setting.kind.allowed}"
            ) from None


def unquote(text: str) -> str:
    """The text without blanks or a pair of quotes around it."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def split_list(text: str) -> list[str]:
    """Items between commas or on lines of their own; an item in quotes may hold a comma."""
    quote = "'" if text.lstrip().startswith("'") else '"'
    rows = csv.reader(text.splitlines(), quotechar=quote, skipinitialspace=True)
    return [unquote(item) for row in rows for item in row if unquote(item)]


def _switch(text: str) -> bool:
    word = unquote(text).lower()
    if word not in ConfigParser.BOOLEAN_STATES:
        raise ValueError(word)
    return ConfigParser.BOOLEAN_STATES[word]


def whole_number(lowest: int, highest: int) -> Kind[int]:
    """The kind of a number from `lowest` to `highest`."""

    def convert(text: str) -> int:
        number = float(unquote(text))
        if not (number.is_integer() and lowest <= number <= highest):
            raise ValueError(text)
        return int(number)

    return Kind(f"a whole number from {lowest} to {highest}", convert)


def one_of(*words: str) -> Kind[str]:
    """The kind of one of these words, in any letter case."""

    def convert(text: str) -> str:
        return words[words.index(unquote(text).lower())]

    return Kind("one of " + ", ".join(words), convert)


def matching(pattern: str, allowed: str) -> Kind[str]:
    """The kind of text that is empty, or matches a regular expression. `allowed` says what does."""

    def convert(text: str) -> str:
        if not re.fullmatch(f"(?:{pattern})?", unquote(text)):
            raise ValueError(text)
        return unquote(text)

    return Kind(allowed, convert)


def list_of(kind: Kind[T]) -> Kind[list[T]]:
    """The kind of a list, with commas or on several lines."""
    return Kind(
        f"a list, with commas, of {kind.allowed}",
        lambda text: [kind.convert(item) for item in split_list(text)],
    )


def optional(kind: Kind[T]) -> Kind[T | None]:
    """Like `kind`, but an empty value gives None."""
    return Kind(kind.allowed, lambda text: kind.convert(text) if unquote(text) else None)


def _words(text: str) -> list[str]:
    words = [word.strip() for item in split_list(text) for word in item.split(",") if word.strip()]
    if any(re.search(r"[\s;\[\]]", word) for word in words):
        raise ValueError(text)
    return words


TEXT = Kind("text", unquote)
PATH = Kind("a path", unquote)
NAMES = list_of(Kind("names", str))
WORDS = Kind("a list, with commas, of names without blanks", _words)
SWITCH = Kind("1 or 0 (or yes, no, on, off, true, false)", _switch)
