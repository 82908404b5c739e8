"""The history: one SQLite file with a row for each run of a job, and the sums of those."""
