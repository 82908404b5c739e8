"""The file that node_exporter reads. Each backend has a part of it.

The head node's daemon and the node service read the same settings, so two processes may keep one
file. Each carries the other's parts over. A comment says whose each part is, and how long it holds.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jobmond.errors import explain
from jobmond.prometheus import names, text
from jobmond.prometheus.text import Sample
from jobmond.toolkit import files, threads

MAX_CHARACTERS = 16 << 20
FORGET_SECONDS = 86400  # for so long, another daemon that has gone is shown as down
LOCK_TRIES = 50
_COMMENT = re.compile(r"(?m)^# The part (\w+) is daemon (\w+)'s, and holds until (\d{1,12})$")


class Part(NamedTuple):
    daemon: str
    until: int
    samples: Sequence[Sample]

    @property
    def is_up(self) -> bool:
        said = [sample.value for sample in self.samples if sample.name == names.UP.name]
        return said == ["1"] and time.time() <= self.until

    def as_down(self) -> Part:
        kept = [family.name for family in names.ALWAYS]
        return self._replace(
            samples=[
                sample._replace(value="0") if sample.name == names.UP.name else sample
                for sample in self.samples
                if sample.name in kept
            ]
        )


def parts_in(path: str) -> dict[str, Part]:
    """By backend. Raises OSError if the file is there, but cannot be read."""
    if not os.path.isfile(path):
        return {}
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        content = file.read(MAX_CHARACTERS)
    samples = text.read(content)
    return {
        backend: Part(daemon, int(until), [line for line in samples if line.backend == backend])
        for backend, daemon, until in _COMMENT.findall(content)
    }


class TextFile:
    """Writes in a thread of its own, since a disk may hang. Only the latest parts wait for it.

    `daemon` stays the same over a restart, so that a backend that is no longer polled is dropped.
    """

    def __init__(self, path: str, daemon: str) -> None:
        self.path = path
        self._daemon = daemon
        self._lock = threading.Lock()
        self._parts: dict[str, Part] = {}
        self._has_changed = False
        self._writer: threading.Thread | None = None
        self._began = 0.0  # monotonic, of the writer
        self._failure: str | None = None

    def put(self, backend: str, samples: Sequence[Sample], until: float) -> None:
        """Without samples, the backend leaves the file."""
        with self._lock:
            self._parts[backend] = Part(self._daemon, int(until), samples)
            self._has_changed = True
            if not self._writer:
                self._began = time.monotonic()
                self._writer = threads.start(self._write_while_changed)

    def wait(self, seconds: float) -> None:
        """Counted from when the writing began, so that a disk that hangs costs them only once."""
        if writer := self._writer:
            writer.join(max(self._began + seconds - time.monotonic(), 0))

    def failure(self, most_seconds: float) -> str | None:
        if self._writer and time.monotonic() - self._began >= most_seconds:
            return f"writing {self.path} hangs; put PROMETHEUS_FILE on a local disk"
        return self._failure

    def _write_while_changed(self) -> None:
        while True:
            with self._lock:
                if not self._has_changed:
                    self._writer = None
                    return
                own, self._has_changed = dict(self._parts), False
            try:
                with _taking_turns(os.path.dirname(self.path)):
                    self._write(own)
                self._failure = None
            except Exception as error:
                is_fenced = getattr(error, "errno", None) == errno.EROFS  # as by ProtectSystem=
                remedy = "give the unit ReadWritePaths=" if is_fenced else "see jobmond check"
                self._failure = f"cannot write {self.path}: {explain(error)}; {remedy}"

    def _write(self, own: Mapping[str, Part]) -> None:
        merged = {**self._parts_of_others(), **own}
        parts = {backend: part for backend, part in sorted(merged.items()) if part.samples}
        lines = [
            f"# The part {backend} is daemon {part.daemon}'s, and holds until {part.until}"
            for backend, part in parts.items()
        ]
        lines.append(text.written(sample for part in parts.values() for sample in part.samples))
        try:
            # node_exporter is another account, and reads only names that end in .prom.
            files.replace(self.path, "\n".join(lines), 0o644)
        except OSError as error:
            if error.errno:  # as on a full disk, where the old figures would pass for new ones
                with contextlib.suppress(OSError):
                    os.unlink(self.path)
            raise

    def _parts_of_others(self) -> dict[str, Part]:
        try:
            found = parts_in(self.path)
        except OSError:
            return {}
        return {
            backend: part if part.is_up else part.as_down()
            for backend, part in found.items()
            if part.daemon != self._daemon and time.time() < part.until + FORGET_SECONDS
        }


@contextlib.contextmanager
def _taking_turns(folder: str) -> Iterator[None]:
    """Any account can hold this lock, so it is done without after half a second.

    At worst, the other daemon's part is then one poll behind.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for _ in range(LOCK_TRIES):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.01)
                continue
            except OSError:  # a file system without such locks
                pass
            break
        yield
    finally:
        os.close(descriptor)
