"""The list of a history's imports. One command is one import, however many files it names."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterator
from typing import NamedTuple

from jobmond.history.file import HistoryError, transaction
from jobmond.polling.sources.clusters import Clusters

UNFINISHED, DONE, PARTLY_UNDONE, UNDONE = "unfinished", "done", "partly undone", "undone"
MOST_NAMES = 10  # of an import's files that are kept


class Entry(NamedTuple):
    number: int
    time: int
    state: str
    runs: int
    new: int
    first_end: int | None
    last_end: int | None
    file_count: int
    files: list[str]  # the first few
    clusters: list[str]


def entries(history: sqlite3.Connection) -> list[Entry]:
    clusters: dict[int, list[str]] = {}
    for number, name in history.execute("SELECT DISTINCT import, name FROM clusters ORDER BY 2"):
        clusters.setdefault(number, []).append(name)
    rows = history.execute(f"SELECT {', '.join(Entry._fields[:-1])} FROM imports ORDER BY number")
    return [Entry._make((*row[:-1], json.loads(row[-1]), clusters.get(row[0], []))) for row in rows]


def set_state(history: sqlite3.Connection, number: int, state: str) -> None:
    history.execute("UPDATE imports SET state = ? WHERE number = ?", [state, number])


class Import:
    """An import that is going on. It gets its number and its entry with the first thing stored."""

    def __init__(self, history: sqlite3.Connection, chosen_clusters: set[str] | None = None):
        self.history = history
        self.number = 0
        held = history.execute("SELECT DISTINCT backend, name FROM clusters")
        self.clusters = Clusters(chosen_clusters or set(), held)
        self.file = ""  # that is being read
        self._files: dict[str, None] = {}

    @contextlib.contextmanager
    def step(self) -> Iterator[int]:
        """A transaction, which gives the import's number. The entry is true after each of them."""
        execute, self._files[self.file] = self.history.execute, None
        with transaction(self.history):
            begin = "INSERT INTO imports (time, state, runs, new) VALUES (?, ?, 0, 0)"
            number = self.number or execute(begin, [int(time.time()), UNFINISHED]).lastrowid or 0
            if not execute(
                "UPDATE imports SET file_count = ?, files = ? WHERE number = ? AND state = ?",
                [len(self._files), json.dumps([*self._files][:MOST_NAMES]), number, UNFINISHED],
            ).rowcount:
                raise HistoryError(f"import {number} has been undone meanwhile, so it stops here")
            for backend, name in self.clusters.met:
                execute("INSERT OR IGNORE INTO clusters VALUES (?, ?, ?)", [number, backend, name])
            yield number
        self.number = number

    def finish(self) -> None:
        finish = "UPDATE imports SET state = ? WHERE number = ? AND state = ?"
        with transaction(self.history):
            self.history.execute(finish, [DONE, self.number, UNFINISHED])


def count(history: sqlite3.Connection, number: int, ends: list[int], new: int) -> None:
    """Adds runs with these ends to the entry."""
    if ends:
        history.execute(
            "UPDATE imports SET runs = runs + ?, new = new + ?,"
            " first_end = min(coalesce(first_end, ?3), ?3),"
            " last_end = max(coalesce(last_end, ?4), ?4) WHERE number = ?5",
            [len(ends), new, min(ends), max(ends), number],
        )
