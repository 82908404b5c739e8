"""How a command that polled once ends: its warnings, and its exit code."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from jobmond.cli.setup import Setup
from jobmond.feed import Poll
from jobmond.outputs.ganglia.sender import SendFault
from jobmond.toolkit.terminal import first_few, warn


def conclude(setup: Setup, polls: Sequence[Poll], faults: Sequence[SendFault] = ()) -> int:
    sys.stdout.flush()  # so that these come last on a terminal or in a shared file
    failures = [*setup.unread, *(poll.failure for poll in polls if poll.failure)]
    problems = first_few([problem for poll in polls for problem in poll.problems])
    for line in [*setup.warnings, *problems, *failures, *(fault.text for fault in faults)]:
        warn(line)
    return 1 if failures or not all(fault.sent for fault in faults) else 0
