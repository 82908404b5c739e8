"""jobmond feeds a cluster's batch jobs into Ganglia. docs/architecture.md is the map."""

from jobmond import released

__version__ = "2.2.2"

released.install()
