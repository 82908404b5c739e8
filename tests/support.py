"""What many tests share: running the command, and finding programs and samples."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
LAB = ROOT / "tests" / "lab"
JOBMOND = [sys.executable, "-W", "error", "-m", "jobmond"]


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


def jobmond(*arguments, stdin=None, timeout=90, **env):
    """Runs the real command. No outcome may be a traceback."""
    done = subprocess.run(
        [*JOBMOND, *map(str, arguments)],
        input=stdin or "",
        capture_output=True,
        text=True,
        timeout=timeout,
        env=environment(**env),
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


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
