"""Loads an accounting file into a history, a batch at a time."""

from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Callable

from jobmond.backend import Backend
from jobmond.errors import ReadError
from jobmond.history import coverage, store
from jobmond.history.file import transaction
from jobmond.model import Run
from jobmond.notices import Notices
from jobmond.polling.policy import Policy
from jobmond.polling.sources.accounting_file import AccountingFile
from jobmond.site import Site


@dataclass
class Tally:
    runs: int = 0  # that started and ended
    never_started: int = 0
    unfinished: int = 0  # these are left out
    new: int = 0  # of the first two, those that the history did not have
    first_end: int | None = None
    last_end: int | None = None


def load_file(
    site: Site,
    notices: Notices,
    history: sqlite3.Connection,
    source: AccountingFile,
    reader: Backend,
    tally: Tally,
    after_batch: Callable[[], None] = lambda: None,
) -> None:
    runs = Policy(site.config, site.domain).applied_to(source.runs(reader))
    try:
        load(history, reader.name, runs, tally, source.bad_record, after_batch)
    finally:
        notices.warnings.extend(source.warnings())
    has_good_records = tally.runs or tally.never_started or tally.unfinished
    if source.bad_lines and not has_good_records:
        raise ReadError(f"{notices.warnings.pop()}, so no record could be read")


def load(
    history: sqlite3.Connection,
    backend: str,
    runs: Iterable[Run],
    tally: Tally,
    refuse: Callable[[str], None],
    after_batch: Callable[[], None] = lambda: None,
) -> None:
    """If reading fails, what came before stays stored, and `tally` tells how much that is."""
    for batch in _batches(iter(runs)):
        ended = [run for run in batch if run.end_time]
        with transaction(history):
            new, refused = store.add_runs(history, backend, ended)
        for job_id, cause in refused:
            refuse(f"job {job_id}: {cause}")
        tally.unfinished += len(batch) - len(ended)
        left_out = {job_id for job_id, _ in refused}
        ended = [run for run in ended if run.id not in left_out]
        ends = [*filter(None, (tally.first_end, tally.last_end, *(run.end_time for run in ended)))]
        started = sum(1 for run in ended if run.start_time)
        tally.runs += started
        tally.never_started += len(ended) - started
        tally.new += new
        tally.first_end, tally.last_end = min(ends, default=None), max(ends, default=None)
        after_batch()
    if tally.first_end and tally.last_end:
        with transaction(history):
            coverage.add_accounted(history, backend, tally.first_end, tally.last_end + 1, False)


def _batches(runs: Iterator[Run]) -> Iterator[list[Run]]:
    while True:
        batch: list[Run] = []
        try:
            batch.extend(itertools.islice(runs, store.BATCH))
        except ReadError:
            yield batch
            raise
        if not batch:
            return
        yield batch
