"""What saved accounting says of each job in the end. A file may lack a run's end."""

from __future__ import annotations

import math
from collections.abc import Iterable

from jobmond.model import HOLDING, Run

LEEWAY = 86400  # seconds past its time limit, after which a run is not believed to go on
LONGEST_RUN = 365 * 86400  # stands for the limit where there is none


def last_runs(files: Iterable[Iterable[Run]], now: float) -> list[Run]:
    """Each job's last run, in the order of their ends."""
    last: dict[str, Run] = {}
    for runs in files:
        for run in {run.id: run for run in sorted(runs, key=_end)}.values():
            if run.id not in last or not _is_outdated(run, by=last[run.id]):
                last[run.id] = run
    return [_unless_lost(run, now) for run in sorted(last.values(), key=_end)]


def _end(run: Run) -> float:
    return run.end_time or math.inf


def _is_outdated(run: Run, by: Run) -> bool:
    """For runs of two files. If times cannot tell, the file that was named later has the news."""
    if not (run.end_time or by.end_time) and not (run.start_time and by.start_time):
        return False
    return _progress(run) < _progress(by)


def _progress(run: Run) -> tuple[int, bool]:
    is_final = bool(run.end_time) and run.outcome != "requeued"
    return run.end_time or run.start_time or run.submit_time or 0, is_final


def _unless_lost(run: Run, now: float) -> Run:
    """A run whose end is long overdue is over, though nobody knows when or how it ended."""
    if run.end_time or run.state not in HOLDING or not run.start_time:
        return run
    # A record with a run time says that the job had got so far when the file was saved.
    lasted = now - run.start_time if run.run_seconds is None else run.run_seconds
    if lasted <= (run.time_limit_seconds or LONGEST_RUN) + LEEWAY:
        return run
    return run._replace(state="unknown", run_seconds=None)
