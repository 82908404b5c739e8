"""The keys of each command's JSON: their meanings from json_keys.ini, their types from the classes.

references.py writes the page, and a test holds these keys against what the commands print.
"""

from __future__ import annotations

import ast
import configparser
import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, get_args

from jobmond import fields, model
from jobmond.toolkit import measures

SCALARS = {"str": "text", "int": "integer", "float": "number", "bool": "boolean", "Any": "any"}
COLLECTIONS = {"list": "list", "tuple": "list", "Sequence": "list", "dict": "map", "Mapping": "map"}


class Type(NamedTuple):
    kind: str  # a value of SCALARS or of COLLECTIONS, or the name of a section
    item: Type | None = None  # of a collection
    may_be_null: bool = False
    choices: tuple[str, ...] = ()


class Key(NamedTuple):
    type: Type
    meaning: str


SECTIONS = configparser.ConfigParser(delimiters=["="], interpolation=None)
SECTIONS.read(Path(__file__).with_suffix(".ini"))
NAMES = [name for name in SECTIONS.sections() if name != "common"]


def declaration(section: str) -> tuple[ModuleType, Any]:
    """Its class, or None, and the module whose names the types use."""
    module_name, _, name = SECTIONS[section].get("_declared", "").partition(":")
    module = importlib.import_module(module_name) if name else model
    return module, getattr(module, name, None)


def type_of(annotation: ast.expr, module: ModuleType) -> Type:
    """Annotations are read as text, since Python 3.9 cannot evaluate `int | None`."""
    if isinstance(annotation, ast.BinOp):
        return type_of(annotation.left, module)._replace(may_be_null=True)
    if isinstance(annotation, ast.Subscript):
        kind, item = COLLECTIONS[ast.unparse(annotation.value)], annotation.slice
        if isinstance(item, ast.Tuple):
            item = item.elts[-1 if kind == "map" else 0]
        return Type(kind, type_of(item, module))
    name = ast.unparse(annotation)
    if name in SCALARS or name in NAMES:
        return Type(SCALARS.get(name, name))
    named = getattr(module, name)
    if choices := get_args(named):
        return Type("text", choices=choices)
    [section] = [section for section in NAMES if declaration(section)[1] is named]
    return Type(section)


def keys_of(section: str) -> dict[str, Key]:
    module, declared = declaration(section)
    lines = {
        key: line or SECTIONS["common"][key]
        for key, line in SECTIONS[section].items()
        if not key.startswith("_")
    }
    annotations = declared.__annotations__ if declared else {}
    if declared is model.Job:
        hidden = SECTIONS[section]["_without"].split()
        shown = {field.name: field.meaning for field in fields.FIELDS if field.name not in hidden}
        lines = shown | lines
    if section == "cluster":
        for figure in (*measures.CLUSTER, *measures.SCHEDULER, *measures.PER_MINUTE.values()):
            lines[figure.name] = f"(float | None) {figure.title}"
    keys = {}
    for key, line in lines.items():
        typed = re.fullmatch(r"\((.*?)\) (.*)", line)
        annotation, meaning = typed.groups() if typed else (annotations[key], line)
        text = getattr(annotation, "__forward_arg__", annotation)  # as a named tuple keeps it
        keys[key] = Key(type_of(ast.parse(text, mode="eval").body, module), meaning)
    return keys


def in_words(type: Type) -> str:
    words = f"[{type.kind}](#{type.kind})" if type.kind in NAMES else type.kind
    if type.item:
        words += f" of {in_words(type.item)}"
    return f"{words} or null" if type.may_be_null else words


def rows_of(section: str) -> list[tuple[str, str, str]]:
    rows = []
    for name, (type, meaning) in keys_of(section).items():
        choices = ", ".join(f"`{choice}`" for choice in type.choices)
        rows.append((f"`{name}`", in_words(type), f"{meaning}: {choices}" if choices else meaning))
    return rows
