import sys

import psutil
import pytest

from jobmond.errors import ReadError, ReadTimeout
from jobmond.toolkit.runner import Runner
from tests.support import eventually, is_gone


def test_arguments_stay_text_and_the_environment_is_our_own(monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "nobody")
    runner = Runner([], 30, 10_000)
    assert runner.run(["echo", "$(id); *"]) == b"$(id); *\n"
    environment = runner.run(["env"], {"OURS": "1"})
    assert b"OURS=1" in environment and b"SQUEUE" not in environment


def test_a_timeout_ends_the_whole_group(tmp_path):
    with pytest.raises(ReadTimeout, match="sh timed out after 1 s"):
        Runner([], 1, 10_000).run(
            ["sh", "-c", 'sleep 600 & echo $! >"$0"; wait', str(tmp_path / "pid")]
        )
    eventually(lambda: is_gone(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["yes"], "more than 1 MiB"),
        (["no-such-command"], "BATCH_PATH"),
        ([sys.executable, "-c", "raise SystemExit('first\\nthe cause')"], r"\(exit 1\): the cause"),
        (["sh", "-c", "echo bad format >&2"], r"\(exit 0\): bad format"),
    ],
)
def test_failures(argv, cause):
    before = psutil.Process().num_fds()
    with pytest.raises(ReadError, match=cause):
        Runner([], 30, 1 << 20).run(argv, fatal="bad format")
    assert psutil.Process().num_fds() == before
