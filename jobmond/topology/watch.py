"""Samples a job, a process or a command until it ends, the time is up, or we are interrupted."""

from __future__ import annotations

import contextlib
import math
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from jobmond.errors import ReadError, explain
from jobmond.toolkit.terminal import duration, warn
from jobmond.topology.family import MAX_ENDED_THREADS, Family
from jobmond.topology.report import Run
from jobmond.topology.tracks import UNREADABLE, clock

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
MAX_CPU_SHARE = 0.1  # of one core: a large job is sampled less often instead
JOB_SEARCH_SECONDS = 1.0
GRACE_SECONDS = 5.0


class Pace(NamedTuple):
    seconds: float  # the longest that the watch may take
    interval: float


def watch_pid(pid: int, pace: Pace) -> Run:
    family = Family()
    family.add([pid])
    if not family.living:
        raise ReadError(f"there is no process {pid} on this machine that this account can see")
    root = family.living[pid]
    with _signals_held():
        run = _watch(family, pace, lambda: bool(family.running))
    run.title, run.is_whole = f"process {pid} ({root.name})", False
    return run


def watch_job(
    job_id: str, pids: Sequence[int], search: Callable[[], Sequence[int]], pace: Pace
) -> Run:
    family = Family()
    family.add(pids)
    next_search = clock() + JOB_SEARCH_SECONDS

    def goes_on() -> bool:
        nonlocal next_search
        if clock() >= next_search or not family.running:
            family.add(search())  # a new step descends from no process that we know
            next_search = clock() + JOB_SEARCH_SECONDS
        return bool(family.running)

    with _signals_held():
        run = _watch(family, pace, goes_on)
    run.title, run.job, run.is_whole = f"job {job_id}", job_id, False
    return run


def watch_command(argv: Sequence[str], pace: Pace, stdout: int | None) -> Run:
    family = Family()
    family.ignore_present_processes()
    try:
        child = subprocess.Popen(argv, stdout=stdout, close_fds=False)  # MPI passes descriptors
    except OSError as error:
        raise ReadError(f"cannot run {argv[0]}: {explain(error)}") from None

    def goes_on() -> bool:
        return any(track.task.pid == child.pid for track in family.running)

    with _signals_held():
        family.add([child.pid])
        # The command stays a zombie until we wait, so the last sample has its final CPU time.
        run = _watch(family, pace, goes_on)
        run.title = shlex.join(argv)
        status = child.poll()
        if status is None:
            _end(child, family)
        else:
            run.exit_code = status if status >= 0 else 128 - status
    if run.exit_code:
        warn(f"{argv[0]} failed (exit {run.exit_code})")
    return run


def _watch(family: Family, pace: Pace, goes_on: Callable[[], bool]) -> Run:
    start_time = time.time() - (clock() - family.start)
    deadline = family.start + pace.seconds
    progress = _Progress()
    is_stopping = False
    cpu_mark = time.process_time()
    while True:
        now = clock()
        family.sample()
        elapsed = clock() - family.start  # after the sample, so that no process outlasts the run
        is_whole = not goes_on()
        if is_whole or is_stopping or now >= deadline:
            break
        progress.show(now - family.start, len(family.running))
        cost, cpu_mark = time.process_time() - cpu_mark, time.process_time()
        if family.samples == 1:  # the first searches the whole machine, so its cost is not typical
            cost = 0
        due = min(now + max(pace.interval, cost / MAX_CPU_SHARE), deadline)
        woken = signal.sigtimedwait({*STOP_SIGNALS, signal.SIGCHLD}, max(due - clock(), 0))
        is_stopping = woken is not None and woken.si_signo in STOP_SIGNALS
    progress.clear()
    if family.is_abridged:
        warn(f"only the first {MAX_ENDED_THREADS} ended threads are listed; CPU totals are whole")
    return Run(
        start_time=round(start_time, 3),
        wall_seconds=math.ceil(elapsed * 1000) / 1000,
        sample_seconds=round(elapsed / max(family.samples - 1, 1), 3),
        is_whole=is_whole and not is_stopping,
        nodes=[family.report(elapsed)],
    )


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Signals wait for the pause between samples, so that Ctrl-C never leaves half of one."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {*STOP_SIGNALS, signal.SIGCHLD})
    try:
        yield
    finally:
        while signal.sigtimedwait(STOP_SIGNALS, 0):  # a second Ctrl-C must not cost the report
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end(child: subprocess.Popen[bytes], family: Family) -> None:
    """Ends what we started: SIGTERM to every process, then SIGKILL to the command if it stays."""
    for track in family.running:
        with contextlib.suppress(*UNREADABLE):
            track.task.terminate()
    try:
        child.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        warn(f"process {child.pid} ignored SIGTERM, and is killed")
        child.kill()
        child.wait()


class _Progress:
    """On stderr: one line that changes on a terminal, and a line a minute in a log."""

    def __init__(self) -> None:
        self._is_terminal = os.isatty(2)
        self._due = 2.0 if self._is_terminal else 10.0
        self._is_on_screen = False

    def show(self, elapsed: float, processes: int) -> None:
        if elapsed < self._due:
            return
        text = f"watched for {duration(elapsed)}, processes: {processes}; Ctrl-C prints the report"
        if self._is_terminal:
            print(f"\r\033[K{text}\r", end="", file=sys.stderr, flush=True)
            self._is_on_screen = True
        else:
            warn(text)
        self._due = elapsed + (1 if self._is_terminal else 60)

    def clear(self) -> None:
        if self._is_on_screen:
            print("\033[K", end="", file=sys.stderr, flush=True)
