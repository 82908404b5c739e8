"""Another history, which is only read: of any format, and perhaps gzipped or damaged."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from jobmond.analysis.alert_events import Event
from jobmond.analysis.cluster import OUT_OF_SERVICE
from jobmond.errors import ReadError, explain
from jobmond.history import (
    alerts,
    bundles,
    file,
    lookup,
    migrations,
    outages,
    rows,
    salvage,
    sightings,
)
from jobmond.history.bundles import Bundle
from jobmond.history.claims import Watched, watched_columns
from jobmond.history.outages import Outage
from jobmond.history.spans import Span
from jobmond.history.store import LATEST_TIME
from jobmond.model import Run
from jobmond.polling.sources.accounting_file import AccountingFile

_NUMBER = "('null', 'integer', 'real')"


class OtherHistory(contextlib.AbstractContextManager["OtherHistory"]):
    """Its faults are never a HistoryError, which would be taken for one of the site's own file."""

    def __init__(self, source: AccountingFile) -> None:
        self._source, self._stack = source, contextlib.ExitStack()
        self.is_damaged = False
        self.is_whole = True  # no run is lost
        self._has_all_outages = True

    def __enter__(self) -> OtherHistory:
        try:
            self._history = self._open()
        except (OSError, sqlite3.Error, ReadError) as error:
            self._stack.close()
            cause = explain(error) if isinstance(error, OSError) else str(error)
            raise ReadError(f"cannot import {self._source.name}: {cause}") from None
        self._history.text_factory = lambda data: data.decode(errors="surrogateescape")
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()  # without the error, which is not this file's

    def backends(self) -> list[str]:
        tables = ("runs", "totals", "outages", *(("watched", "accounted") if self.is_whole else ()))
        query = " UNION ".join(f"SELECT DISTINCT backend FROM {table}" for table in tables)
        names = []
        for (name,) in self._rows(query):
            if isinstance(name, str) and name.isidentifier():
                names.append(name)
            else:
                self._source.bad_record("a backend's name cannot be read")
        return names

    def clusters(self, backend: str) -> set[str]:
        query = "SELECT name FROM clusters WHERE backend = ?"
        return {name for (name,) in self._rows(query, [backend])}

    def runs(self, backend: str) -> Iterator[Run]:
        """A run that was going on has ended, for all that is known, at that history's last poll."""
        texts = {name for name, form in Run.__annotations__.items() if "str" in str(form)}
        texts |= {"state", "outcome", "verdicts"}
        is_sound = " AND ".join(
            f"typeof({name}) IN " + ("('null', 'text')" if name in texts else _NUMBER)
            for name in Run._fields
        )
        columns = rows.columns(self._history)
        ended = f"SELECT backend, {columns} FROM runs WHERE NOT {lookup.IS_OPEN}"
        for is_open, source in enumerate((ended, lookup.open_runs(self._history))):
            query = f"SELECT {is_sound} AND count > 0, * FROM ({source}) WHERE backend = ?"
            for is_good, _, *values in self._rows(query, [backend]):
                try:
                    run = rows.to_run(values) if is_good else None
                except (ValueError, TypeError):
                    run = None
                if not run:
                    self._source.bad_record("a run cannot be read")
                else:
                    yield run._replace(state="unknown", scheduler_state=None) if is_open else run

    def bundles(self, backend: str) -> Iterator[Bundle]:
        """The totals of its removed runs."""
        for row in self._rows("SELECT * FROM totals WHERE backend = ? ORDER BY last", [backend]):
            try:
                yield bundles.checked(Bundle(*row))
            except (file.Damaged, ValueError, TypeError, LookupError, AttributeError):
                self._source.bad_record("the totals of some removed runs cannot be read")

    def watched(self, backend: str) -> list[Watched]:
        query = f"SELECT {watched_columns(self._history)} FROM watched WHERE backend = ?"
        return list(filter(_has_only_numbers, self._rows(query, [backend])))

    def accounted(self, backend: str, is_collected: bool) -> list[Span]:
        query = "SELECT since, until FROM accounted WHERE backend = ? AND is_collected = ?"
        return list(filter(_has_only_numbers, self._rows(query, [backend, is_collected])))

    def alerts(self) -> list[Event]:
        return alerts.events_in(self._rows(f"SELECT {alerts.COLUMNS} FROM alerts"))

    def doubted(self, backend: str) -> list[Span]:
        """The times of a wrong clock."""
        query = "SELECT since, until FROM losses WHERE backend = ?"
        return list(filter(_has_only_numbers, self._rows(query, [backend])))

    def outages(self, backend: str) -> tuple[list[Outage], bool]:
        """Also whether that is all. One that went on has no known end after the last poll."""
        query = f"SELECT {outages.COLUMNS} FROM outages WHERE backend = ?"
        stored = list(map(Outage._make, self._rows(query, [backend])))
        last = [until for _, until in self._rows(outages.LAST_WATCH, [backend])]
        last_poll = last[0] if last and isinstance(last[0], int) else 0
        found = [
            outage._replace(until=outage.until or max(last_poll, outage.first_seen))
            for outage in filter(_is_sound, stored)
        ]
        return found, self._has_all_outages and len(found) == len(stored)

    def nodes_watched(self, backend: str) -> list[Span]:
        query = "SELECT since, until FROM nodes_watched WHERE backend = ?"
        return list(filter(_has_only_numbers, self._rows(query, [backend])))

    def _rows(self, query: str, values: Sequence[object] = ()) -> Iterator[Any]:
        try:
            yield from self._history.execute(query, values)
        except sqlite3.Error as error:
            raise ReadError(f"cannot read {self._source.name}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        if self._source.plain_path:
            with contextlib.suppress(file.HistoryError):
                return self._sound(self._source.plain_path)
        copy = self._copy()
        try:
            return self._sound(copy)
        except file.HistoryError as error:
            fault = error
        is_only_refused = not isinstance(fault, file.Damaged)
        history = self._stack.enter_context(file.in_memory())
        if not _is_of_a_later_release(self._source.first_bytes):
            self.is_damaged, self.is_whole = True, salvage.salvage(copy, history)
            [(saved,)] = history.execute("SELECT count(*) FROM outages")
            self._has_all_outages = saved == salvage.count_rows(copy, "outages")
        if is_only_refused and not history.execute("SELECT 1 FROM runs").fetchone():
            raise ReadError(str(fault).replace(copy, "it"))
        return history

    def _sound(self, path: str) -> sqlite3.Connection:
        with contextlib.ExitStack() as attempt:
            try:
                history = attempt.enter_context(file.reading(path))
                is_sound = history.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
            except UnicodeError:  # SQLite's message quotes the damage
                is_sound = False
            if not is_sound:
                raise file.Damaged(path)
            self._stack.push(attempt.pop_all())
        return history

    def _copy(self) -> str:
        """In a private folder, with the -wal file, which may hold the latest runs."""
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="jobmond-"))
        copy = os.path.join(folder, "copy")
        with open(copy, "wb") as target:
            target.writelines(self._source.pieces())
        if (path := self._source.plain_path) and os.path.exists(f"{path}-wal"):
            shutil.copyfile(f"{path}-wal", f"{copy}-wal")
        return copy


def _is_of_a_later_release(header: bytes) -> bool:
    """A damaged header may claim any format, but seldom one that is this near."""
    version = int.from_bytes(header[60:64], "big")
    return header.startswith(salvage.MAGIC) and 0 < version - migrations.newest() < 100


def _is_sound(outage: Outage) -> bool:
    texts = outage.backend, outage.node, outage.state, outage.reason or "", outage.jobs or ""
    numbers = outage[Outage._fields.index("since") : Outage._fields.index("jobs")]
    return (
        all(isinstance(text, str) and sightings.storable(text) == text for text in texts)
        and outage.state in OUT_OF_SERVICE
        and all(number is None or isinstance(number, int) for number in numbers)
        and 0 < outage.since <= (outage.until or outage.since) < LATEST_TIME
    )


def _has_only_numbers(row: Sequence[object]) -> bool:
    return all(isinstance(value, (int, float)) for value in row)
