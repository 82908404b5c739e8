"""Imports a site's accounting files into its history. A bad file costs only itself."""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from jobmond.config import settings
from jobmond.errors import ReadError, UsageError
from jobmond.history import file, retention, store
from jobmond.history.importing import Tally, load_file
from jobmond.notices import Notices
from jobmond.polling.sources import choose
from jobmond.polling.sources.accounting_file import AccountingFile
from jobmond.site import Site

LOCK_SECONDS = 60


class Imported(NamedTuple):
    source: AccountingFile
    backend: str
    tally: Tally


class Importer:
    """It calls `on_batch` as a file is read, `on_file` at its end, and `tell` of a migration."""

    def __init__(
        self,
        site: Site,
        notices: Notices,
        on_batch: Callable[[Imported], None],
        on_file: Callable[[Imported], None],
        tell: Callable[[str], None],
    ) -> None:
        self._site, self._notices = site, notices
        self._on_batch, self._on_file, self._tell = on_batch, on_file, tell
        self._readers = choose.readers_of_files(site.backends)

    def run(self, paths: Sequence[str]) -> list[Imported]:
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
                "so the daemon will remove them; raise it to keep them"
            )
        return results

    def _import(self, paths: Sequence[str]) -> list[Imported]:
        site, notices, results = self._site, self._notices, []
        with contextlib.ExitStack() as stack:
            history: sqlite3.Connection | None = None  # no file is made for inputs that are refused
            for path in paths:
                with self._costing_one_file(), AccountingFile(path) as source:
                    if not (reader := source.reader_among(self._readers)):
                        raise source.refusal()
                    history = history or stack.enter_context(
                        file.writing(site.history_path, LOCK_SECONDS, self._tell)
                    )
                    result = Imported(source, reader.name, Tally())
                    on_batch = functools.partial(self._on_batch, result)
                    with self._costing_one_file():
                        load_file(site, notices, history, source, reader, result.tally, on_batch)
                    results.append(result)
                    self._on_file(result)
            most = site.config[settings.HISTORY_MAX_MB]
            if history and (removed := retention.tidy(history, time.time(), most << 20)):
                notices.warnings.append(retention.size_warning(most, removed))
        return results

    def _refuse_swapped_arguments(self) -> None:
        """Or else the site's own log would be set aside as a damaged history."""
        with contextlib.suppress(ReadError), AccountingFile(self._site.history_path) as named:
            if named.reader_among(self._readers):
                raise UsageError(f"{named.name} is an accounting file, and no history")

    @contextlib.contextmanager
    def _costing_one_file(self) -> Iterator[None]:
        try:
            yield
        except file.HistoryError:
            raise
        except ReadError as error:
            self._notices.failures.append(str(error))
