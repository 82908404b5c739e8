"""`build-rpm --python`: the package for EL8, which holds pyparsing and psutil."""

import json
import platform
import subprocess

import pytest

from tests.packaging import packages
from tests.packaging.packages import PACKAGING, output
from tests.support import dry_run, need, unavailable

pytestmark = [pytest.mark.live, pytest.mark.slow]

LIBRARIES = ("psutil", "pyparsing")
VENV = ("/usr/bin/python3", "-m", "venv")
# Every option of our units that EL8's systemd 239 has, by its load-fragment-gperf.gperf.m4.
KNOWN_TO_EL8 = """
    After AmbientCapabilities CapabilityBoundingSet CPUWeight Description DeviceAllow DevicePolicy
    Documentation EnvironmentFile ExecReload ExecStart IOSchedulingClass IOSchedulingPriority
    KillMode ListenStream LockPersonality MemoryDenyWriteExecute MemoryMax NoNewPrivileges
    OnCalendar OOMScoreAdjust PrivateDevices PrivateTmp ProtectControlGroups ProtectHome
    ProtectKernelModules ProtectKernelTunables ProtectSystem ReadOnlyPaths ReadWritePaths
    RemoveOnStop Requires Restart RestartPreventExitStatus RestartSec RestrictAddressFamilies
    RestrictNamespaces RestrictRealtime RestrictSUIDSGID RuntimeDirectory SocketMode StateDirectory
    StateDirectoryMode SystemCallArchitectures SystemCallErrorNumber SystemCallFilter TasksMax Type
    UMask User WantedBy Wants WatchdogSec
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An interpreter that has pip, and neither library."""
    need("rpmbuild")
    folder = tmp_path_factory.mktemp("python")
    if subprocess.run([*VENV, folder], capture_output=True).returncode:
        unavailable("the system's Python cannot make a virtual environment")
    return folder / "bin" / "python3"


@pytest.fixture(scope="module")
def bundled(python, tmp_path_factory):
    """Built as the manual says to on a host without a network."""
    wheels = tmp_path_factory.mktemp("wheels")
    download = [python, "-m", "pip", "download", "--retries=1", "--dest", wheels, *LIBRARIES]
    if subprocess.run(download, capture_output=True).returncode:
        unavailable("pip cannot fetch psutil and pyparsing")
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    return packages.build(tmp_path_factory.mktemp("rpms"), "--python", python, **offline)


def test_it_is_for_one_architecture_and_needs_only_its_interpreter(bundled, python):
    assert bundled.binary.name.endswith(f".{platform.machine()}.rpm")
    required = output("rpm", "-qp", "--requires", bundled.binary).splitlines()
    assert {line for line in required if "python" in line} == {str(python)}
    provided = output("rpm", "-qp", "--provides", bundled.binary)
    assert ".so" not in provided
    assert all(f"bundled(python3dist({name})) = " in provided for name in LIBRARIES)
    assert "%" not in output("rpm", "-qp", "--scripts", bundled.binary)


def test_rebuilt_as_on_el8_it_installs_runs_and_goes(bundled, python, host, tmp_path):
    package = packages.rpmbuild(
        tmp_path, "jobmond", "--define", "rhel 8", "--rebuild", bundled.source
    )
    host.run(*VENV, "--without-pip", python.parents[1])
    for name in LIBRARIES:
        assert "No module" in host.attempt(python, "-Ic", f"import {name}").stderr
    host.install(package)

    demo = host.run("jobmond", "--demo", "--dry-run", "--format", "json")
    assert len(json.loads(demo)["jobs"]) == len(dry_run("--demo")["jobs"]) > 0
    for name, words in zip(LIBRARIES, ("Redistribution and use", "Permission is hereby granted")):
        assert words in host.run("cat", f"/usr/share/licenses/jobmond/LICENSE.{name}")
    units = host.run("sh", "-c", "cat /usr/lib/systemd/system/jobmond*").splitlines()
    options = {line.partition("=")[0] for line in units if line[:1].isalpha()}
    assert options <= set(KNOWN_TO_EL8.split())

    host.write("/etc/sysconfig/jobmond", 'OPTIONS="--backend node --target 127.0.0.1:8649"')
    host.run("systemctl", "start", "jobmond")
    pid = host.show("jobmond", "MainPID")
    assert host.run("cat", f"/proc/{pid}/cmdline").startswith(f"{python}\0")
    loaded = host.run("jobmond", "topology", "--", "sh", "-c", "cat /proc/$PPID/maps")
    assert "/jobmond/psutil/_psutil_linux" in loaded

    host.rpm("--erase", "jobmond")
    assert host.run("find", "/usr/share", "/usr/lib64", "-maxdepth", "1", "-name", "jobmond") == ""


@pytest.mark.parametrize(
    ("named", "status", "words"),
    [
        ("python3", 2, "a full path"),
        ("", 2, "a full path"),
        ("/opt/my python", 2, "a full path"),
        ("/opt/none/python3", 1, "missing, or older than Python 3.9"),
    ],
)
def test_an_interpreter_that_cannot_serve_is_refused(tmp_path, named, status, words):
    command = [PACKAGING / "build-rpm", f"--python={named}", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and words in done.stderr
    assert not (tmp_path / "out").exists()
