"""What people type, and what their programs import."""

import ast
import dataclasses
import importlib
import inspect
import json
import re

import pytest

from jobmond.cli import parser_of
from jobmond.config import settings
from jobmond.polling.collector_settings import with_those_of_collectors
from tests.released import frozen
from tests.released.golden import check
from tests.released.releases import FOLDER, RELEASES
from tests.standins import backend
from tests.support import ROOT, jobmond

NAMES = FOLDER / "names.json"  # of every release, and of the next


def test_flags(golden, release):
    flags = {}
    for command in release.commands:
        for action in parser_of(command)._actions:
            for flag in action.option_strings:
                flags[f"jobmond {command} {flag}"] = {
                    "takes_a_value": action.nargs != 0,
                    "repeats": type(action).__name__ in ("_AppendAction", "_ExtendAction"),
                    "default": action.default,
                    "choices": dict.fromkeys(action.choices or (), True),
                }
    golden("flags", flags)


@pytest.mark.parametrize(
    "spelling",
    [
        "--demo --backend slurm --state q --format csv jobs",
        "--backend slurm --format csv jobs --d --st=pending",
        "--backend pbs --demo jobs --backend slurm --state PD --format=csv",
    ],
)
def test_options_may_come_before_the_command_and_be_shortened(spelling):
    def slurm_lines(words):
        return re.findall(r"(?m)^slurm,.*", frozen.output(*words.split()))

    usual = slurm_lines("jobs --demo --state queued --format csv")
    assert slurm_lines(spelling) == usual != []


def test_a_commands_name_may_be_an_options_value():
    assert "cannot read jobs" in jobmond("-n", "-c", "jobs").stderr


def test_settings(golden, release):
    declared = list(settings.ALL)
    for name in release.backends:
        declared += with_those_of_collectors(name, type(backend(name)))
    golden(
        "settings",
        {
            key: {"means": setting.key, "default": setting.default, "takes": setting.kind.allowed}
            for setting in declared
            for key in (setting.key, *setting.old_keys)
        },
    )


@pytest.fixture
def offered():
    """Every name that is declared for plugins, or that the old backends or the manual import."""
    manual = [
        re.sub(r"(?m)^>>> |^\(.*", "", code)
        for page in (ROOT / "docs").rglob("*.md")
        for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    ]
    names = {name for code in manual for name in imports_in(code, r"jobmond\w*")}
    for release in RELEASES:
        for code in release.backend_sources().values():
            names.update(imports_in(code, "jobmond"))
    for path in (ROOT / "jobmond").rglob("*.py"):
        if "\n__all__ = " in path.read_text():
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            names |= {f"{module}:{name}" for name in importlib.import_module(module).__all__}
    assert len(names) > 100
    return names


def pinned():
    return json.loads(NAMES.read_text()).keys()


def test_imported_names_keep_their_arguments(request, offered):
    now = {name: described(imported(name)) for name in sorted(offered | pinned())}
    check(NAMES, now, request.config.getoption("--refresh-golden"), takes_additions=True)
    assert offered <= pinned(), "run with --refresh-golden, to pin the new names"


def imports_in(code, package):
    """Each as MODULE:NAME. Of a module that is imported whole, the names that are read from it."""
    nodes = list(ast.walk(ast.parse(code)))
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and re.fullmatch(package, node.module.split(".")[0]):
            for alias in node.names:
                name = f"{node.module}:{alias.name}"
                yield name
                if inspect.ismodule(imported(name)):
                    read = [node for node in nodes if isinstance(node, ast.Attribute)]
                    for setting in read:
                        if getattr(setting.value, "id", None) == (alias.asname or alias.name):
                            yield f"{node.module}.{alias.name}:{setting.attr}"


def imported(name):
    module, attribute = name.split(":")
    importlib.import_module(module)
    return getattr(__import__(module, fromlist=[attribute]), attribute)


def described(thing):
    """What a caller depends on: the arguments, and a class's bases and members."""
    if inspect.isclass(thing) and thing.__module__.startswith("jobmond"):
        members = {
            name: described(member) if inspect.isfunction(member) else {}
            for name, member in inspect.getmembers(thing)
            if not name.startswith("_") and not hasattr(Exception, name)
        }
        is_record = issubclass(thing, tuple) or dataclasses.is_dataclass(thing)
        takes_arguments = is_record or inspect.isfunction(thing.__init__)
        bases = [base.__name__ for base in thing.__mro__[1:] if base.__name__ != "object"]
        arguments = arguments_of(thing) if takes_arguments else {}
        return {"arguments": arguments, "bases": dict.fromkeys(bases, True), "members": members}
    if inspect.isfunction(inspect.unwrap(thing)):
        return {"arguments": arguments_of(thing)}
    return {"value": thing} if isinstance(thing, (int, str)) else {}


def arguments_of(function):
    """By position. One that has to be given may not be added."""
    arguments = list(inspect.signature(function).parameters.values())
    return {
        "required": sum(argument.default is argument.empty for argument in arguments),
        **{place: argument.name for place, argument in enumerate(arguments)},
    }
