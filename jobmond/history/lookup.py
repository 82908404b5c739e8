"""Finds runs in the history, and the times that it covers."""

from __future__ import annotations

import functools
import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jobmond.history.rows import columns, formulas_of, to_run
from jobmond.model import Run
from jobmond.toolkit import ranges

IS_OPEN = "state IN ('running', 'suspended')"
# The last second of a run. It belongs to the periods that hold a second from its start to this.
LAST_SECOND = "max(end_time - 1, coalesce(start_time, end_time))"
# The ended runs of a period. Only a long one can end more than a day after it.
ENDED_RUNS = f"""
    SELECT * FROM runs INDEXED BY runs_by_end
    WHERE end_time >= :since AND end_time < :until + 86400
        AND coalesce(start_time, end_time) < :until AND {LAST_SECOND} >= :since AND NOT {IS_OPEN}
    UNION ALL
    SELECT * FROM runs INDEXED BY long_runs
    WHERE end_time - start_time > 86400 AND end_time >= :until + 86400
        AND start_time < :until AND NOT {IS_OPEN}
"""
# The one that was written last, whatever the clock said before.
_LATEST_POLL = "SELECT until FROM watched WHERE backend = {} ORDER BY rowid DESC LIMIT 1"
_LAST_POLL = f"max(end_time, coalesce(({_LATEST_POLL.format('runs.backend')}), 0))"
_UP_TO_DATE = {
    "end_time": f"CAST({_LAST_POLL} AS INT)",
    "run_seconds": f"run_seconds + (state = 'running') * (CAST({_LAST_POLL} AS INT) - end_time)",
}
IN_PERIOD = f"start_time < :until AND {LAST_SECOND} >= :since"

Found = tuple[str, Run]  # with its backend


def open_runs(history: sqlite3.Connection) -> str:
    """A query for the runs that go on, up to the last poll. Their rows are written only seldom."""
    selected = columns(history, _UP_TO_DATE)
    return f"SELECT backend, {selected} FROM runs INDEXED BY open_runs WHERE {IS_OPEN}"


def going_on(history: sqlite3.Connection, backend: str) -> list[Run]:
    rows = history.execute(f"{open_runs(history)} AND backend = ?", [backend])
    return [to_run(values) for _, *values in rows]


def with_id(history: sqlite3.Connection, job_id: str) -> list[Found]:
    """The runs that have the id on the scheduler or on their nodes, and those of its parts."""
    rows = history.execute(
        f"""
        SELECT backend, {columns(history)} FROM runs WHERE rowid IN (
            SELECT rowid FROM runs WHERE id = :id
            UNION SELECT rowid FROM runs WHERE node_side_id = :id
            UNION SELECT rowid FROM runs WHERE id >= :id || '_' AND id < :id || '`'
            UNION SELECT rowid FROM runs WHERE id >= :id || '[' AND id < :id || '\\'
            UNION SELECT rowid FROM runs WHERE id >= :id || '.' AND id < :id || '/'
            UNION SELECT rowid FROM runs WHERE id >= :id || '+' AND id < :id || ','
            UNION SELECT rowid FROM runs WHERE id >= :array || '_[' AND id < :array || '_\\'
        )
        """,
        {"id": job_id, "array": job_id.partition("_")[0]},
    )
    return [(backend, to_run(values)) for backend, *values in rows]


def in_period(
    history: sqlite3.Connection, since: int, until: int, owners: Sequence[str] = ()
) -> Iterator[Found]:
    """The runs that ran or ended in that time. Without `owners`, everyone's."""
    names = {f"owner{number}": owner for number, owner in enumerate(owners)}
    chosen = f"owner IN ({', '.join(f':{key}' for key in names)})" if names else "1"
    for source in (ENDED_RUNS, f"SELECT * FROM ({open_runs(history)}) WHERE {IN_PERIOD}"):
        for backend, *values in history.execute(
            f"SELECT backend, {columns(history)} FROM ({source}) WHERE {chosen}",
            {"since": since, "until": until, **names},
        ):
            yield backend, to_run(values)


class Search(NamedTuple):
    """What an ended run has to match."""

    since: int  # these two bound its end
    until: int
    values: Mapping[str, str]  # by column
    words: Sequence[str]  # each has to be in one of `word_columns`, in either case
    word_columns: Sequence[str]
    state: str = ""  # or outcome
    host: str = ""
    stored_verdicts: Sequence[str] = ()  # it got one of these while it ran


def newest(history: sqlite3.Connection, search: Search) -> Iterator[Found]:
    """The runs from the last end down. It goes back in ever longer stretches, as they are needed.

    Each stretch is read forwards, which the `+` sees to: backwards, a disk is five times as slow.
    """
    tests, values = _as_sql(history, search)
    query = (
        f"SELECT rowid, backend, {columns(history)} FROM runs INDEXED BY runs_by_end"
        f" WHERE end_time >= :since AND end_time <= :end AND {tests} AND NOT {IS_OPEN}"
        " AND (end_time < :end OR rowid < :row) ORDER BY +end_time DESC, rowid DESC LIMIT :most"
    )
    [(last,)] = history.execute("SELECT coalesce(max(end_time), 0) FROM runs")
    end, row, seconds, most = min(search.until, last + 1), 0, 3600, 128
    while (end, row) > (search.since, 0):
        since = max(end - seconds, search.since)
        bounds = {"since": since, "end": end, "row": row, "most": most}
        rows = history.execute(query, {**values, **bounds}).fetchall()
        yield from ((backend, to_run(fields)) for _, backend, *fields in rows)
        if len(rows) < most:
            end, row, seconds = since, 0, 2 * seconds
        else:  # the stretch has more
            end, row, most = to_run(rows[-1][2:]).end_time or 0, rows[-1][0], min(4 * most, 10_000)


def spelling(history: sqlite3.Connection, column: str, typed: str) -> str:
    """Of a name in that column: "Alice" means alice, unless there is an Alice."""
    for collation in ("BINARY", "NOCASE"):
        query = f"SELECT {column} FROM runs WHERE {column} = ? COLLATE {collation}"
        if found := history.execute(f"{query} ORDER BY rowid DESC LIMIT 1", [typed]).fetchone():
            return str(found[0])
    return typed


def spelling_of_host(history: sqlite3.Connection, typed: str) -> str:
    """In small letters, unless some host's name begins as it was typed."""
    query, prefix = "SELECT 1 FROM runs WHERE instr(hosts, ?) LIMIT 1", typed.rstrip("0123456789")
    is_right = typed == typed.lower() or history.execute(query, [prefix]).fetchone()
    return typed if is_right else typed.lower()


def count(history: sqlite3.Connection, search: Search, most: int) -> int:
    """How many runs `newest` would give, up to `most`."""
    tests, values = _as_sql(history, search)
    query = (
        "SELECT count(*) FROM (SELECT 1 FROM runs INDEXED BY runs_by_end"
        f" WHERE end_time >= :since AND end_time < :until AND {tests} AND NOT {IS_OPEN}"
        " LIMIT :most)"
    )
    bounds = {"since": search.since, "until": search.until, "most": most}
    return int(history.execute(query, {**values, **bounds}).fetchone()[0])


def _as_sql(history: sqlite3.Connection, search: Search) -> tuple[str, dict[str, str]]:
    """A condition for all but the period, and its values by name."""
    has_host = functools.lru_cache(100_000)(functools.partial(_is_among, search.host))
    history.create_function("has_host", 1, has_host)
    history.create_function("holds", 2, ranges.holds)
    history.create_function("has_verdict", 2, _has_verdict)
    history.create_function("fold", 1, str.casefold)
    outcome = formulas_of(history)["outcome"]
    tests = [(f"{column} = ?", value) for column, value in search.values.items()]
    tests += [(f"? IN (state, {outcome})", search.state)] if search.state else []
    tests += [_for_word(word, search.word_columns) for word in search.words]
    may_have = "instr(hosts, ?) OR instr(hosts, rtrim(?, '0123456789') || '[')"
    tests += [(f"({may_have}) AND has_host(hosts)", search.host)] if search.host else []
    if search.stored_verdicts:
        tests.append(
            ("verdicts <> '[]' AND has_verdict(verdicts, ?)", ",".join(search.stored_verdicts))
        )
    named = {f"value{number}": pair for number, pair in enumerate(tests)}
    condition = " AND ".join(f"({sql.replace('?', f':{key}')})" for key, (sql, _) in named.items())
    return condition or "1", {key: value for key, (_, value) in named.items()}


def _for_word(word: str, columns: Sequence[str]) -> tuple[str, str]:
    """A condition and its value. Calls to Python are slow, so SQL first rules most runs out."""

    def in_any(test: str) -> str:
        return " OR ".join(f"({test.format(column)})" for column in columns)

    if ranges.TASK_ID.fullmatch(word):
        return in_any("instr({}, ?)") + " OR (instr(id, '[') AND holds(id, ?))", word
    if not word.isascii():  # LIKE knows the other case only of ASCII's letters
        is_not_ascii = "length({0}) < length(CAST({0} AS BLOB))"
        return in_any(is_not_ascii + " AND instr(fold({0}), ?)"), word.casefold()
    return in_any("{} LIKE ? ESCAPE '!'"), "%" + re.sub("([!%_])", r"!\1", word) + "%"


def _has_verdict(stored: str | None, names: str) -> bool:
    return any(name in names.split(",") for name, _ in json.loads(stored or "[]"))


def _is_among(host: str, hosts: str) -> bool:
    """Reads only what `hostlist.fold` writes, which is far quicker than expanding it."""
    prefix = host.rstrip("0123456789")
    ending = host[len(prefix) :]
    for name, spans in re.findall(r"([^,\[\]]+)(?:\[([0-9,-]+)\])?", hosts):
        if not spans and host in (name, name.partition(".")[0]):
            return True
        for span in spans.split(",") if spans and ending and name == prefix else ():
            first, _, last = span.partition("-")
            is_padded_alike = ending == str(int(ending)).zfill(len(first))
            if is_padded_alike and int(first) <= int(ending) <= int(last or first):
                return True
    return False


def last_poll(history: sqlite3.Connection, backend: str) -> float | None:
    query = f"SELECT ({_LATEST_POLL.format('?')})"
    time: float | None = history.execute(query, [backend]).fetchone()[0]
    return time


def furthest_poll(history: sqlite3.Connection, backend: str) -> float:
    """Later than the last poll if the clock has gone back."""
    query = "SELECT coalesce(max(until), 0) FROM watched WHERE backend = ?"
    return float(history.execute(query, [backend]).fetchone()[0])


def last_polls(history: sqlite3.Connection) -> dict[str, float]:
    """By backend."""
    latest = "SELECT max(rowid) FROM watched GROUP BY backend"
    return dict(history.execute(f"SELECT backend, until FROM watched WHERE rowid IN ({latest})"))


def collected_until(history: sqlite3.Connection, backend: str, now: float) -> float | None:
    """Where the backend's accounting collector has to go on; None for the present."""
    query = "SELECT until FROM accounted WHERE backend = ? AND is_collected ORDER BY rowid"
    ends = [until for (until,) in history.execute(query, [backend])]
    if ends:  # one that lies ahead is from before the clock went back
        return None if ends[-1] > now else max(until for until in ends if until <= now)
    query = "SELECT min(since) FROM watched WHERE backend = ?"
    time: float | None = history.execute(query, [backend]).fetchone()[0]
    return time


def extent(history: sqlite3.Connection) -> tuple[int, int] | None:
    """The first second that the history knows anything of, and the one after the last."""
    first, last = history.execute(
        """
        WITH first_end AS (SELECT min(end_time) FROM runs), times (time) AS (
            SELECT * FROM first_end
            UNION ALL SELECT min(start_time) FROM runs INDEXED BY runs_by_end
                WHERE end_time <= (SELECT * FROM first_end) + 86400
            UNION ALL SELECT min(start_time) FROM runs INDEXED BY long_runs
                WHERE end_time - start_time > 86400
            UNION ALL SELECT max(end_time) FROM runs
            UNION ALL SELECT min(since) FROM watched
            UNION ALL SELECT max(until) FROM watched
        )
        SELECT min(time), max(time) FROM times
        """
    ).fetchone()
    return None if first is None else (int(first), int(last) + 1)
