"""Answers a person's questions as data, for the terminal and the page alike."""
