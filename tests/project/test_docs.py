"""The manual says what the program does."""

import doctest
import re
import runpy
import shlex
import subprocess
import sys

import pytest

from jobmond.cli import COMMANDS, parser_of
from tests.support import ROOT, dry_run, environment, jobmond

README = ROOT / "README.md"
GUIDE = sorted((ROOT / "docs/guide").glob("*.md"))
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCES = runpy.run_path(str(ROOT / "scripts/references.py"))["FILES"]


@pytest.mark.parametrize("path", REFERENCES)
def test_a_generated_file_is_current(path):
    assert (ROOT / path).read_text() == REFERENCES[path](), "run scripts/references.py"


def test_the_commented_settings_are_the_defaults(tmp_path):
    uncommented = re.sub(r"(?m)^#(?=[A-Z_]+ :)", "", (ROOT / "conf/jobmond.conf").read_text())
    (tmp_path / "all.conf").write_text(uncommented)
    assert uncommented.count("\nVERDICT") > 5
    assert dry_run("--demo", "-c", tmp_path / "all.conf")["stderr"] == ""


def test_every_graph_is_in_the_reference():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/metrics.md").read_text()))
    for metric in dry_run("--demo")["metrics"]:
        if metric["type"] != "string":
            prefix = r"^[a-z]+_[a-z]+_((queue|account|gpu|licence)_[a-z0-9]+_)?"
            names = metric["name"].split("_", 2)[2], re.sub(prefix, "", metric["name"])
            assert listed & {re.sub(r"^up_.*", "up_NAME", name) for name in names}


def test_the_examples_output_is_real():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/examples.py", "--check"],
        capture_output=True,
        text=True,
        env=environment(TZ="Asia/Tokyo", COLUMNS="40"),
    )
    assert done.returncode == 0, f"run scripts/examples.py\n{done.stdout}{done.stderr}"


def test_the_guide_is_short():
    assert len(GUIDE) > 4 and sum(len(page.read_text().split()) for page in GUIDE) < 8000


def test_the_readmes_scripts_run():
    lines = re.findall(r"(?m)^    (\w+/.*)", README.read_text())
    assert len(lines) > 1
    for program, *words in (shlex.split(line, comments=True) for line in lines):
        assert (ROOT / program).stat().st_mode & 0o100
        if program == "scripts/jobmond":
            assert "Nothing was sent" in jobmond(*words).stdout


def test_the_commands_to_copy_exist():
    text = "\n".join(page.read_text() for page in (README, *GUIDE))
    typed = re.findall(r"(?m)^    (?:.* -- )?jobmond (.*)", text)
    quoted = re.findall(r"`jobmond ([a-z-][^`]*)`", text)
    assert len(typed) > 10 and len(quoted) > 5
    for words in (shlex.split(line, comments=True) for line in typed + quoted):
        name = words.pop(0) if words[0] in COMMANDS else ""
        parser_of(name).parse_args(words)


def test_the_guides_settings_exist():
    text = "\n".join(page.read_text() for page in (README, *GUIDE))
    named = set(re.findall(r"\b([A-Z]+(?:_[A-Z]+)*) : ", text))
    named |= set(re.findall(r"`((?:ALERT|BATCH|HIDE|HISTORY|NOTIFY|VERDICT)_[A-Z_]+)`", text))
    declared = set(re.findall(r"(?m)^#([A-Z_]+) :", (ROOT / "conf/jobmond.conf").read_text()))
    assert len(named) > 10 and named <= declared


def test_the_readme_leads_to_every_page():
    linked = {ROOT / target for target in re.findall(r"\]\(([^)#]+)", README.read_text())}
    assert set(PAGES) - linked == {README}


def test_pages_that_code_and_man_pages_name_exist():
    folders = "jobmond", "plugins", "packaging", "scripts", "conf"
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {
        page.decode()
        for path in files
        if path.suffix != ".pyc"
        for page in re.findall(rb"\bdocs/[\w/-]+(?:\.md)?", path.read_bytes())
    }
    assert len(named) > 5 and [page for page in named if not (ROOT / page).exists()] == []


def test_the_packages_carry_the_pages_that_their_man_pages_name():
    whole, web = re.findall(r"(?m)^%doc (.*)", (ROOT / "packaging/jobmond.spec").read_text())
    assert whole == "README.md docs"
    named = set(re.findall(r"\w+\.md", (ROOT / "packaging/jobmond-web.8").read_text()))
    assert named == {page.rpartition("/")[2] for page in web.split()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_python_example():
    assert doctest.testfile(str(ROOT / "docs/reference/backends.md"), module_relative=False) == (
        0,
        3,
    )


def test_the_manuals_backend_runs(conf, tmp_path):
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/own-backend.md").read_text(), re.S
    )
    (tmp_path / "jobmond_myq.py").write_text(code)
    (tmp_path / "myq").write_text(
        '#!/bin/sh\n[ "$2" ] && printf "17 run $2 4\\noops\\n18 wait user2 2\\n" || echo 7'
    )
    (tmp_path / "myq").chmod(0o755)
    path = conf(PLUGIN_PATH=tmp_path, BATCH_PATH=tmp_path, MYQ_POOL="blue")
    result = dry_run("-c", path, "--backend", "myq")
    value = {name.removeprefix("jobmond_myq_"): value for name, value in result["value"].items()}
    assert (value["cores_used"], value["jobs_queued"], value["owners"]) == (4, 1, 2)
    assert value["records_skipped"] == 1 and " owner=blue " in value["job_0_17"]
    assert (value["licences_free"], value["up_licences"]) == (7, 1)
    assert "no setting" not in result["stderr"]
