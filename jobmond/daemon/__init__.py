"""The daemon: its schedule, its life as a process, and its log."""
