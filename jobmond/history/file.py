"""Opens the history's file. An older one is migrated before it is written, a damaged one is set
aside, and one that is not ours is refused."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Callable
from urllib.parse import quote

from jobmond.errors import ReadError, explain
from jobmond.history import companions, dumps, migrations
from jobmond.toolkit.terminal import size

LOCK_SECONDS = 5  # how long to wait for another writer
SPARE_BYTES = 64 << 20  # for a reader's temporary tables, besides the size of the history
# Closing any descriptor of a file drops all of this process's locks on it, so threads take turns.
_WRITING = threading.RLock()


class HistoryError(ReadError):
    """The history cannot be read or written."""


class Damaged(HistoryError):
    """What the file holds makes no sense."""


@contextlib.contextmanager
def reading(path: str) -> Iterator[sqlite3.Connection]:
    """One moment of the file, however long the reader takes. No writer waits for it."""
    with _explained(path, "read"):
        try:
            os.stat(path)
        except FileNotFoundError:
            advice = "start the service, load the past with jobmond import, or try --demo"
            raise HistoryError(f"there is no history in {path}; {advice}") from None
        if not os.access(path, os.R_OK):
            raise PermissionError("Permission denied")
        with contextlib.closing(_one_moment_of(path)) as connection:
            if not (version := _format(connection, path)):
                raise HistoryError(f"{path} has no history yet")
            if version < migrations.newest():
                migrations.add_missing_tables(connection)
            yield connection


@contextlib.contextmanager
def writing(
    path: str, lock_seconds: float = LOCK_SECONDS, tell: Callable[[str], None] = lambda line: None
) -> Iterator[sqlite3.Connection]:
    """Makes the file if there is none. Change it only within `transaction`.

    If the file has to be migrated, `tell` gets a line that says so.
    """
    with _WRITING, _explained(path, "write"):
        _create(path)
        companions.make_writable(path)
        with contextlib.closing(_connect(path, "rw", lock_seconds)) as connection:
            if not _format(connection, path):
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that it can shrink
                connection.execute("PRAGMA journal_mode = WAL")
                with transaction(connection):
                    migrations.apply(connection, _format(connection, path), migrations.newest())
            if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                _adopt(connection, path)
            if _format(connection, path) < migrations.newest():
                _migrate(connection, path, tell)
            connection.execute("PRAGMA synchronous = NORMAL")  # a crash then cannot damage it
            yield connection


@contextlib.contextmanager
def in_memory() -> Iterator[sqlite3.Connection]:
    """A history that is gone afterwards. SQLite moves it to a private file if it grows large."""
    with _explained("a temporary history", "write"):  # noqa: SIM117
        with contextlib.closing(sqlite3.connect("", isolation_level=None)) as connection:
            migrations.apply(connection, 0, migrations.newest())
            yield connection


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def set_aside(path: str, cause: Damaged) -> str:
    """Renames a damaged file, so that a new one can begin. Returns a line that says so."""
    with _WRITING, _explained(path, "set aside"):
        aside = _dated_name(f"{path}.damaged")
        for ending in (*companions.ENDINGS, ""):
            with contextlib.suppress(FileNotFoundError):
                os.rename(path + ending, aside + ending)
    remedy = "from which jobmond import saves what it can"
    return f"{cause}; it is now {aside}, {remedy}, and a new history has begun"


def _one_moment_of(path: str) -> sqlite3.Connection:
    """Never `immutable`: even a file in a read-only folder may have a writer elsewhere."""
    # On a full disk the -shm file cannot grow. If it is only read, SQLite uses memory instead.
    for mode in () if companions.would_be_foreign(path) else ("ro", "ro&readonly_shm=1"):
        try:
            return _begin_reading(path, mode)
        except sqlite3.OperationalError as error:
            if "locked" in str(error):
                raise
    try:
        with _WRITING, tempfile.TemporaryDirectory(prefix="jobmond-") as folder:
            companions.copy(path, f"{folder}/history")
            return _begin_reading(f"{folder}/history", "ro")  # which outlives the file's name
    except (OSError, sqlite3.OperationalError) as error:
        cause = explain(error) if isinstance(error, OSError) else error
        raise OSError(f"it has to be read from a copy in TMPDIR, which failed: {cause}") from None


def _begin_reading(path: str, mode: str) -> sqlite3.Connection:
    with contextlib.ExitStack() as on_failure:
        connection = on_failure.enter_context(contextlib.closing(_connect(path, mode)))
        if _temporary_room() < os.path.getsize(path) + SPARE_BYTES:
            connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        on_failure.pop_all()
    return connection


def _temporary_room() -> int:
    """The free bytes in the folder that SQLite chooses for its temporary files."""
    named = (os.environ.get(name, "") for name in ("SQLITE_TMPDIR", "TMPDIR"))
    for folder in (*named, "/var/tmp", "/usr/tmp", "/tmp"):
        if os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK):
            return shutil.disk_usage(folder).free
    return 0


def _adopt(connection: sqlite3.Connection, path: str) -> None:
    """Gives a restored history what a dump leaves out. WAL comes last, and shows it is done."""
    with transaction(connection):
        version = _format(connection, path)
        migrations.apply(connection, version, version)
    if connection.execute("PRAGMA auto_vacuum").fetchone() == (0,):
        with contextlib.suppress(sqlite3.OperationalError):  # without room, it just never shrinks
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("VACUUM")
    connection.execute("PRAGMA journal_mode = WAL")


def _migrate(connection: sqlite3.Connection, path: str, tell: Callable[[str], None]) -> None:
    """Each step is one transaction. The first also leaves a copy of the file as it was."""
    unfinished, kept = f"{path}.copying", None
    try:
        with transaction(connection):  # so no other writer comes between the copy and the step
            if (version := _format(connection, path)) == migrations.newest():
                return  # another process was quicker
            try:
                _copy(path, unfinished)
                migrations.apply(connection, version, version + 1)
                os.rename(unfinished, kept := _dated_name(f"{path}.format-{version}"))
            finally:
                Path(unfinished).unlink(missing_ok=True)
    except sqlite3.OperationalError:  # as on a full disk, where the next try needs the room
        if kept:
            Path(kept).unlink(missing_ok=True)
        raise
    tell(f"the history is migrated from format {version}; to go back, you would need {kept}")
    for step in range(version + 1, migrations.newest()):
        with transaction(connection):
            if _format(connection, path) == step:
                migrations.apply(connection, step, step + 1)


def _copy(path: str, copy: str) -> None:
    Path(copy).unlink(missing_ok=True)  # left by a crash
    # As much again stays free for the steps, and for whoever shares the disk.
    needed = 2 * os.path.getsize(path)
    if (free := shutil.disk_usage(path).free) < needed:
        raise OSError(f"its migration needs {size(needed)} free, and the disk has {size(free)}")
    _create(copy)
    # SQLite copies from no connection that is in the middle of a write.
    with (
        contextlib.closing(_connect(path, "ro")) as source,
        contextlib.closing(_connect(copy, "rw")) as target,
    ):
        target.execute("PRAGMA journal_mode = OFF")
        source.backup(target)


def _dated_name(stem: str) -> str:
    """The stem with the time, and with a number too if a file already has that name."""
    stem += time.strftime("-%Y%m%d-%H%M%S")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))


def _connect(path: str, mode: str, lock_seconds: float = LOCK_SECONDS) -> sqlite3.Connection:
    address = f"file://{quote(os.fsencode(os.path.abspath(path)))}?mode={mode}"
    return sqlite3.connect(address, lock_seconds, isolation_level=None, uri=True)


def _create(path: str) -> None:
    """Only for its owner, who is the folder's: the service has to go on with root's import."""
    if os.path.lexists(path):
        if not os.path.isfile(path):
            raise HistoryError(f"{path} is not a plain file")
        return
    folder = os.path.dirname(os.path.abspath(path))
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    with (
        contextlib.suppress(FileExistsError),
        open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file,
    ):
        if os.geteuid() == 0:
            owner = os.stat(folder)
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)


def _format(connection: sqlite3.Connection, path: str) -> int:
    """0 for a blank file. Raises HistoryError if it is no history that this jobmond knows."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and not (application or version) and (restored := dumps.format_by_tables(connection)):
        return restored
    is_ours = application == migrations.APPLICATION_ID and version > 0
    is_blank = not (tables or application or version)
    if not (is_ours or is_blank):
        raise HistoryError(f"{path} is another program's database; name another file")
    if version > migrations.newest():
        raise HistoryError(f"{path} has format {version}, which needs a newer jobmond")
    return version if tables else 0


@contextlib.contextmanager
def _explained(path: str, verb: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # of whoever prints what is read
        raise
    except (OSError, sqlite3.OperationalError) as error:
        cause = explain(error) if isinstance(error, OSError) else str(error)
        advice = "; run this as root" if isinstance(error, PermissionError) else ""
        raise HistoryError(f"cannot {verb} the history {path}: {cause}{advice}") from None
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # its subclasses are our own mistakes
            raise
        raise Damaged(f"the history {path} is damaged ({error})") from None
