"""The history: one SQLite file with a row for each run of a job, and the reports made from it."""
