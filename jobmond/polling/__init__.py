"""Asks the schedulers, and has their backends read the answers."""
