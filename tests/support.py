"""What many tests share: running the command, and finding programs and samples."""

import contextlib
import gc
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

from jobmond import cli
from jobmond.daemon import life

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
LAB = ROOT / "tests" / "labs"
JOBMOND = [sys.executable, "-W", "error", "-m", "jobmond"]
# An account that may write only its own files, but can read this checkout wherever that is.
NOBODY = 65534
AS_NOBODY = [
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]
# These commands set an alarm, or watch their own children. These variables count from the start.
NEEDS_A_PROCESS = {"web-query", "topology", "TZ", "LC_ALL", "PYTHONPATH", "TMPDIR"}


def environment(**changes):
    """Ours, without anything that would point jobmond at a real site or at systemd."""
    foreign = (
        "CATALOG_",
        "SLURM_",
        "SGE_ROOT",
        "SGE_CELL",
        "LSF_",
        "NOTIFY_SOCKET",
        "INVOCATION_ID",
        "STATE_DIRECTORY",
    )
    kept = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
    ours = {
        "PYTHONPATH": f"{ROOT}:{ROOT / 'plugins'}",
        "TZ": "UTC",
        "SLURM_CONF": os.devnull,  # without one, Slurm's commands ask DNS for a controller
    }
    return {**kept, **ours, **changes}


def jobmond(*arguments, stdin=None, **env):
    """Runs the real command, in this process where that makes no difference."""
    words = list(map(str, arguments))
    if NEEDS_A_PROCESS.intersection([*words, *env]):
        return as_process(*words, stdin=stdin, **env)
    stdout, stderr = io.StringIO(), io.StringIO()
    with tempfile.TemporaryFile() as typed, _restored_afterwards():
        typed.write((stdin or "").encode())
        typed.seek(0)
        with (
            open(typed.fileno(), closefd=False) as reader,
            mock.patch.multiple(sys, stdin=reader, stdout=stdout, stderr=stderr),
            mock.patch.dict(os.environ, environment(**env), clear=True),
            mock.patch.object(life, "go_into_background", side_effect=AssertionError("as_process")),
        ):
            try:
                status = cli.main(words)
            except SystemExit as leaving:  # as after --help
                status = leaving.code
    return subprocess.CompletedProcess(words, status, stdout.getvalue(), stderr.getvalue())


@contextlib.contextmanager
def _restored_afterwards():
    """Undoes what a command does to its process, such as loading a site's own backends."""
    path, handler, threshold = sys.path[:], signal.getsignal(signal.SIGTERM), gc.get_threshold()
    try:
        yield
    finally:
        sys.path[:] = path
        signal.signal(signal.SIGTERM, handler)
        gc.set_threshold(*threshold)
        for name in [name for name in sys.modules if name.startswith("jobmond_")]:
            if ROOT not in Path(sys.modules[name].__file__).parents:
                del sys.modules[name]


def as_process(*arguments, stdin=None, prefix=(), **env):
    """Runs the real command in a process of its own. No outcome may be a traceback."""
    done = subprocess.run(
        [*prefix, *JOBMOND, *map(str, arguments)],
        input=stdin or "",
        capture_output=True,
        text=True,
        timeout=90,
        env=environment(**env),
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def as_json(*words, status=0, **options):
    done = jobmond(*words, "--format", "json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def by_name(rows, *keys):
    return {row["name"]: tuple(row[key] for key in keys) for row in rows}


def dry_run(*arguments, status=0, **options):
    """The JSON of a dry run, with its metrics' values and its jobs also indexed."""
    done = jobmond("--dry-run", "--format", "json", *arguments, **options)
    assert done.returncode == status, done.stderr
    result = json.loads(done.stdout)
    result["value"] = {metric["name"]: metric["value"] for metric in result["metrics"]}
    result["job"] = {job["id"]: job for job in result["jobs"]}
    result["stderr"] = done.stderr
    return result


def unavailable(reason):
    """Skips the test, except in CI, where everything has to be there."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
            unavailable(f"{program} is not installed")


def need_root():
    if os.geteuid() != 0:
        unavailable("needs root, for namespaces or other accounts")


def public_sample(name):
    """Other people's output is not ours to ship; it is read beside the checkout, if it is there."""
    folder = os.environ.get("JOBMOND_PUBLIC_SAMPLES", ROOT.parent / "shared/samples/public")
    if not (Path(folder) / name).exists():
        pytest.skip(f"the public sample {name} is absent")
    return Path(folder) / name


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    """The condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.1)
    return result


def is_gone(pid):
    """A zombie counts, since not every machine's first process collects them."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
