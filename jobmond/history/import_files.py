"""Imports accounting files and other histories into its history. A bad file costs only itself."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.errors import ReadError, UsageError
from jobmond.history import file, merging, retention, salvage, store, totals_merging, undoing
from jobmond.history.head_start import HeadStart
from jobmond.history.importing import Loader, Tally, load_file
from jobmond.history.journal import Import
from jobmond.history.other_history import OtherHistory
from jobmond.history.undoing import LOCK_SECONDS
from jobmond.notices import Notices
from jobmond.polling.sources import choose
from jobmond.polling.sources.accounting_file import AccountingFile
from jobmond.polling.sources.clusters import Mixed
from jobmond.site import Site


class Imported(NamedTuple):
    source: AccountingFile
    backend: str
    tally: Tally
    is_history: bool = False
    is_damaged: bool = False


class _TooLate(Exception):
    """A file has turned out to be of two clusters, and a part of it is stored already."""


class Importer:
    """It calls `on_batch` as a file is read, `on_file` at its end, and `tell` of a migration."""

    def __init__(
        self,
        site: Site,
        notices: Notices,
        on_batch: Callable[[Imported], None],
        on_file: Callable[[Imported], None],
        tell: Callable[[str], None],
        clusters: Sequence[str] = (),
    ) -> None:
        self._clusters = set(clusters)
        self._into: Import | None = None  # no file is made for inputs that are refused
        self._head_start: HeadStart | None = None
        self._most_bytes = site.config[settings.HISTORY_MAX_MB] << 20
        self._stack = contextlib.ExitStack()
        self._results: list[Imported] = []
        self._is_cut_short = False
        self._site, self._notices = site, notices
        self._on_batch, self._on_file, self._tell = on_batch, on_file, tell
        self._readers = choose.readers_of_files(site.backends)

    @property
    def number(self) -> int | None:
        """The import's, once it has stored something."""
        return (self._into and self._into.number) or None

    def run(self, paths: Sequence[str]) -> list[Imported]:
        self._refuse_the_history_itself(paths)
        try:
            results = self._import(paths)
        except file.Damaged as error:
            self._refuse_swapped_arguments()
            news = file.set_aside(self._site.history_path, error)
            if not all(map(os.path.isfile, paths)):  # a pipe would now lack its start
                raise ReadError(f"{news}; run the import again") from None
            self._notices.warnings.append(news)
            results = self._import(paths)
        days = self._site.config[settings.HISTORY_DAYS]
        oldest = time.time() - days * store.DAY
        if any((result.tally.first_end or oldest) < oldest for result in results):
            self._notices.warnings.append(
                f"some runs are older than HISTORY_DAYS ({days}), "
                "so the daemon will remove them; raise it to keep more than their totals"
            )
        return results

    def _import(self, paths: Sequence[str]) -> list[Imported]:
        self._into, self._results, self._is_cut_short = None, [], False
        with self._stack:
            try:
                for path in paths:
                    with self._costing_one_file(), AccountingFile(path) as source:
                        self._import_one(source)
            except _TooLate as error:
                undone = undoing.undo(self._target().history, self._target().number)
                self._notices.failures.append(str(error))
                self._notices.failures.append(f"so import {undone.number} is undone, all of it")
                return []
            if into := self._into:
                self._finish(into)
        return self._results

    def _finish(self, into: Import) -> None:
        if not self._is_cut_short:
            into.finish()
        config, warnings, now = self._site.config, self._notices.warnings, time.time()
        oldest = now - config[settings.HISTORY_DAYS] * store.DAY
        is_from_history = all(result.is_history for result in self._results)
        if left := totals_merging.restore(into.history, oldest, is_from_history):
            warnings.append(f"runs that were removed earlier, and stay only as totals: {left:,}")
        if self._head_start:
            self._head_start.give_way_to_runs()
        keeps_totals = config[settings.HISTORY_TOTALS_DAYS] > 0
        warnings += retention.tidy(into.history, now, self._most_bytes, keeps_totals)

    def _target(self) -> Import:
        if not self._into:
            opened = file.writing(self._site.history_path, LOCK_SECONDS, self._tell)
            self._into = Import(self._stack.enter_context(opened), self._clusters)
            self._head_start = HeadStart(self._into.history, self._most_bytes)
        return self._into

    def _import_one(self, source: AccountingFile) -> None:
        if source.first_bytes.startswith(salvage.MAGIC):
            return self._merge(source, ReadError(f"{source.name} is damaged, and yields no run"))
        try:
            if not (reader := source.reader_among(self._readers)):
                raise source.refusal()
        except ReadError as refusal:
            if b"\0" not in source.first_bytes:
                raise
            return self._merge(source, refusal)  # it may be a history without its first page
        return self._load(source, reader)

    def _load(self, source: AccountingFile, reader: Backend) -> None:
        site, notices, result = self._site, self._notices, Imported(source, reader.name, Tally())
        with self._storing(result) as into:
            on_batch = functools.partial(self._on_batch, result)
            load_file(site, notices, into, source, reader, result.tally, on_batch, self._head_start)

    def _merge(self, source: AccountingFile, if_empty: ReadError) -> None:
        chosen = self._site.backends.named() if self._site.backends.are_chosen_by_flag else []
        warnings, saved, left_out = self._notices.warnings, 0, 0
        with OtherHistory(source) as other:
            backends = [name for name in other.backends() if name in chosen or not chosen]
            if not backends:
                raise if_empty if other.is_damaged else ReadError(f"{source.name} holds nothing")
            for backend in backends:
                self._target().clusters.admit_history(source.name, backend, other.clusters(backend))
            for backend in backends:
                result = Imported(source, backend, tally := Tally(), True, other.is_damaged)
                with self._storing(result) as into:
                    on_batch = functools.partial(self._on_batch, result)
                    loader = Loader(into, backend, tally, source.bad_record, on_batch)
                    merging.add_runs(into, other, backend, loader)
                    left_out += merging.add_totals(into, other, backend, tally)
                    merging.add_outages(into, other, backend)
                    warnings += loader.warnings(source.name)
                saved += tally.runs + tally.never_started
            merging.add_alerts(self._target(), other, chosen)
            # A run that is lost may be of any time.
            is_whole = other.is_whole and not source.bad_lines and not self._is_cut_short
            for backend in backends if is_whole and not left_out else ():
                merging.add_times(self._target(), other, backend)
        if left_out:
            warnings.append(merging.overlap_warning(source.name, left_out))
        if other.is_damaged or source.bad_lines:
            warnings.append(merging.damage_warning(source.name, saved, is_whole))

    @contextlib.contextmanager
    def _storing(self, result: Imported) -> Iterator[Import]:
        into, tally = self._target(), result.tally
        into.file = "-" if result.source.is_piped_in else os.path.abspath(result.source.name)
        with self._costing_one_file(lets_pass=Mixed):
            try:
                yield into
            except ReadError as error:
                if tally.first_end and isinstance(error, Mixed):
                    raise _TooLate(str(error)) from None
                self._is_cut_short |= bool(tally.first_end)
                raise
        self._results.append(result)
        self._on_file(result)

    def _refuse_the_history_itself(self, paths: Sequence[str]) -> None:
        for path in paths:
            with contextlib.suppress(OSError):
                named = os.stat(sys.stdin.fileno() if path == "-" else path)
                if os.path.samestat(named, os.stat(self._site.history_path)):
                    advice = "name the one to merge it into with --history"
                    raise UsageError(f"{self._site.history_path} is the history itself; {advice}")

    def _refuse_swapped_arguments(self) -> None:
        """Or else the site's own log would be set aside as a damaged history."""
        with contextlib.suppress(ReadError), AccountingFile(self._site.history_path) as named:
            if named.reader_among(self._readers):
                raise UsageError(f"{named.name} is an accounting file, and no history")

    @contextlib.contextmanager
    def _costing_one_file(self, lets_pass: type[ReadError] = file.HistoryError) -> Iterator[None]:
        try:
            yield
        except (file.HistoryError, lets_pass):
            raise
        except ReadError as error:
            self._notices.failures.append(str(error))
