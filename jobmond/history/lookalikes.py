"""Notices a file whose runs are stored ones at other hours, or another cluster's with their ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from jobmond.history.origins import DAEMON, Account
from jobmond.history.store import DAY
from jobmond.model import Run

ZONE_STEP = 900  # seconds; some zones are off by a half or a quarter of an hour
MOST_RUNS = 3  # of one id; a job that recurs every hour looks like its own copy
LEEWAY = 60  # seconds by which two sources may differ over one event


class Lookalikes:
    def __init__(self) -> None:
        self._compared = 0
        self._shifts: Counter[int] = Counter()  # summer time makes two of one mistake
        self._likened_to: Counter[int] = Counter()  # by import
        self._clashes = 0
        self._example = ""

    def compare(self, news: Sequence[Run], stored: Sequence[Account]) -> None:
        """The runs have one id."""
        others = {account.run for account in stored}
        if len(news) > MOST_RUNS or len({run.start_time for run in others}) > MOST_RUNS:
            return
        for run in news:
            self._compared += bool(stored)
            twins = ((_shift(run, twin), first) for first, _, twin in stored)
            if found := next((pair for pair in twins if pair[0]), None):
                self._shifts[found[0]] += 1
                self._likened_to[found[1]] += 1
            elif run not in others and any(_clashes(run, other) for other in others):
                self._clashes += 1
                self._example = self._example or run.id
            others.add(run)

    def warning(self, number: int | None) -> str | None:
        """`number` is that of the import, if it can be undone."""
        shifted = sum(self._shifts.values())
        if shifted and 2 * shifted >= self._compared:
            return self._about_zones(shifted, number)
        if not self._clashes:
            return None
        way_back = f"; if so, take this back with jobmond import --undo {number}" if number else ""
        return (
            f"other jobs had the same ids at the same time (job {self._example}, and "
            f"{self._clashes:,} in all), so two clusters may be mixed{way_back}"
        )

    def _about_zones(self, shifted: int, number: int | None) -> str:
        [(shift, _)], [(other, _)] = self._shifts.most_common(1), self._likened_to.most_common(1)
        is_listed = number and other not in (DAEMON, number)
        whose = f"import {other}" if is_listed else "the history" if number else "another input"
        news = (
            f"{shifted:,} of its runs look like those of {whose}, but {abs(shift) / 3600:g} h "
            f"{'later' if shift > 0 else 'earlier'}, so they may count twice. "
            "One of the two was read in the wrong time zone (TZ)"
        )
        if is_listed:
            return (
                f"{news}; take that one back with jobmond import --undo {other} or --undo {number}"
            )
        return f"{news}; jobmond import --undo {number} takes this one back" if number else news


def _shift(run: Run, twin: Run) -> int:
    """By how much it is later, if another time zone would explain that; or else 0."""
    if not run.start_time and not twin.start_time:
        shift = (run.end_time or 0) - (twin.end_time or 0)
    else:
        shift = (run.start_time or 0) - (twin.start_time or 0)
    if not shift or shift % ZONE_STEP or abs(shift) >= DAY:
        return 0
    if run.submit_time and twin.submit_time:
        return shift if run.submit_time - twin.submit_time == shift else 0
    return shift if (run.end_time or 0) - (twin.end_time or 0) == shift else 0


def _clashes(run: Run, other: Run) -> bool:
    """One scheduler never has two jobs with one id at once."""
    begins = [job.submit_time or job.start_time or 0 for job in (run, other)]
    ends = run.end_time or 0, other.end_time or 0
    if not all(begins) or min(ends) - max(begins) <= LEEWAY:
        return False
    owners = {job.owner for job in (run, other) if job.owner and not job.owner.isdecimal()}
    if not (run.submit_time and other.submit_time and run.outcome and other.outcome):
        return len(owners) > 1
    is_other_job = abs(begins[0] - begins[1]) > LEEWAY and abs(ends[0] - ends[1]) > LEEWAY
    return len(owners) > 1 or (is_other_job and "requeued" not in (run.outcome, other.outcome))
