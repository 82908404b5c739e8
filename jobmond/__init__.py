"""jobmond feeds a cluster's batch jobs into Ganglia. docs/architecture.md is the map."""

__version__ = "2.0.0"
