"""Jobs and nodes as Ganglia's string metrics. docs/records.md has the format."""
