"""Everything that knows Ganglia: its limits, its packets, gmond.conf and its XML."""
