"""The manual's figures can be measured again: at a tiny size, each benchmark runs to its end.

Those of the page and the node backend are left out, since they fail on a slow machine.
"""

import subprocess
import sys

import pytest

from tests.support import ROOT, environment, need

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("command", "programs", "result"),
    [
        ("history --millions 0.001", (), "| 1,000 | jobs ID |"),
        ("imports --runs 200", (), "bytes a run"),
        ("upgrade --millions 0.001", (), "same report"),
        ("mishaps --sites 1 --polls 100", (), "| faults | 0 |"),
        ("soak --polls 3", (), " files"),
        ("prometheus 30", ("gmond",), "100 users, "),
        ("profiles 30", ("gmond",), "profiles add "),
        ("polls --jobs 30 --only torque", ("gmond", "gmetad"), "| 100.00% | 100.00% |"),
    ],
)
def test_a_benchmark_runs(command, programs, result):
    need(*programs)
    words = [sys.executable, "-m", *f"tests.bench.{command}".split()]
    done = subprocess.run(words, cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert result in done.stdout
