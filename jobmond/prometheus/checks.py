"""Can PROMETHEUS_FILE be written and read, and does a daemon keep it fresh?"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence

from jobmond.backend import Backend, Finding
from jobmond.errors import ReadError, explain
from jobmond.prometheus.textfile import parts_in


def fresh_backends(path: str) -> set[str]:
    """Those of which the file has a good, recent poll. Raises ReadError."""
    try:
        os.listdir(os.path.dirname(path))  # or a file that is hidden from us would seem missing
        return {backend for backend, part in parts_in(path).items() if part.is_up}
    except OSError as error:
        raise ReadError(f"cannot read {path}: {explain(error)}") from None


def findings(path: str, backends: Sequence[Backend]) -> Iterator[Finding]:
    """It writes nothing, since node_exporter would serve it."""
    folder = os.path.dirname(path)
    if obstacle := _obstacle(path, folder):
        yield Finding("critical", "prometheus", obstacle)
        return
    yield Finding("ok", "prometheus", f"this account can write {path}")
    status = os.stat(folder)
    if status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        text = f"only this account can enter {folder}, and node_exporter may run as another"
        yield Finding("warning", "prometheus", text)
    try:
        fresh = fresh_backends(path)
    except ReadError as error:
        yield Finding("warning", "prometheus", str(error))
        return
    for backend in backends:
        subject = f"{backend.name} daemon"
        if backend.name in fresh:
            yield Finding("ok", subject, f"{path} has a fresh poll")
        else:
            unit = "jobmond-node" if backend.on_every_node else "jobmond"
            advice = f"start {unit}.service; if it runs, does it have ReadWritePaths={folder}?"
            yield Finding("warning", subject, f"{path} has no fresh poll; {advice}")


def _obstacle(path: str, folder: str) -> str | None:
    if not os.path.isdir(folder):
        return f"there is no folder {folder}; name that of --collector.textfile.directory"
    if os.path.isdir(path):
        return f"{path} is a folder; name a file in it"
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        return f"this account cannot write in {folder}; give its group write access"
    space = os.statvfs(folder)
    return f"the disk of {folder} is full" if space.f_blocks and not space.f_bavail else None
