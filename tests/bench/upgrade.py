"""This tree against the last release: its start-up, and taking over that release's history.

.venv/bin/python -m tests.bench.upgrade [--millions N] [--release COMMIT]
"""

import argparse
import contextlib
import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jobmond.history import migrations
from tests.bench import history
from tests.bench.polls import row
from tests.released.releases import WITH_HISTORY
from tests.support import ROOT, environment


def start(tree, *words):
    command = [sys.executable, "-m", "jobmond", *map(str, words)]
    env = environment(PYTHONPATH=f"{tree}:{tree}/plugins", PYTHONDONTWRITEBYTECODE="")
    return subprocess.Popen(command, cwd=tree, env=env, stdout=subprocess.PIPE)


def output(tree, *words):
    with start(tree, *words) as process:
        printed = process.stdout.read()
    assert process.returncode == 0
    return printed


def seconds_of(tree, *words):
    began = time.perf_counter()
    output(tree, *words)
    return time.perf_counter() - began


def start_up(release):
    turns = [[seconds_of(tree, "--version") for tree in (release, ROOT)] for _ in range(41)]
    before, now = map(statistics.median, zip(*turns))
    row("`--version`", f"{1000 * now:.0f} ms, {now / before:.2f} of the release's time")


def holds(now, before):
    """A later release may have more keys, and add up in another order."""
    if isinstance(before, dict):
        return all(holds(now[key], before[key]) for key in before)
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return abs(now - before) < 1e-4 if isinstance(before, float) else now == before


def format_of(path):
    with contextlib.closing(sqlite3.connect(path)) as stored:
        return stored.execute("PRAGMA user_version").fetchone()[0]


def migration(release, folder, number):
    path, accounting = folder / "history.sqlite", folder / "sacct"
    flags = "--history", path, "-c", os.devnull
    report = "report", "--until", history.stamp(history.END), "--format", "json", *flags
    with accounting.open("w") as file:
        file.write(history.SACCT)
        file.writelines(map(history.sacct, history.runs(number)))
    output(release, "import", accounting, *flags)
    before = json.loads(output(release, *report))

    def is_same(tree):
        return holds(json.loads(output(tree, *report)), before)

    assert is_same(ROOT)

    # An import migrates an older history. This one brings a run that it has already, and
    # leaves out its billing, which an older release did not store and the report would note.
    again = re.sub(r"billing=\d+,", "", history.sacct(next(history.runs(number))))
    accounting.write_text(history.SACCT + again)
    if format_of(path) == migrations.newest():
        output(ROOT, "import", accounting, *flags)
        assert not list(folder.glob("history.sqlite.*")) and is_same(release) and is_same(ROOT)
        result = f"none is needed, as both write format {format_of(path)}; same report from both"
        row(f"migration of {number:,} runs", result)
        return

    copy = folder / "history.sqlite.copying"
    with start(ROOT, "import", accounting, *flags) as process:
        while not (copy.exists() and copy.stat().st_size > path.stat().st_size / 2):
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert copy.exists() and is_same(release) and is_same(ROOT)

    seconds = seconds_of(ROOT, "import", accounting, *flags)
    assert len(list(folder.glob("history.sqlite.format-*"))) == 1 and not copy.exists()
    assert is_same(ROOT)
    row(f"migration of {number:,} runs, after one that was killed", f"{seconds:.1f} s; same report")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=1)
    releases = {release.name: release for release in WITH_HISTORY}
    parser.add_argument("--release", choices=releases, default=WITH_HISTORY[-1].name)
    arguments = parser.parse_args()
    runs = int(arguments.millions * 10**6)
    with tempfile.TemporaryDirectory() as scratch:
        tree = releases[arguments.release].unpack(Path(scratch, "release"))
        start_up(tree)
        migration(tree, Path(scratch), runs)
