"""Replays a history day by day. Each job that completed follows the advice for the last one that
had completed before the day of its submission, with its owner, name and request.

.venv/bin/python -m tests.bench.advice [--any-name] HISTORY_OR_ACCOUNTING_FILE
"""

import argparse
import os
import statistics
from typing import NamedTuple

from jobmond.analysis import likeness, postmortem
from jobmond.config.options import Options
from jobmond.history import like_runs, lookup, salvage
from jobmond.history.store import DAY, LATEST_TIME
from jobmond.model import Request
from jobmond.notices import Notices
from jobmond.queries import past
from jobmond.site import Site
from jobmond.toolkit import runs


class Replay(NamedTuple):
    followed: int  # jobs that had such a predecessor
    lowered: int
    killed: int  # of those
    limit_shares: list  # of the old limit, for each that was lowered


def replay(path, any_name=False):
    with open(path, "rb") as file:
        is_history = file.read(len(salvage.MAGIC)) == salvage.MAGIC
    where = {"history_path": str(path)} if is_history else {"inputs": [str(path)]}
    site = Site(Options(os.devnull, **where))
    followed = lowered = killed = 0
    shares = []
    with past.history(site, Notices([], [])) as history:
        for run, request in _advised(site, history, any_name):
            seconds, memory = request.time_limit_seconds, request.memory_bytes_per_node
            memory = memory and memory * (run.nodes or 1)
            is_shorter = seconds and seconds < run.time_limit_seconds
            followed += 1
            if is_shorter or (memory and memory < run.memory_bytes):
                peak = run.peak_own_memory_bytes or run.peak_memory_bytes or 0
                took = runs.to_job(run).run_seconds
                lowered += 1
                killed += took > (seconds or took) or peak > (memory or peak)
                shares += [seconds / run.time_limit_seconds] if is_shorter else []
    return Replay(followed, lowered, killed, shares)


def _advised(site, history, any_name):
    series = {}
    for backend, run in lookup.in_period(history, 0, LATEST_TIME):
        if run.outcome == "completed" and run.start_time:
            key = backend, likeness.kind_of(run), any_name or run.name
            series.setdefault(key, []).append(run)
    for (backend, *_), completed in series.items():
        by_day = {}
        for run in completed:
            by_day.setdefault((run.submit_time or run.start_time) // DAY * DAY, []).append(run)
        for morning, submitted in by_day.items():
            if before := [run for run in completed if run.end_time < morning]:
                last = runs.to_job(max(before, key=lambda run: run.end_time))
                known = like_runs.of(history, backend, last, morning)
                advised = postmortem.examine(last, site.backends.get_or_blank(backend), known)
                yield from ((run, advised.request or Request()) for run in submitted)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    parser.add_argument("--any-name", action="store_true", help="also if the name differs")
    arguments = parser.parse_args()
    followed, lowered, killed, shares = replay(arguments.file, arguments.any_name)
    print(f"{followed:,} jobs had a predecessor, and {lowered:,} got a lower request.")
    if lowered:
        print(f"That is {lowered / followed:.0%}.")
        print(f"{killed:,} of those ({killed / lowered:.1%}) would have been killed.")
    if shares:
        print(f"{len(shares):,} time limits fall to {statistics.mean(shares):.0%} on average.")


if __name__ == "__main__":
    main()
