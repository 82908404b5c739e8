"""Loads runs into a history, a batch at a time, and notes the times that they account for."""

from __future__ import annotations

import itertools
import sqlite3
import statistics
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Callable

from jobmond.backend import Backend
from jobmond.errors import ReadError
from jobmond.history import claims, journal, reading_ahead, spans, store
from jobmond.history.head_start import HeadStart
from jobmond.history.journal import Import
from jobmond.history.lookalikes import Lookalikes
from jobmond.history.store import DAY
from jobmond.model import Run
from jobmond.notices import Notices
from jobmond.polling.policy import Policy
from jobmond.polling.sources.accounting_file import AccountingFile
from jobmond.polling.sources.clusters import Mixed
from jobmond.site import Site
from jobmond.toolkit.terminal import counted, moment

# A time in which no run ended is a hole in the file, if this many would usually have ended in it.
HOLE_RUNS = 100
LEAST_HOLE, SURE_HOLE = DAY, 30 * DAY
CLOCK_LEEWAY = 600  # seconds that a scheduler's clock may be ahead


@dataclass
class Tally:
    runs: int = 0  # that started and ended
    never_started: int = 0
    unfinished: int = 0  # these are left out
    new: int = 0  # of the first two, those that the history did not have
    first_end: int | None = None
    last_end: int | None = None
    in_future: int = 0  # of the first two, those that end after now
    holes: list[spans.Span] = field(default_factory=list)  # that stay unknown


class Loader:
    """Stores one file's runs of one backend, as a part of an import."""

    def __init__(
        self,
        into: Import,
        backend: str,
        tally: Tally,
        refuse: Callable[[str], None],
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self.lookalikes = Lookalikes()
        self._into, self._backend, self._tally = into, backend, tally
        self._refuse, self._after_batch = refuse, after_batch
        self._days: dict[int, tuple[int, int, int]] = {}  # the first and last end, and how many
        self.settled = 0.0  # later runs of the file are unlikely to reach back beyond this

    def add(self, runs: Iterable[Run], as_of: Callable[[Run], float] | None = None) -> None:
        """If reading fails, what came before stays stored, and the tally tells how much that is."""
        for batch in _batches(iter(runs)):
            ended = [run for run in batch if run.end_time]
            self._tally.unfinished += len(batch) - len(ended)
            if ended:
                self._store(ended, as_of)
            self._after_batch()

    def claim_period(self) -> None:
        """Notes that the file has told of all runs that ended from its first to its last."""
        if not self._days:
            return
        usual_day = statistics.median_low(runs for *_, runs in self._days.values())
        known = spans.joined(
            ((first, last + 1) for first, last, _ in self._days.values()),
            longest_gap=min(max(HOLE_RUNS * DAY / usual_day, LEAST_HOLE), SURE_HOLE),
        )
        self._tally.holes = [(before[1], after[0]) for before, after in zip(known, known[1:])]
        with self._into.step() as number:
            claims.add_accounted(self._into.history, number, self._backend, known, "imported")

    def _store(self, runs: list[Run], as_of: Callable[[Run], float] | None) -> None:
        history, tally = self._into.history, self._tally
        with self._into.step() as number:
            teller = store.Teller(number, as_of, self.lookalikes.compare)
            new, refused = store.add_runs(history, self._backend, runs, teller)
            left_out = {job_id for job_id, _ in refused}
            runs = [run for run in runs if run.id not in left_out]
            ends = sorted(run.end_time or 0 for run in runs)
            journal.count(history, number, ends, new)
        starts = (run.start_time or run.end_time or 0 for run in runs)
        self.settled = min(time.time(), min(starts, default=DAY) - DAY)
        for job_id, cause in refused:
            self._refuse(f"job {job_id}: {cause}")
        started = sum(1 for run in runs if run.start_time)
        tally.runs += started
        tally.never_started += len(runs) - started
        tally.new += new
        bounds = [*filter(None, (tally.first_end, tally.last_end, *ends[:1], *ends[-1:]))]
        tally.first_end, tally.last_end = min(bounds, default=None), max(bounds, default=None)
        present = time.time() + CLOCK_LEEWAY
        past = [end for end in ends if end <= present]
        tally.in_future += len(ends) - len(past)
        for day, group in itertools.groupby(past, lambda end: end // DAY):
            of_day = list(group)
            first, last, before = self._days.get(day, (of_day[0], of_day[-1], 0))
            self._days[day] = min(first, of_day[0]), max(last, of_day[-1]), before + len(of_day)

    def warnings(self, name: str, can_be_undone: bool = True) -> list[str]:
        tally, found = self._tally, []
        if alike := self.lookalikes.warning(self._into.number if can_be_undone else None):
            found.append(alike)
        if tally.holes:
            since, until = max(tally.holes, key=lambda hole: hole[1] - hole[0])
            others = len(tally.holes) - 1
            more = f", nor in {counted(others, 'shorter time')}" if others else ""
            found.append(
                f"no run ended between {moment(since, '%F')} and {moment(until, '%F')}{more}, "
                "so the file does not make that time known"
            )
        if tally.in_future:
            found.append(
                f"runs that end in the future, up to {moment(tally.last_end)}: "
                f"{tally.in_future:,}; check the file, TZ and this host's clock"
            )
        return [f"{name}: {text}" for text in found]


def load_file(
    site: Site,
    notices: Notices,
    into: Import,
    source: AccountingFile,
    reader: Backend,
    tally: Tally,
    after_batch: Callable[[], None] = lambda: None,
    head_start: HeadStart | None = None,
) -> None:
    loader = Loader(into, reader.name, tally, source.bad_record, after_batch)
    if head_start:
        records = reading_ahead.records(
            source, reader, lambda has_time: head_start.sum_until(loader.settled, has_time)
        )
    else:
        records = source.records(reader)
    runs = into.clusters.select(source.name, reader.name, records)
    try:
        loader.add(Policy(site.config, site.domain).applied_to(runs))
        loader.claim_period()
    finally:
        notices.warnings.extend(loader.warnings(source.name, can_be_undone=site.options.live))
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
    """A whole import of these runs."""
    into = Import(history)
    loader = Loader(into, backend, tally, refuse, after_batch)
    loader.add(runs)
    loader.claim_period()
    into.finish()


def _batches(runs: Iterator[Run]) -> Iterator[list[Run]]:
    while True:
        batch: list[Run] = []
        try:
            batch.extend(itertools.islice(runs, store.BATCH))
        except ReadError as error:
            if not isinstance(error, Mixed):
                yield batch
            raise
        if not batch:
            return
        yield batch
