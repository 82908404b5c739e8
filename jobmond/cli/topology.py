"""`jobmond topology`: the processes and threads of a job, a process, a command or saved reports."""

from __future__ import annotations

import argparse
import math
import os
import sys
from typing import Callable

from jobmond.cli import Parser, output
from jobmond.config.setting import Config
from jobmond.errors import ReadError, UsageError, excerpt
from jobmond.polling import bundled
from jobmond.polling.backends import Backends
from jobmond.toolkit.terminal import shorten, warn
from jobmond.topology import page, saved, scaling, text, watch
from jobmond.topology.report import Run, merge


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] (--job ID | --pid PID | FILE... | -- COMMAND...)"
    parser.description = "Show the tree of node, process and thread, with the CPU use of each."
    parser.keeps_the_rest = True
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="saved reports (ours or MAQAO's) to merge")
    add("--job", metavar="ID", help="watch this job's processes on this node")
    add("--pid", type=_between(int, 1, 2**22), help="watch this process and its descendants")
    add(
        "--seconds",
        type=_between(float, 0.01, 10**8),
        metavar="S",
        help="stop after this long, and end a COMMAND (default: at its end, or Ctrl-C)",
    )
    add(
        "--interval",
        type=_between(float, 0.01, 3600),
        default=0.1,
        metavar="S",
        help="seconds between samples (default: %(default)s)",
    )
    add(
        "--processes",
        type=_between(int, 1, 10**8),
        metavar="N",
        help="the run's size for 'jobmond scaling' (default: its ranks are counted)",
    )
    output.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    subjects = (arguments.job, arguments.pid, arguments.files, arguments.rest)
    if sum(map(bool, subjects)) != 1:
        raise UsageError(
            "give one of --job ID, --pid PID, saved reports, or -- COMMAND; "
            "see 'jobmond topology --help'"
        )
    destination = output.Output(arguments)
    destination.spare(dict.fromkeys(arguments.files, "one of the reports to read"))
    destination.spare(dict.fromkeys(filter(os.path.isfile, arguments.rest), "named in the command"))
    if arguments.files:
        runs = merge(saved.load(arguments.files, warn), by_default=True)
        saved.refuse_losing(destination.path, kept=runs if destination.format == "json" else ())
    else:
        runs = [_watch(arguments, destination)]
    if arguments.processes:
        if len(runs) > 1:
            raise UsageError(f"--processes describes one run, but these are {len(runs)}")
        runs[0].declared_processes = arguments.processes

    if destination.format == "json":
        destination.write(saved.to_json(runs))
    elif destination.format == "html":
        destination.write(page.page(runs, _study(runs)))
    else:
        destination.write(text.topology(runs, destination.screen))
    return 0


def _watch(arguments: argparse.Namespace, destination: output.Output) -> Run:
    pace = watch.Pace(arguments.seconds or math.inf, arguments.interval)
    if arguments.pid:
        return watch.watch_pid(arguments.pid, pace)
    if arguments.job:
        return _watch_job(arguments.job, pace)
    would_spoil_report = destination.path is None and destination.format != "text"
    stdout = sys.stderr.fileno() if would_spoil_report else None
    return watch.watch_command(arguments.rest, pace, stdout)


def _watch_job(typed: str, pace: watch.Pace) -> Run:
    job_id = typed.strip().partition(".")[0]  # some schedulers add their server's name
    search = Backends(Config()).get(bundled.NODE).processes_by_job
    jobs = search()
    if not jobs.get(job_id):
        here = shorten(", ".join(sorted(jobs)), 200) or "none"
        raise ReadError(
            f"job {excerpt(typed)} has no process on this machine (jobs here: {here}); "
            "run this on one of the job's nodes, with the id that 'jobmond jobs ID' gives for them"
        )
    return watch.watch_job(job_id, jobs[job_id], lambda: search().get(job_id, ()), pace)


def _study(runs: list[Run]) -> scaling.Study | None:
    """Only runs of different sizes say anything about scaling."""
    try:
        study = scaling.study(runs, complain=lambda _: None)
    except ReadError:  # the trees are worth showing without the plot
        return None
    if len(scaling.fastest_of_each_size(study.points)) < 2:
        return None
    for warning in study.warnings:
        warn(warning)
    return study


def _between(kind: Callable[[str], float], lowest: float, highest: int) -> Callable[[str], float]:
    def number(word: str) -> float:
        if not lowest <= (value := kind(word)) <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {highest}")
        return value

    return number
