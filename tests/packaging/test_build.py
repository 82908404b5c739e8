"""The packages as files."""

import shutil
import subprocess

import pytest

from jobmond.polling import bundled
from tests.packaging.packages import PACKAGING, output
from tests.support import ROOT, need

pytestmark = [pytest.mark.live, pytest.mark.slow]


def test_rpmlint_finds_nothing(built):
    need("rpmlint")
    report = output("rpmlint", "--strict", "--config", PACKAGING / "rpmlint.toml", *built)
    assert "0 errors, 0 warnings" in report


def test_it_holds_all_the_code_and_no_bytecode(built):
    prefix = "/usr/share/jobmond/"
    listed = output("rpm", "-qlp", built.binary).splitlines()
    shipped = {path.removeprefix(prefix) for path in listed if path.startswith(prefix)}
    packages = [ROOT / "jobmond", *ROOT.glob("plugins/jobmond_*")]
    assert len(packages) > len(bundled.BUNDLED)
    code = {str(path.relative_to(top.parent)) for top in packages for path in top.rglob("*.py")}
    assert code | {"jobmond/topology/page.css", "prometheus-rules.yml"} <= shipped
    assert not [path for path in shipped if "__pycache__" in path]


def test_it_is_tied_to_no_version_of_python(built):
    assert built.binary.name.endswith(".noarch.rpm")
    lines = output("rpm", "-qp", "--requires", built.binary).splitlines()
    names = {line.split()[0] for line in lines if not line.startswith(("rpmlib(", "config("))}
    interpreters = {"/bin/sh", "/usr/bin/python3"}
    assert names - interpreters == {"python3", "python3-psutil", "python3-pyparsing", "systemd"}


def test_no_scriptlet_has_an_undefined_macro(built):
    scripts = output("rpm", "-qp", "--scripts", built.binary)
    assert "systemctl" in scripts and "%" not in scripts


def test_a_spec_of_another_version_is_refused(tmp_path):
    need("rpmbuild")
    shutil.copytree(PACKAGING, tmp_path / "packaging")
    (tmp_path / "jobmond").mkdir()
    (tmp_path / "jobmond/__init__.py").write_text('__version__ = "99.0"\n')
    command = [tmp_path / "packaging/build-rpm", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "says 99.0" in done.stderr


def test_the_folder_must_be_named():
    done = subprocess.run([PACKAGING / "build-rpm"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "build-rpm: usage: build-rpm [--python PATH] OUTDIR\n",
    )
