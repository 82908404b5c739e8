"""From a snapshot to metrics. Nothing here reads a scheduler or opens a socket."""
