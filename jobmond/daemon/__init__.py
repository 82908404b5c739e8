"""The long-running process: its schedule, signals, pid file and log."""
