"""How a command begins and ends: with its site, and with its warnings and exit code."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.cli import options
from jobmond.errors import UsageError
from jobmond.notices import Notices
from jobmond.output import Fault
from jobmond.site import Site
from jobmond.toolkit import hostlist
from jobmond.toolkit.terminal import first_few, warn

GC_THRESHOLD = 100_000  # runs and sums hold no cycles, and searching them takes a tenth of the time


def begin(arguments: argparse.Namespace) -> tuple[Site, Notices]:
    site = Site(options.chosen(arguments))
    return site, Notices(site.warnings(), [])


def conclude(notices: Notices, polls: Sequence[Poll] = (), faults: Sequence[Fault] = ()) -> int:
    """Prints what went wrong, and returns the exit code."""
    sys.stdout.flush()  # so that these come last on a terminal or in a shared file
    failures = [*notices.failures, *(poll.failure for poll in polls if poll.failure)]
    problems = first_few([line for poll in polls for line in poll.warnings])
    for line in [*notices.warnings, *problems, *failures, *(fault.text for fault in faults)]:
        warn(line)
    return 1 if failures or not all(fault.is_warning for fault in faults) else 0


def hosts(lists: Sequence[str] | None) -> set[str]:
    try:
        return {host for listed in lists or () for host in hostlist.expand(listed)}
    except ValueError as error:
        raise UsageError(str(error)) from None
