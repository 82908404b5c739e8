"""The history's formats, as the steps that lead from a blank file to the newest.

Never change a step that has been released: add one. Commands read an older file as it is, and
find its missing columns unknown and its missing tables empty. So their queries must not depend on
an index or a value that only a later step brings.
"""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Sequence
from importlib import resources

from jobmond.history import old_outcomes

APPLICATION_ID = int.from_bytes(b"jobm", "big")

# The statements that make format 1, format 2, and so on.
STEPS: list[Sequence[str]] = [
    resources.files(__package__).joinpath("schema.sql").read_text("utf-8").split(";\n"),
    [
        "ALTER TABLE runs ADD COLUMN reason TEXT",
        "ALTER TABLE runs ADD COLUMN tasks INT",
        "ALTER TABLE runs ADD COLUMN peak_own_memory_bytes INT",
        "ALTER TABLE runs ADD COLUMN busiest_cores REAL",
        "ALTER TABLE runs ADD COLUMN profile TEXT",
        "ALTER TABLE runs ADD COLUMN peak_virtual_bytes INT",
        # What it takes to undo an import: see origins.py, journal.py and claims.py.
        "ALTER TABLE runs ADD COLUMN origins",
        "CREATE TABLE imports (number INTEGER PRIMARY KEY, time INT NOT NULL, state TEXT NOT NULL,"
        " runs INT, new INT, first_end INT, last_end INT, file_count INT, files TEXT)",
        "CREATE TABLE claims (import INT, backend TEXT, kind TEXT, since REAL, until REAL)",
        "CREATE TABLE clusters (import INT, backend TEXT, name TEXT,"
        " UNIQUE (import, backend, name))",
        # What the daemon could not keep. With a `since`, no accounting makes that time known.
        "CREATE TABLE losses (backend TEXT NOT NULL, cause TEXT, since INT, until INT, runs INT)",
    ],
    [
        # The outcomes node_failure and preempted.
        old_outcomes.update(),
        # The nodes' outages.
        # `poll_row` is the row of `watched` in which one began, and `imports` is NULL for our own.
        "CREATE TABLE outages (backend TEXT NOT NULL, node TEXT NOT NULL, state TEXT NOT NULL,"
        " reason TEXT, since INT NOT NULL, first_seen INT NOT NULL, is_since_known INT,"
        " began_after INT, until INT, is_until_known INT, ended_before INT, stamp INT,"
        " vouched_until INT, times INT NOT NULL, folded_seconds INT, jobs TEXT,"
        " poll_row INT, imports TEXT)",
        "CREATE INDEX outages_by_node ON outages (node, since)",
        "CREATE INDEX outages_by_end ON outages (until)",
        "CREATE TABLE nodes_watched (backend TEXT NOT NULL, since INT NOT NULL,"
        " until INT NOT NULL, poll_row INT, imports TEXT)",
        "CREATE INDEX killed_runs ON runs (end_time) WHERE outcome = 'node_failure'",
        # The alerts that opened and closed.
        "CREATE TABLE alerts (time INT NOT NULL, backend TEXT NOT NULL, event TEXT NOT NULL,"
        " rule TEXT NOT NULL, level TEXT NOT NULL, subject TEXT NOT NULL, text TEXT NOT NULL,"
        " nodes TEXT NOT NULL, since INT, last_seen INT, import INT NOT NULL)",
        "CREATE INDEX alerts_by_time ON alerts (time)",
        # What reports sum.
        "ALTER TABLE runs ADD COLUMN eligible_time INT",
        "ALTER TABLE runs ADD COLUMN billing INT",
        # For how long polls told what waiting jobs were short of, and some job was short of each.
        "ALTER TABLE watched ADD COLUMN compared_seconds REAL DEFAULT 0",
        "ALTER TABLE watched ADD COLUMN short_of_cores_seconds REAL DEFAULT 0",
        "ALTER TABLE watched ADD COLUMN short_of_memory_seconds REAL DEFAULT 0",
        "ALTER TABLE watched ADD COLUMN short_of_gpus_seconds REAL DEFAULT 0",
        # The next two tables take the place of these: see summed.py and sums.py.
        "DROP TABLE days",
        "DROP TABLE day_sums",
        "CREATE TABLE summed (part INTEGER PRIMARY KEY, since INT NOT NULL, until INT NOT NULL,"
        " kept_keys TEXT NOT NULL, row_count INT NOT NULL)",
        """CREATE TABLE sums (
            part INT, since INT NOT NULL, backend TEXT,
            owner TEXT, account TEXT, queue TEXT, qos TEXT, size INT, state TEXT, outcome TEXT,
            started INT, carried_in INT, never_started INT, unsized INT, without_eligible_time INT,
            completed INT, failed INT, cancelled INT, timeout INT, out_of_memory INT, requeued INT,
            unknown INT, node_failure INT, preempted INT,
            core_seconds REAL, gpu_seconds REAL, measured_core_seconds REAL, idle_core_seconds REAL,
            measured_gpu_seconds REAL, idle_gpu_seconds REAL, gpu_joules REAL, billing_seconds REAL,
            gib_seconds REAL, measured_gib_seconds REAL, used_gib_seconds REAL,
            core_seconds_without_billing REAL, core_seconds_without_memory REAL,
            core_seconds_without_gpus REAL,
            node_failure_core_seconds REAL, preempted_core_seconds REAL,
            both_waits TEXT, waits TEXT, queue_waits TEXT, array_waits TEXT, previous_ends TEXT
        )""",
        "CREATE INDEX sums_by_part ON sums (part)",
        # What is left of the runs that were removed: see totals.py.
        "CREATE TABLE totals (backend TEXT NOT NULL, month TEXT NOT NULL, tellers TEXT NOT NULL,"
        " runs INT NOT NULL, first INT NOT NULL, last INT NOT NULL,"
        " marks BLOB NOT NULL, sums BLOB NOT NULL)",
    ],
]


def newest() -> int:
    return len(STEPS)


def apply(history: sqlite3.Connection, since: int, until: int) -> None:
    """Takes the history from one format to another. It belongs in a transaction."""
    for step in STEPS[since:until]:
        for statement in step:
            history.execute(statement)
    history.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    history.execute(f"PRAGMA user_version = {until}")


def add_missing_tables(history: sqlite3.Connection) -> None:
    """For a reader of an older file. The tables are temporary, so the file stays as it is."""
    tables = "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
    present = dict(history.execute(tables))
    with contextlib.closing(sqlite3.connect(":memory:")) as model:
        apply(model, 0, newest())
        for name, statement in model.execute(tables):
            if name not in present:
                history.execute(statement.replace("CREATE", "CREATE TEMP", 1))
