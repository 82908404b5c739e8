"""The made-up cluster of `--demo`: its present, what its nodes report, and its past."""
