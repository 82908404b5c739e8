"""What the commands that poll once have in common: the poll, the warnings and the exit code."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from typing import Callable, TypeVar

from jobmond.analysis.poll import Poll
from jobmond.cli.assembly import Assembly
from jobmond.output import Fault
from jobmond.pipeline import Pipeline
from jobmond.toolkit.terminal import first_few, warn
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


def conclude(assembly: Assembly, polls: Sequence[Poll], faults: Sequence[Fault] = ()) -> int:
    """Prints what went wrong, and returns the exit code."""
    sys.stdout.flush()  # so that these come last on a terminal or in a shared file
    failures = [*assembly.unread, *(poll.failure for poll in polls if poll.failure)]
    problems = first_few([line for poll in polls for line in poll.warnings])
    for line in [*assembly.warnings, *problems, *failures, *(fault.text for fault in faults)]:
        warn(line)
    return 1 if failures or not all(fault.is_warning for fault in faults) else 0
