"""Reads jobmond.conf: `KEY : value` lines under `[DEFAULT]`, as Job Monarch has them."""

from __future__ import annotations

import configparser
import difflib
import re
from collections.abc import Iterable
from typing import Any

from jobmond.config.setting import Config, Entry, Setting
from jobmond.errors import UsageError, excerpt, explain

DEFAULT_PATH = "/etc/jobmond.conf"
MAX_CHARACTERS = 1_000_000
_SECTION = re.compile(r"\s*\[\s*default\s*\]", re.I)
# A value's further lines are indented; HOST:PORT there is no key, since a host has no underscore.
_KEY = re.compile(r"\s*([A-Za-z]+_\w+|queue|daemonize|verdicts)\s*[:=]", re.I)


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


def load(path: str) -> Config:
    lines = read_text(path).split("\n")
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_file(["[DEFAULT]", *_tidy(lines)])
    except configparser.ParsingError as error:
        number = error.errors[0][0] - 1
        raise UsageError(
            f"{path}:{number}: expected KEY : value, not {excerpt(lines[number - 1].strip())}"
        ) from None
    # Other sections are only headings: a setting under one must not be lost without a word.
    sections = [*parser.sections(), parser.default_section]
    texts = {key.upper(): text for section in sections for key, text in parser[section].items()}
    places: dict[str, list[str]] = {key: [] for key in texts}
    for number, line in enumerate(lines, 1):
        if key := _KEY.match(line):
            places.setdefault(key[1].upper(), []).append(f"{path}:{number}")
    config = Config({key: Entry(text, [path, *places[key]][-1]) for key, text in texts.items()})
    config.warnings = [
        f"{found[-1]}: {key} is set {len(found)} times, and only one of them counts"
        for key, found in places.items()
        if len(found) > 1
    ]
    return config


def _tidy(lines: list[str]) -> Iterable[str]:
    """The same number of lines, without a title above the section, and with keys at the margin."""
    section = next((index for index, line in enumerate(lines) if _SECTION.match(line)), -1)
    for index, line in enumerate(lines):
        if _KEY.match(line):
            yield line.lstrip()
        elif index <= section or line.startswith("```"):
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
