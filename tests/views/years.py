"""Histories of 2024 and 2025, whose figures are easy to work out."""

import itertools

from jobmond.analysis.cluster import Capacity
from jobmond.history import coverage, days, file, store
from jobmond.model import Run

HOUR, DAY = 3600, 86400


def start_of(month):
    return days.month_named(month)[0]


def fill(path, first="2024-01", end="2026-01", accounts=("bio", "chem"), sizes=(4,), **more):
    """Each month, each account has a run of 10 h of each size; in 2025 it has 15 h.

    They wait for an hour, and are idle for a quarter. Of 100 cores, 80 are in use and 5 are down.
    """
    since, until = start_of(first), start_of(end)
    months = days.in_units("month", since, until)
    runs = []
    for (name, begin, _), account, cores in itertools.product(months, accounts, sizes):
        start, seconds = begin + 2 * DAY, (15 if name > "2025" else 10) * HOUR
        run = Run(
            str(len(runs) + 1), "completed", "completed", 0, None, None, start - HOUR, start,
            start + seconds, seconds, f"of-{account}", account, "batch", cores, 0,
            0.75 * (cores or 0) * seconds, seconds,
        )  # fmt: skip
        runs.append(run._replace(**more))
    with file.writing(str(path)) as history, file.transaction(history):
        store.add_runs(history, "slurm", runs)
        for moment in range(since, until + 1, DAY // 2):
            coverage.add_poll(history, "slurm", moment, Capacity(100, 80, 5, 0, 0), DAY)
