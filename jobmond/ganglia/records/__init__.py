"""Jobs and nodes as Ganglia's string metrics. docs/reference/records.md has the format."""
