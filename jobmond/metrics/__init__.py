"""From a snapshot to metrics. Nothing here does input or output."""
