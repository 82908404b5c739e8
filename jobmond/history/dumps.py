"""Knows a history that was restored from sqlite3's `.dump`, which leaves out the marks that say
whose file it is, and of which format."""

from __future__ import annotations

import contextlib
import sqlite3

from jobmond.history import migrations


def format_by_tables(history: sqlite3.Connection) -> int:
    """The format that has exactly these tables and columns, or 0."""
    columns = _columns(history)
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as model:
        for version in range(1, migrations.newest() + 1):
            migrations.apply(model, version - 1, version)
            if _columns(model) == columns:
                return version
    return 0


def _columns(database: sqlite3.Connection) -> set[tuple[str, str]]:
    return set(
        database.execute(
            "SELECT tables.name, columns.name"
            " FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
            " WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite%'"
        )
    )
