"""The same figures for Prometheus: their names, their text, and the file for node_exporter."""
