"""What the commands that poll once have in common: the poll, the warnings and the exit code."""

from __future__ import annotations

import contextlib
import functools
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Callable, TypeVar

from jobmond.analysis.poll import Poll
from jobmond.analysis.recent import WINDOW_SECONDS
from jobmond.assembly import Assembly
from jobmond.backend import Collector
from jobmond.errors import ReadError, UsageError
from jobmond.model import ENDED, Job
from jobmond.outputs import Fault
from jobmond.outputs.history import file, lookup
from jobmond.pipeline import Pipeline
from jobmond.toolkit import runs
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, first_few, span, warn
from jobmond.toolkit.threads import run_parallel

Result = TypeVar("Result")


def for_each(pipelines: Sequence[Pipeline], work: Callable[[Pipeline], Result]) -> list[Result]:
    """Works on all at once. However it ends, even by SIGTERM, no scheduler's command is left."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return list(run_parallel(work, pipelines).values())
    finally:
        for pipeline in pipelines:
            pipeline.backend.runner.close()


def of_the_cluster(
    assembly: Assembly, asks: Callable[[Collector], bool], is_batch_only: bool = True
) -> list[Poll]:
    """For `status`, `nodes` and `alerts`. `asks` chooses the collectors that are needed."""
    if assembly.options.from_ganglia:
        pipelines = assembly.from_ganglia()
    else:
        route, sources = assembly.route(required=False), assembly.sources()
        for source in sources:
            source.of_collectors = [
                one for one in source.of_collectors if one.collector and asks(one.collector)
            ]
        ended = functools.partial(_recently_ended, assembly)
        pipelines = assembly.for_listing(sources, route, collecting="wait", ended=ended)
    chosen = [
        one
        for one in pipelines
        if one.backend.batch or not (is_batch_only or one.backend.on_every_node)
    ]
    if not chosen:
        raise UsageError(f"{pipelines[0].backend.name} is no batch scheduler; try jobmond jobs")
    return for_each(chosen, Pipeline.poll)


def _recently_ended(assembly: Assembly, backend: str) -> Iterator[Job]:
    """From the history. An account that may not read it has only the scheduler's few minutes."""
    now = int(time.time())
    if assembly.options.live:
        with contextlib.suppress(ReadError), file.reading(assembly.history_path) as history:
            for name, run in lookup.in_period(history, now - WINDOW_SECONDS, now + 1):
                if name == backend and run.state in ENDED:
                    yield runs.to_job(run)


def notes_on_age(polls: Sequence[Poll]) -> list[str]:
    """For polls from Ganglia: how old they are, and what they lack."""
    return [
        f"{poll.backend}: from Ganglia, {span(poll.age_seconds)} old"
        + (f"; the cap left out {counted(poll.omitted, 'job record')}." if poll.omitted else ".")
        for poll in polls
        if poll.age_seconds is not None
    ]


def show(screen: Screen, text: str, polls: Sequence[Poll]) -> None:
    print("\n\n".join(filter(None, (text, screen.prose("\n".join(notes_on_age(polls)))))))


def conclude(assembly: Assembly, polls: Sequence[Poll], faults: Sequence[Fault] = ()) -> int:
    """Prints what went wrong, and returns the exit code."""
    sys.stdout.flush()  # so that these come last on a terminal or in a shared file
    failures = [*assembly.unread, *(poll.failure for poll in polls if poll.failure)]
    problems = first_few([line for poll in polls for line in poll.warnings])
    for line in [*assembly.warnings, *problems, *failures, *(fault.text for fault in faults)]:
        warn(line)
    return 1 if failures or not all(fault.is_warning for fault in faults) else 0
