"""A throw-away copy of this machine, with its own accounts, processes, network and systemd."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.support import eventually, need, need_root, unavailable

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "LC_ALL": "C.UTF-8"}
NAMESPACES = ("--mount", "--pid", "--net", "--ipc", "--uts", "--cgroup")
SYSTEMD = ("/usr/lib/systemd/systemd", "--unit=basic.target", "--log-target=journal")


class Sandbox:
    def __init__(self, pid):
        self._enter = ["nsenter", f"--target={pid}", *NAMESPACES, "--root", "--wd"]

    def attempt(self, *argv, stdin=b""):
        command = [*self._enter, *map(str, argv)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, env=ENVIRONMENT, timeout=60
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def run(self, *argv, stdin=b""):
        done = self.attempt(*argv, stdin=stdin)
        assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, path, content, mode="644"):
        data = content.read_bytes() if isinstance(content, Path) else content.encode()
        self.run("install", "-D", "-m", mode, "/dev/fd/0", path, stdin=data)

    def exists(self, path):
        return self.attempt("test", "-e", path).returncode == 0

    def rpm(self, *argv):
        """Dependencies are not checked: on Debian, rpm's database knows of no other package."""
        done = self.attempt("rpm", "--nodeps", *argv)
        # rpm exits 0 after most scriptlets' failures, and ours carry on after a command's.
        complaints = [
            line
            for line in done.stderr.splitlines()
            if any(word in line.lower() for word in ("fail", "error", "not found", "no such"))
        ]
        assert done.returncode == 0 and not complaints, done.stderr

    def install(self, package):
        self.write("/tmp/package.rpm", package)
        self.rpm("--upgrade", "/tmp/package.rpm")

    def show(self, unit, key):
        return self.run("systemctl", "show", "--value", "--property", key, unit)

    def enabled(self, unit):
        return self.attempt("systemctl", "is-enabled", unit).stdout.strip() == "enabled"


@contextlib.contextmanager
def sandbox(systemd=True):
    """Without systemd, it is like the chroot in which a node's image is built."""
    need("unshare", "nsenter", "setpriv", "ip", "rpm", "systemctl", "systemd-sysusers")
    need_root()
    if subprocess.run(["/usr/bin/python3", "-Ic", "import psutil, pyparsing"]).returncode:
        unavailable("the system's Python lacks psutil or pyparsing")
    with tempfile.TemporaryDirectory() as folder, _own_cgroup() as cgroup:
        join = ["sh", "-c", 'echo 0 >"$0" && exec "$@"', cgroup / "cgroup.procs"]
        boot = ["unshare", *NAMESPACES, "--kill-child", Path(__file__).with_name("boot"), folder]
        with subprocess.Popen(
            [*join, *boot, *(SYSTEMD if systemd else ("sleep", "infinity"))],
            env={**ENVIRONMENT, "container": "other"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as outside:
            if (line := outside.stdout.readline()) != b"ready\n":
                outside.kill()
                unavailable(f"cannot make a throw-away root: {line.decode()}")
            (first,) = psutil.Process(outside.pid).children()
            try:
                box = Sandbox(first.pid)
                if systemd:
                    start = ("systemctl", "start", "systemd-journald.service")
                    eventually(lambda: box.attempt(*start).returncode == 0)
                yield box
            finally:
                first.send_signal(signal.SIGKILL)  # and with pid 1, all that runs inside


@contextlib.contextmanager
def _own_cgroup():
    """Below the one that we are in. The inner systemd sees and manages only this."""
    mounts = [
        mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"
    ]
    if not mounts or not os.access(mounts[0], os.W_OK):
        unavailable("needs a writable cgroup v2 tree")
    ours = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    cgroup = tempfile.mkdtemp(prefix="jobmond-test-", dir=mounts[0] + ours)
    try:
        yield Path(cgroup)
    finally:
        eventually(lambda: "populated 0" in Path(cgroup, "cgroup.events").read_text())
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)
