"""What plugins may use is declared and explained, and the core knows no scheduler."""

import ast
import doctest
import importlib
import inspect
import re

import pytest

from jobmond import released
from jobmond.analysis import judge, verdicts
from tests.released.test_interface import imports_in
from tests.support import ROOT

TOOLKIT = sorted(path.stem for path in (ROOT / "jobmond/toolkit").glob("[a-z]*.py"))
SURFACE = [
    "jobmond.backend",
    "jobmond.model",
    "jobmond.errors",
    "jobmond.config.setting",
    "jobmond.config.settings",
    "jobmond.demo.example",
    *(f"jobmond.toolkit.{name}" for name in TOOLKIT),
]
SCHEDULER = re.compile(r"slurm|torque|pbs|work_?queue|work queue|\bsge\b|\blsf\b", re.I)


@pytest.mark.parametrize("name", [*SURFACE, "jobmond.assembly"])
def test_a_module_has_an_example_that_runs(name):
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("name", SURFACE)
def test_each_declared_function_and_class_is_explained(name):
    module = importlib.import_module(name)
    assert all(hasattr(module, export) for export in module.__all__)
    for node in ast.parse(inspect.getsource(module)).body:
        if getattr(node, "name", None) in module.__all__:
            assert ast.get_docstring(node), node.name


def test_the_bundled_backends_use_only_what_is_declared():
    declared = {
        f"{name}:{export}" for name in SURFACE for export in importlib.import_module(name).__all__
    }
    declared |= {":".join(name.rsplit(".", 1)) for name in SURFACE}
    code = [path.read_text() for path in ROOT.glob("plugins/jobmond_*/**/*.py")]
    used = {name for text in code for name in imports_in(text, "jobmond")}
    assert len(used) > 50 and used - declared == set()


def test_jobmond_itself_uses_no_earlier_path():
    for path in (*ROOT.glob("jobmond/**/*.py"), *ROOT.glob("plugins/jobmond_*/**/*.py")):
        modules = {name.partition(":")[0] for name in imports_in(path.read_text(), "jobmond")}
        assert not modules & released.MOVED.keys(), path


def test_the_core_names_schedulers_in_only_one_place():
    def named_in(path):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        words = [
            getattr(node, field, None)
            for node in nodes
            for field in ("value", "id", "attr", "name")
            if node not in docstrings
        ]
        return [word for word in words if isinstance(word, str) and SCHEDULER.search(word)]

    found = {str(path.relative_to(ROOT)): named_in(path) for path in ROOT.glob("jobmond/**/*.py")}
    assert found.pop("jobmond/polling/bundled.py")
    assert found.pop("jobmond/topology/ranks.py")  # MPI's launchers, and the variables they set
    assert found.pop("jobmond/config/settings.py") == ["TORQUE_POLL_INTERVAL"]  # Job Monarch's key
    assert {path: words for path, words in found.items() if words} == {}


def test_the_manual_lists_the_folders_in_the_order_of_the_import_rule():
    rows = re.findall(r"(?m)^\| (`[\w./`, ]+`) \|", (ROOT / "docs/architecture.md").read_text())
    listed = re.findall(r"`(\w+)(?:/|\.py)`", " ".join(rows))
    assert sorted(listed) == sorted(
        path.stem for path in ROOT.glob("jobmond/[a-z]*") if path.stem != "py"
    )
    layers = re.search(r"(?s)\nlayers = \[\n(.*?)]", (ROOT / "pyproject.toml").read_text())[1]
    assert listed == [*re.findall(r"\w+", layers), "released"]


def test_the_manual_lists_what_a_backend_may_import():
    page = (ROOT / "docs/reference/own-backend.md").read_text()
    assert [name for name in SURFACE if f"`{name.removeprefix('jobmond.')}`" not in page] == []


def test_each_verdict_that_is_given_is_in_the_table_and_in_the_manual():
    given = re.findall(r'Verdict\(\s*"(\w+)"', inspect.getsource(judge))
    section = (ROOT / "docs/reference/waste.md").read_text().partition("## Verdicts")[2]
    assert set(given) == set(verdicts.KINDS) == set(re.findall(r"(?m)^\| `(\w+)` \|", section))


def test_the_tests_mirror_the_packages():
    def folders(pattern):
        return {path.parent.name.removeprefix("jobmond_") for path in ROOT.glob(pattern)}

    packages = folders("jobmond/*/__init__.py") | folders("plugins/*/__init__.py")
    of_the_whole = {"web", "packaging", "project", "released", "fuzz"}
    assert folders("tests/*/test_*.py") == packages | of_the_whole
    for path in ROOT.glob("tests/test_*.py"):
        assert (ROOT / "jobmond" / path.name.removeprefix("test_")).exists()
