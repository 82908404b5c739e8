"""Little languages, written with pyparsing in a way that works from 2.4.7 on.

Version 2.4.7 has only camelCase methods, on which 3.3 warns, so call none of them yourself.

>>> pair = group(token("[a-z]+", "a name") + mark("=") - token("[0-9]+", "a number"))
>>> Grammar("the request", separated(pair, ","), follows="','").parse("cpu=4,gpu=1")
[['cpu', '4'], ['gpu', '1']]
"""

from __future__ import annotations

from typing import Any

import pyparsing as pp

from jobmond.errors import excerpt

__all__ = ["CACHED", "Grammar", "GrammarError", "group", "mark", "named", "separated", "token"]

MAX_CHARACTERS = 1_000_000  # of one expression; a job on 20,000 named hosts needs a third of that
CACHED = 8192  # for a plugin's lru_cache; `cache.cached` is safer, since it counts bytes
_SEPARATORS = ",:+|#("

_IS_VERSION_3 = hasattr(pp.ParserElement, "parse_string")
_NAME = "set_name" if _IS_VERSION_3 else "setName"
_TIGHT = "leave_whitespace" if _IS_VERSION_3 else "leaveWhitespace"
_KEEP_TABS = "parse_with_tabs" if _IS_VERSION_3 else "parseWithTabs"
_PARSE = "parse_string" if _IS_VERSION_3 else "parseString"
_AS_LIST = "as_list" if _IS_VERSION_3 else "asList"


class GrammarError(ValueError):
    """Text that a grammar does not take; it has `line`, `column` and `expected`."""

    def __init__(self, subject: str, text: str, offset: int, expected: str) -> None:
        self.line = text.count("\n", 0, offset) + 1
        self.column = offset - text.rfind("\n", 0, offset)
        self.expected = expected
        super().__init__(f"{subject} {excerpt(text)}: expected {expected} at column {self.column}")


def named(element: pp.ParserElement, expected: str) -> Any:
    """Gives the element the name that an error will call it by."""
    return getattr(element, _NAME)(expected)


def token(pattern: str, expected: str) -> Any:
    """Text that matches a regular expression. `expected` is what an error calls it."""
    return named(pp.Regex(pattern), expected)


def mark(character: str) -> Any:
    """Punctuation, which is left out of the result."""
    return pp.Suppress(character)


def group(element: pp.ParserElement) -> Any:
    """Puts the element's tokens into a list of their own."""
    return pp.Group(element)


def separated(item: pp.ParserElement, separator: str) -> Any:
    """One or more items. After a separator, an error is reported where the item should be."""
    return item + pp.ZeroOrMore(mark(separator) - item)


class Grammar:
    """A whole little language, in which blanks count. `parse` gives nested lists of tokens."""

    def __init__(
        self, subject: str, element: pp.ParserElement, follows: str, most_items: int | None = None
    ) -> None:
        """`most_items` limits text that users write: an item is as slow as 100 characters."""
        self.subject = subject
        self._most_items = most_items
        whole = getattr(element + token(r"\Z", follows), _TIGHT)()
        self._element = getattr(whole, _KEEP_TABS)()

    def parse(self, text: str) -> list[Any]:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"{self.subject} is longer than {MAX_CHARACTERS:,} characters")
        if self._most_items and sum(map(text.count, _SEPARATORS)) >= self._most_items:
            raise ValueError(f"{self.subject} has more than {self._most_items:,} items")
        try:
            tokens: list[Any] = getattr(getattr(self._element, _PARSE)(text), _AS_LIST)()
        except pp.ParseBaseException as error:
            expected = error.msg.removeprefix("Expected ")
            raise GrammarError(self.subject, text, min(error.loc, len(text)), expected) from None
        return tokens[:-1]
