"""gmond.conf, as gmond reads it: nested blocks of `key = value`, comments and includes."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass, field
from typing import Any

import pyparsing as pp

from jobmond.config.file import read_text
from jobmond.errors import UsageError
from jobmond.toolkit.grammar import Grammar, GrammarError, group, token

MAX_DEPTH = 10  # of blocks, and of includes: gmond's own limit for those
MAX_FILES = 1000

_VARIABLE = re.compile(r"\$\{(\w*)(?::-([^{}]*))?\}")  # ${NAME} or ${NAME:-default}
_GAP = r"(?:\s|[#][^\n]*(?![^\n])|//[^\n]*(?![^\n])|/\*(?:[^*]|\*(?!/))*\*/)*"


def _after_comments(pattern: str, expected: str) -> Any:
    return _COMMENTS + token(pattern, expected)


def _sign(sign: str) -> Any:
    return pp.Suppress(_after_comments(re.escape(sign), f"'{sign}'"))


_COMMENTS = pp.Suppress(pp.Regex(_GAP))
_WORD = _after_comments(
    r""""(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\[\s\S])*'|(?:\$\{[^{}]{0,999}\}|[^\s"'{}(),=#*+])+""",
    "a word or quoted text",
)
_EQUALS = _after_comments(r"\+?=", "'='")
_WORDS = pp.ZeroOrMore(_WORD + pp.Optional(_sign(",")))
# Blocks are opened and closed by statements of their own, so that nesting needs no recursion.
_STATEMENT = group(
    _WORD + _EQUALS - (_WORD | _sign("{") + group(_WORDS) + _sign("}"))
    | _WORD + _after_comments(r"\(", "'('") - _WORD + _sign(")")
    | _WORD + pp.Optional(pp.Suppress(_WORD)) + _after_comments(r"\{", "'{'")
    | _after_comments(r"\}", "'}'")
)
_FILE = Grammar("gmond.conf", pp.ZeroOrMore(_STATEMENT) + _COMMENTS, "key = value, or a block")


@dataclass
class Block:
    """Keys and names are in lower case: gmond ignores their case."""

    name: str = ""
    values: dict[str, str] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    def all(self, name: str) -> list[dict[str, str]]:
        return [block.values for block in self.blocks if block.name == name]

    def merged(self, name: str) -> dict[str, str]:
        return {key: value for values in self.all(name) for key, value in values.items()}


def load(path: str) -> Block:
    top = Block()
    _read_into(top, path, depth=0, files=[])
    return top


def _read_into(top: Block, path: str, depth: int, files: list[str]) -> None:
    files.append(path)
    if depth > MAX_DEPTH or len(files) > MAX_FILES:
        raise UsageError(f"{path}: includes go over {MAX_DEPTH} deep or {MAX_FILES} files")
    try:
        statements = _FILE.parse(read_text(path))
    except GrammarError as error:
        raise UsageError(f"{path}:{error.line}: expected {error.expected}") from None
    open_blocks = [top]
    for word, *rest in statements:
        block, key = open_blocks[-1], _text(word).lower()
        if not rest:
            if len(open_blocks) == 1:
                raise UsageError(f"{path}: a '}}' closes no block")
            open_blocks.pop()
        elif rest[0] == "{":
            block.blocks.append(Block(key))
            open_blocks.append(block.blocks[-1])
            if len(open_blocks) > MAX_DEPTH:
                raise UsageError(f"{path}: blocks are nested more than {MAX_DEPTH} deep")
        elif rest[0] == "(" and key == "include":
            pattern = _text(rest[1])
            for included in [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern)):
                _read_into(block, included, depth + 1, files)
        elif isinstance(rest[1], str):
            block.values[key] = _text(rest[1])


def _text(word: str) -> str:
    if word[0] == "'":
        return re.sub(r"\\(['\\])", r"\1", word[1:-1])
    if word[0] == '"':
        word = re.sub(r"\\(.)", r"\1", word[1:-1])
    return _VARIABLE.sub(lambda use: os.environ.get(use[1], use[2] or ""), word)
