"""Opens the history's file. A damaged one is set aside, and one that is not ours is refused."""

from __future__ import annotations

import contextlib
import itertools
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from importlib import resources
from urllib.parse import quote

from jobmond.errors import ReadError, explain

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"jobm", "big")
LOCK_SECONDS = 5  # how long to wait for another writer
_COMPANIONS = ("-wal", "-shm")
# Closing any descriptor of a file drops all of this process's locks on it, so threads take turns.
_WRITING = threading.Lock()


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
        with contextlib.closing(_connect(path, "ro")) as connection:
            connection.execute("BEGIN")
            if _is_blank(connection, path):
                raise HistoryError(f"{path} has no history yet")
            yield connection


@contextlib.contextmanager
def writing(path: str, lock_seconds: float = LOCK_SECONDS) -> Iterator[sqlite3.Connection]:
    """Makes the file if there is none. Change it only within `transaction`."""
    with _WRITING, _explained(path, "write"):
        _create(path)
        with contextlib.closing(_connect(path, "rw", lock_seconds)) as connection:
            if _is_blank(connection, path):
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that it can shrink
                connection.execute("PRAGMA journal_mode = WAL")
                _make_tables(connection)
            connection.execute("PRAGMA synchronous = NORMAL")  # a crash then cannot damage it
            yield connection


@contextlib.contextmanager
def in_memory() -> Iterator[sqlite3.Connection]:
    """A history that is gone afterwards. SQLite moves it to a private file if it grows large."""
    with _explained("a temporary history", "write"):  # noqa: SIM117
        with contextlib.closing(sqlite3.connect("", isolation_level=None)) as connection:
            _make_tables(connection)
            yield connection


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def set_aside(path: str, cause: Damaged) -> str:
    """Renames a damaged file, so that a new one can begin. Returns a line that says so."""
    stem = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
    with _WRITING, _explained(path, "set aside"):
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        aside = next(name for name in names if not os.path.lexists(name))
        for ending in (*_COMPANIONS, ""):
            with contextlib.suppress(FileNotFoundError):
                os.rename(path + ending, aside + ending)
    return f"{cause}; it is now {aside}, and a new history has begun"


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


def _is_blank(connection: sqlite3.Connection, path: str) -> bool:
    """Raises HistoryError unless it is blank or a history that this jobmond knows."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if version > FORMAT and application == APPLICATION_ID:
        raise HistoryError(f"{path} has format {version}, which needs a newer jobmond")
    if (application, version) != (APPLICATION_ID, FORMAT) and (tables or application or version):
        raise HistoryError(f"{path} is another program's database; name another file")
    return not tables


def _make_tables(connection: sqlite3.Connection) -> None:
    schema = resources.files(__package__).joinpath("schema.sql").read_text("utf-8")
    marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
    connection.executescript(f"BEGIN IMMEDIATE; {schema} {marks} COMMIT;")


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
