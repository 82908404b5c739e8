import os
import shutil
import subprocess
import sys

from tests.support import ROOT

SOURCES = ("jobmond", "plugins", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")


def test_it_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", installed, source], check=True)

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    for package in (ROOT / "jobmond", *ROOT.glob("plugins/jobmond_*")):
        assert files(installed / package.name) == files(package)
    env = {**os.environ, "PYTHONPATH": str(installed)}
    command = [installed / "bin/jobmond", "--demo", "--dry-run", "--all"]
    assert b"jobmond_workqueue_up" in subprocess.check_output(command, env=env, cwd=tmp_path)
