"""Is the history being kept? For `jobmond check`, `jobmond alerts` and the daemon's own alerts."""

from __future__ import annotations

import glob
import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator, Sequence

from jobmond.backend import Finding
from jobmond.history import file, lookup
from jobmond.history.store import DAY, HOUR
from jobmond.polling.collectors import OVERLAP_SECONDS
from jobmond.toolkit.terminal import counted, moment, size, span

LEAST_ROOM, NO_ROOM = 100 << 20, 1 << 20  # bytes
LEAST_LATE = 600  # seconds, so that a restart or `--once` from cron raises no alarm
LOSS_DAYS = 7  # for which a loss is told
LEAST_COMPARED = 5  # runs, to doubt accounting


def warning(text: str) -> Finding:
    return Finding("warning", "history", text)


def critical(text: str) -> Finding:
    return Finding("critical", "history", text)


def of_disk(path: str) -> Iterator[Finding]:
    """What stands in the way of writing, and files that were set aside."""
    folder = os.path.dirname(os.path.realpath(path))
    free = shutil.disk_usage(folder).free
    if free < LEAST_ROOM:
        text = f"the history's disk has {size(free)} free; make room in {folder}"
        yield critical(text) if free < NO_ROOM else warning(text)
    for aside in files_set_aside(path):
        remedy = f"save what is left with jobmond import {aside}, then move it away"
        yield warning(f"a damaged history was set aside; {remedy}")


def files_set_aside(path: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(path)}.damaged-*[0-9]"))


def of_access(path: str) -> Iterator[Finding]:
    """For the folder's owner, who is the service. Whoever asks may be root, or another."""
    folder = os.path.dirname(os.path.abspath(path))
    of_folder = os.stat(folder)
    # A folder of root's, or one that is shared, does not tell whose the file has to be.
    is_private = of_folder.st_uid and not of_folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    for name in filter(os.path.exists, (folder, path, f"{path}-wal", f"{path}-shm")):
        status = os.stat(name)
        rights, bits = ("rwx", 0o700) if name == folder else ("rw", 0o600)
        if status.st_mode & bits != bits:
            yield critical(f"the history cannot be written; run chmod u+{rights} {name}")
        elif is_private and status.st_uid != of_folder.st_uid:
            yield critical(f"the service cannot write it; run chown --reference={folder} {name}")


def of_pages(history: sqlite3.Connection, path: str) -> Iterator[Finding]:
    """Reads the whole file."""
    [(result,)] = history.execute("PRAGMA quick_check(1)")
    if result != "ok":
        raise file.Damaged(f"the history {path} is damaged ({result.splitlines()[-1]})")
    [(runs,)] = history.execute("SELECT count(*) FROM runs")
    yield Finding("ok", "history", f"{path} is whole, and has {counted(runs, 'run')}")


def of_age(
    history: sqlite3.Connection, backends: Sequence[str], now: float, interval: int
) -> Iterator[Finding]:
    late = max(3 * interval, LEAST_LATE)
    for backend in backends:
        age = now - (lookup.last_poll(history, backend) or now)
        if age > late:
            remedy = "is the service running? See its log"
            yield warning(f"the history's last poll of {backend} is {span(age)} old; {remedy}")
        elif age < -late:
            when = f"{span(-age)} in the future"
            yield warning(f"the history's last poll of {backend} is {when}; check the clock")


def of_content(history: sqlite3.Connection, backend: str, now: float) -> Iterator[Finding]:
    """Recent losses, and accounting that does not know what the polls saw."""
    for cause, time, runs in history.execute(
        "SELECT cause, max(until), sum(runs) FROM losses"
        " WHERE backend = ? AND until BETWEEN ? AND ? GROUP BY cause",
        [backend, now - LOSS_DAYS * DAY, now + HOUR],
    ):
        if cause == "emptied":
            remedy = "jobmond import brings back a backup, or the scheduler's accounting"
            yield warning(f"the history was found deleted or emptied at {moment(time)}; {remedy}")
        elif cause == "backlog":
            lost = f"{counted(runs, 'ended run')} while it could not be written"
            remedy = "jobmond import brings them back from the scheduler's accounting"
            yield warning(f"the history lost {lost}, before {moment(time)}; {remedy}")
    seen, missing = _compared_with_accounting(history, backend, now)
    if missing >= max(LEAST_COMPARED, seen / 2):
        yield warning(
            f"{backend}'s accounting lacks {missing:,} of the {seen:,} runs that ended in the last "
            "day, so short jobs are missed; does it show the service every user's jobs?"
        )


def _compared_with_accounting(
    history: sqlite3.Connection, backend: str, now: float
) -> tuple[int, int]:
    """The runs that accounting should have told of by now, and those that only polls have."""
    seen, missing = history.execute(
        f"""
        SELECT count(*), total(is_watched) FROM runs INDEXED BY runs_by_end
        WHERE end_time BETWEEN :now - {DAY} AND :now AND backend = :backend
            AND start_time AND NOT {lookup.IS_OPEN} AND EXISTS (
                SELECT 1 FROM accounted WHERE backend = :backend AND is_collected
                    AND end_time BETWEEN since AND until - {OVERLAP_SECONDS}
                    AND until > :now - {HOUR}  -- or else it is still catching up
            )
        """,
        {"backend": backend, "now": now},
    ).fetchone()
    return seen, int(missing)
