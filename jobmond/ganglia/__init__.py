"""The way to gmond and back: safe text, packets, targets, sending and reading."""
