r"""Runs a scheduler's commands: no shell, an environment of our own, and limits on time and size.

A backend has one as `self.runner`.

>>> Runner(folders=[], timeout=20, max_bytes=1 << 20).run(["echo", "$HOME"])
b'$HOME\n'
"""

from __future__ import annotations

import contextlib
import fcntl
import io
import os
import re
import selectors
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from typing import Union

from jobmond.errors import ReadError, ReadTimeout, explain

__all__ = ["CommandError", "Runner", "inherited"]

# Schedulers' clients filter their output by variables such as SQUEUE_USERS, so few are passed on.
ALWAYS_INHERITED = ("HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", "KRB5CCNAME")
STDERR_BYTES_KEPT = 4096
PIPE_BYTES = 1 << 20
PIECE_BYTES = 1 << 17
F_SETPIPE_SZ = 1031  # fcntl has the name only from Python 3.10
_COMPLAINT = re.compile(r"^.*\b(?:error|fatal|failed|cannot|unable|denied)\b.*", re.I | re.M)

Fatal = Union[str, re.Pattern[str], None]


def inherited(*names: str) -> dict[str, str]:
    """Those of our own environment variables that are set."""
    return {name: os.environ[name] for name in names if name in os.environ}


class CommandError(ReadError):
    """A command that failed. `status` is its exit status, and `stderr` the end of what it said."""

    def __init__(self, command: str, status: int, stderr: str) -> None:
        last_line = stderr.strip().rpartition("\n")[2].strip()[:300] or "no message"
        ending = f"was killed by signal {-status}" if status < 0 else f"failed (exit {status})"
        super().__init__(f"{command} {ending}: {last_line}")
        self.status = status
        self.stderr = stderr


class Runner:
    """Finds commands in `folders` and then on the PATH."""

    def __init__(self, folders: Sequence[str], timeout: float, max_bytes: int) -> None:
        self.path = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)])
        self.timeout = timeout
        self.max_bytes = max_bytes
        self._children: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._unkillable: list[subprocess.Popen[bytes]] = []
        self._closed = False
        self._complaints: dict[str, str] = {}  # by command

    def find(self, command: str) -> str | None:
        return shutil.which(command, path=self.path)

    def run(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, fatal: Fatal = None
    ) -> bytes:
        """The command's output. `fatal` is text on stderr, or a pattern, that means failure."""
        output = io.BytesIO()  # a join would hold all of it twice
        output.writelines(self.stream(argv, env, fatal))
        return output.getvalue()

    def stream(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, fatal: Fatal = None
    ) -> Generator[bytes, None, None]:
        """Like `run`, in pieces. The command starts at the first piece; failure comes last."""
        child = self._start(argv, env or {})
        try:
            stderr = yield from self._drain(child, argv[0])
        finally:
            self._end(child)
        is_fatal = fatal and (fatal in stderr if isinstance(fatal, str) else fatal.search(stderr))
        if child.returncode != 0 or is_fatal:
            raise CommandError(argv[0], child.returncode, stderr)
        if complaint := _COMPLAINT.search(stderr):
            self._complaints[argv[0]] = complaint[0].strip()[:300]

    def take_complaints(self) -> list[str]:
        """A warning for each command that has succeeded but printed an error, since last asked."""
        complaints, self._complaints = self._complaints, {}
        return [
            f"{command} exited with 0, but its output may be incomplete: {line}"
            for command, line in complaints.copy().items()
        ]

    def await_leftovers(self) -> None:
        """Returns once the commands that could not be killed have ended, which may be never."""
        for child in self._unkillable:
            child.wait()

    def close(self) -> None:
        """End every running command, and start no more."""
        with self._lock:
            self._closed = True
            children = list(self._children)
        for child in children:
            _kill_group(child)

    def _start(self, argv: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        program = self.find(argv[0])
        if program is None:
            raise ReadError(f"{argv[0]} is not on the PATH; name its folder in BATCH_PATH")
        with self._lock:
            if self._closed:
                raise ReadError(f"{argv[0]} was not started: jobmond is stopping")
            try:
                child = subprocess.Popen(
                    [program, *argv[1:]],
                    env={**inherited(*ALWAYS_INHERITED), "PATH": self.path, "LC_ALL": "C", **env},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            except OSError as error:
                raise ReadError(f"cannot run {program}: {explain(error)}") from None
            self._children.add(child)
        return child

    def _drain(self, child: subprocess.Popen[bytes], command: str) -> Generator[bytes, None, str]:
        """Yields stdout and returns the end of stderr."""
        assert child.stdout and child.stderr
        advice = "check the scheduler, or raise BATCH_TIMEOUT"
        too_slow = ReadTimeout(f"{command} timed out after {self.timeout:g} s; {advice}")
        deadline = time.monotonic() + self.timeout
        stderr, size = b"", 0
        with contextlib.suppress(OSError):  # the kernel may allow no pipe as large
            fcntl.fcntl(child.stdout, F_SETPIPE_SZ, PIPE_BYTES)
        with selectors.DefaultSelector() as pipes:
            pipes.register(child.stdout, selectors.EVENT_READ)
            pipes.register(child.stderr, selectors.EVENT_READ)
            while pipes.get_map():
                if time.monotonic() >= deadline:
                    raise too_slow
                for pipe, _ in pipes.select(deadline - time.monotonic()):
                    piece = os.read(pipe.fd, PIECE_BYTES)
                    size += len(piece)
                    if size > self.max_bytes:
                        raise too_large(command, self.max_bytes)
                    if not piece:
                        pipes.unregister(pipe.fileobj)
                    elif pipe.fileobj is child.stderr:
                        stderr = (stderr + piece)[-STDERR_BYTES_KEPT:]
                    else:
                        paused = time.monotonic()
                        yield piece
                        deadline += time.monotonic() - paused  # our own parsing does not count
                        if len(piece) < 1 << 15:  # waking for each line costs more than parsing it
                            time.sleep(0.005)
        try:
            child.wait(max(deadline - time.monotonic(), 0.1))
        except subprocess.TimeoutExpired:
            raise too_slow from None
        return stderr.decode(errors="replace")

    def _end(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdout and child.stderr
        _kill_group(child)
        child.stdout.close()
        child.stderr.close()
        with self._lock:
            self._children.discard(child)
            killed = (*self._unkillable, child)
            self._unkillable = [process for process in killed if process.poll() is None]


def too_large(source: str, max_bytes: int) -> ReadError:
    advice = "if that is right, raise MAX_REPLY_MB"
    return ReadError(f"{source} gave more than {max_bytes >> 20} MiB; {advice}")


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    # A process stuck on a dead file server cannot be killed; do not hang with it.
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(0.5)
