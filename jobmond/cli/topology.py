"""`jobmond topology`: the processes and threads of a job, a process, a command or saved reports."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterable
from typing import Any, Callable

from jobmond.cli import Parser
from jobmond.errors import ReadError, UsageError, excerpt
from jobmond.toolkit.terminal import shorten, warn
from jobmond.topology import output, page, saved, scaling, text, watch
from jobmond.topology.report import Run, merge


class _CommandParser(Parser):
    """Keeps what follows `--` apart from the files, which argparse would mix."""

    def parse_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        end = words.index("--") if "--" in words else len(words)
        arguments = self.parse_intermixed_args(words[:end], namespace)
        arguments.command = words[end + 1 :]
        return arguments


def parser() -> Parser:
    result = _CommandParser(
        prog="jobmond topology",
        usage="%(prog)s [options] (--job ID | --pid PID | FILE... | -- COMMAND...)",
        description="Show the tree of node, process and thread, with the CPU use of each.",
    )
    add = result.add_argument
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
    output.add_options(result)
    return result


def run(arguments: argparse.Namespace) -> int:
    subjects = (arguments.job, arguments.pid, arguments.files, arguments.command)
    if sum(map(bool, subjects)) != 1:
        raise UsageError(
            "give one of --job ID, --pid PID, saved reports, or -- COMMAND; "
            "see 'jobmond topology --help'"
        )
    destination = output.Output(arguments)
    if arguments.files:
        runs = merge(saved.load(arguments.files, warn), by_default=True)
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
        destination.write(text.topology(runs))
    return 0


def _watch(arguments: argparse.Namespace, destination: output.Output) -> Run:
    pace = watch.Pace(arguments.seconds or math.inf, arguments.interval)
    if arguments.pid:
        return watch.watch_pid(arguments.pid, pace)
    if arguments.job:
        return _watch_job(arguments.job, pace)
    would_spoil_report = destination.path is None and destination.format != "text"
    stdout = sys.stderr.fileno() if would_spoil_report else None
    return watch.watch_command(arguments.command, pace, stdout)


def _watch_job(job_id: str, pace: watch.Pace) -> Run:
    try:
        from jobmond_node import JobProcesses  # a package of its own, which only --job needs
    except ImportError:
        raise UsageError("--job needs the node backend, jobmond_node; install it") from None
    search = JobProcesses(job_id)
    if not (pids := search()):
        here = shorten(", ".join(search.jobs_here), 200) or "none"
        raise ReadError(
            f"job {excerpt(job_id)} has no process on this machine (jobs here: {here}); "
            "run this on one of the job's nodes, with the id that 'jobmond jobs ID' gives for them"
        )
    return watch.watch_job(search.id, pids, search, pace)


def _study(runs: list[Run]) -> scaling.Study | None:
    try:
        return scaling.study(runs, warn) if len(runs) > 1 else None
    except ReadError:  # the trees are worth showing without the plot
        return None


def _between(kind: Callable[[str], float], lowest: float, highest: int) -> Callable[[str], float]:
    def number(word: str) -> float:
        if not lowest <= (value := kind(word)) <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {highest}")
        return value

    return number
