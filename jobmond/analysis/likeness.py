"""Which runs are alike, so that they tell what the next one will need.

Not the name: users number their jobs, and runs of one name differ as much as any.
"""

from __future__ import annotations

import operator
from typing import Callable

from jobmond.analysis.arrays import number_of
from jobmond.model import Job, Run

# Fields of both Job and Run.
FIELDS = ("owner", "queue", "nodes", "cores", "gpus", "memory_bytes", "time_limit_seconds")
kind_of = operator.attrgetter(*FIELDS)  # equal for like runs of one backend


def alike_to(run: Job | Run) -> Callable[[Run], bool]:
    """The tasks of an array share one script, even if some were given more than the others."""
    kind, array = kind_of(run), number_of(run)
    return lambda other: kind_of(other) == kind or bool(array and number_of(other) == array)
