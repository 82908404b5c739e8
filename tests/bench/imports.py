"""What it costs that imports can be undone, as ratios to a first import.

.venv/bin/python -m tests.bench.imports [--runs N] [--baseline CHECKOUT]

The baseline is a checkout of an earlier release, whose imports left no trace.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench import history
from tests.bench.polls import row
from tests.support import ROOT


def cost(code, path, *words):
    """The CPU seconds of `jobmond import`, and the size of the history afterwards."""
    command = [sys.executable, "-m", "jobmond", "import", "-c", os.devnull, "--history", path]
    env = {**os.environ, "PYTHONPATH": f"{code}:{code}/plugins"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, *words], env=env, cwd=code, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), path.stat().st_size


def steps(code, folder, source):
    path, second = folder / "history.sqlite", folder / "second.sqlite"
    yield "first import", cost(code, path, source)
    yield "the same file again", cost(code, path, source)
    if code == ROOT:
        yield "merging it into a new history", cost(code, second, path)
        yield "undo of the second import", cost(code, path, "--undo", "2")
        yield "undo of the first", cost(code, path, "--undo", "1")


def least_of_three(codes, source):
    found = {}
    for code in codes * 3:
        with tempfile.TemporaryDirectory() as folder:
            for name, figures in steps(code, Path(folder), source):
                found[code, name] = min(figures, found.get((code, name), figures))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    checkouts = [*filter(None, [arguments.baseline]), ROOT]
    with tempfile.NamedTemporaryFile("w") as saved:
        saved.writelines([history.SACCT, *map(history.sacct, history.runs(arguments.runs))])
        saved.flush()
        costs = least_of_three(checkouts, saved.name)
    first_seconds, first_size = costs[checkouts[0], "first import"]
    row("code", "what", "CPU time", "file size")
    row(*["---"] * 4)
    for (checkout, what), (seconds, size) in costs.items():
        whose = "this" if checkout == ROOT else "baseline"
        row(whose, what, f"{seconds / first_seconds:.2f}", f"{size / first_size:.3f}")
    print(f"1 is {first_seconds:.1f} s, and {first_size / arguments.runs:.0f} bytes a run")
