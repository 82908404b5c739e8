"""Which runs are alike, so that they tell what the next one will need.

Not the name: users number their jobs, and runs of one name differ as much as any.
"""

from __future__ import annotations

import operator

# Fields of both Job and Run.
FIELDS = ("owner", "queue", "nodes", "cores", "gpus", "memory_bytes", "time_limit_seconds")
kind_of = operator.attrgetter(*FIELDS)  # equal for like runs of one backend
