"""Has a second process read the rest of a long accounting file, while this one stores and sums."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import pickle
import select
import signal
import threading
from collections.abc import Iterator
from typing import IO, Any, Callable, NamedTuple

from jobmond.backend import Backend
from jobmond.errors import ReadError, explain
from jobmond.model import Run
from jobmond.polling.sources.accounting_file import AccountingFile, Flaws, Record

FIRST_RUNS = 5000  # a file with fewer is not worth a process
PARCEL_RUNS = 20_000  # while so many are read, there is time to sum a busy day

Pastime = Callable[[Callable[[], bool]], None]  # it works for as long as that function is true


class _Parcel(NamedTuple):
    records: list[tuple[str | None, tuple[Any, ...]]]  # plain tuples travel twice as fast as runs
    flaws: Flaws  # of all lines so far
    error: str | None = None  # why the rest of the file cannot be read


def records(source: AccountingFile, reader: Backend, pastime: Pastime) -> Iterator[Record]:
    """The same as `source.records`. The time that it would spend waiting goes to the pastime."""
    unread = source.records(reader)
    for number, record in enumerate(unread, 1):
        yield record
        if number == FIRST_RUNS and (child := _start_child(source, unread)):
            unread.close()  # it is the child's now
            yield from _received(source, *child, pastime)


def _start_child(source: AccountingFile, unread: Iterator[Record]) -> tuple[int, IO[bytes]] | None:
    """Its id, and the pipe that its parcels come through. None if this process has to read on."""
    if threading.active_count() > 1:  # a backend may read with a thread, which would not come along
        return None
    ours, theirs = os.pipe()
    with open(theirs, "wb") as sending:
        try:
            child = os.fork()
        except OSError:  # as at a limit on a user's processes
            os.close(ours)
            return None
        if not child:
            try:
                os.close(ours)  # so that writing fails once the parent is gone
                _send_all(source, unread, sending)
            finally:
                os._exit(0)  # without tidying up, since the history's connection is the parent's
    return child, open(ours, "rb")


def _received(
    source: AccountingFile, child: int, pipe: IO[bytes], pastime: Pastime
) -> Iterator[Record]:
    try:
        while True:
            pastime(lambda: not select.select([pipe], [], [], 0)[0])
            try:
                parcel: _Parcel = pickle.load(pipe)
            except (EOFError, pickle.UnpicklingError):
                raise ReadError(f"{source.name}: the process that read it has died") from None
            source.flaws = parcel.flaws
            yield from ((cluster, Run._make(values)) for cluster, values in parcel.records)
            if parcel.error:
                raise ReadError(parcel.error)
            if len(parcel.records) < PARCEL_RUNS:
                return
    finally:
        pipe.close()
        with contextlib.suppress(OSError):  # whoever started us may have SIGCHLD ignored
            os.kill(child, signal.SIGKILL)  # it may be waiting for its input
            os.waitpid(child, 0)


def _send_all(source: AccountingFile, unread: Iterator[Record], pipe: IO[bytes]) -> None:
    gc.freeze()  # so that it goes on sharing the parent's memory
    while True:
        parcel = _next_parcel(source, unread)
        pickle.dump(parcel, pipe)
        pipe.flush()
        if len(parcel.records) < PARCEL_RUNS:
            return


def _next_parcel(source: AccountingFile, unread: Iterator[Record]) -> _Parcel:
    parcel = _Parcel([], source.flaws)
    try:
        for cluster, run in itertools.islice(unread, PARCEL_RUNS):
            parcel.records.append((cluster, tuple(run)))
    except ReadError as error:
        return parcel._replace(error=str(error))
    except Exception as error:  # a backend's mistake
        return parcel._replace(error=f"{source.name}: {explain(error)}")
    return parcel
