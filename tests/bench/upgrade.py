"""This tree against the last release: its start-up, and the migration of that release's history.

.venv/bin/python -m tests.bench.upgrade [--millions N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import history
from tests.bench.polls import row
from tests.released.releases import RELEASES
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
    row("`--version`", f"{1000 * now:.0f} ms, {now / before:.2f} of the last release's time")


def holds(now, before):
    """A later release may have more keys, and add up in another order."""
    if isinstance(before, dict):
        return all(holds(now[key], before[key]) for key in before)
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return abs(now - before) < 1e-4 if isinstance(before, float) else now == before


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

    # An import migrates the history. This one brings a run that it has already.
    accounting.write_text(history.SACCT + history.sacct(next(history.runs(number))))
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
    runs = int(parser.parse_args().millions * 10**6)
    with tempfile.TemporaryDirectory() as scratch:
        tree = RELEASES[-1].unpack(Path(scratch, "release"))
        start_up(tree)
        migration(tree, Path(scratch), runs)
