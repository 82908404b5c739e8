"""Reads jobmond.conf: `KEY : value` lines under `[DEFAULT]`, as Job Monarch has them."""

from __future__ import annotations

import configparser
import difflib
import re
from collections.abc import Iterable
from typing import Any

from jobmond.config.setting import Config, Entry, Setting
from jobmond.errors import UsageError, excerpt, explain

MAX_CHARACTERS = 1_000_000
_SECTION = re.compile(r"\s*\[\s*default\s*\]", re.I)
_KEY = re.compile(r"\s*(?P<word>[A-Za-z]\w*)(?P<sign>\s*[:=])(?P<rest>.*)", re.ASCII)
_PORT = re.compile(r"[0-9]+\s*(,.*)?")


def read_text(path: str) -> str:
    """A configuration file's text."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {explain(error)}") from None
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path} is longer than {MAX_CHARACTERS:,} characters")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text (is it UTF-16?); save it as UTF-8")
    return text.replace("\N{NO-BREAK SPACE}", " ")


def load(path: str, settings: Iterable[Setting[Any]] = ()) -> Config:
    """`settings` are those that are known to exist, which helps to tell a key from other text."""
    lines = read_text(path).split("\n")
    known = {setting.key for setting in settings}
    keys = [_key_of(line, known) for line in lines]
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_file(["[DEFAULT]", *_tidy(lines, keys)])
    except configparser.ParsingError as error:
        number = error.errors[0][0] - 1
        raise UsageError(
            f"{path}:{number}: expected KEY : value, not {excerpt(lines[number - 1].strip())}"
        ) from None
    # Other sections are only headings: a setting under one must not be lost without a word.
    sections = [*parser.sections(), parser.default_section]
    texts = {key.upper(): text for section in sections for key, text in parser[section].items()}
    places: dict[str, list[str]] = {key: [] for key in texts}
    for number, key in enumerate(keys, 1):
        if key:
            places.setdefault(key, []).append(f"{path}:{number}")
    config = Config({key: Entry(text, [path, *places[key]][-1]) for key, text in texts.items()})
    config.warnings = [
        f"{found[-1]}: {key} is set {len(found)} times, and only one of them counts"
        for key, found in places.items()
        if len(found) > 1
    ]
    return config


def _key_of(line: str, known: set[str]) -> str | None:
    """The key that the line sets, wherever it stands and however it is indented.

    A value goes on in indented lines, and a title may stand above the section. Either may look
    like a key, as `head:8649` does, so a lone word needs another sign that it is one.
    """
    parts = _KEY.match(line)
    if not parts:
        return None
    word, sign, rest = parts.groups()
    is_address = sign == ":" and _PORT.fullmatch(rest)
    has_blank = len(sign) > 1 or not rest[:1].strip()
    is_key = (
        "_" in word or word.upper() in known or has_blank or (word.isupper() and not is_address)
    )
    return word.upper() if is_key else None


def _tidy(lines: list[str], keys: list[str | None]) -> Iterable[str]:
    """The same number of lines, without a title above the section, and with keys at the margin."""
    section = next((index for index, line in enumerate(lines) if _SECTION.match(line)), -1)
    first_key = next((index for index, key in enumerate(keys) if key), len(keys))
    for index, line in enumerate(lines):
        is_title = index < section and not (index > first_key and line[:1].isspace())
        if keys[index]:
            yield line.lstrip()
        elif index == section or is_title or line.startswith("```"):
            yield ""
        else:
            yield "[DEFAULT]" if _SECTION.match(line) else line


def unknown_keys(config: Config, settings: Iterable[Setting[Any]]) -> list[str]:
    """A warning for each key that is no setting."""
    known = [key for setting in settings for key in (setting.key, *setting.old_keys)]
    warnings = []
    for key, entry in config.entries.items():
        if key not in known:
            near = difflib.get_close_matches(key, known, 1, cutoff=0.75)
            advice = (
                f"did you mean {near[0]}?"
                if near
                else "see jobmond.conf(5); variables go in /etc/sysconfig/jobmond"
            )
            warnings.append(
                f"{entry.origin}: {excerpt(key)} is no setting and is ignored; {advice}"
            )
    return warnings
