"""What is summed of runs, and the SQL that sums it. A row of sums has KEYS, NUMBERS and LISTS."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterable
from typing import Any, get_args

from jobmond.history import lookup, rows
from jobmond.model import BLAMELESS, Outcome

OUTCOMES = (*(name for name in get_args(Outcome) if name not in BLAMELESS), "unknown", *BLAMELESS)
SIZES = (1, 2, 5, 17, 65, 257, 1025)  # the fewest cores of each size of job
KEYS = ("owner", "account", "queue", "qos", "size", "state", "outcome")

# How each is made from runs. A run's figures are spread evenly from its start to its end: `share`
# is the part of it that lies in the time summed, and `held` is that part's seconds. The runs of
# a row have one outcome, so it is tested outside of `sum`, and SQLite makes like sums only once.
NUMBERS = {
    "started": "sum(starts)",
    "carried_in": "sum(start_time < :since OR NULL)",
    "never_started": """CASE WHEN outcome != 'unknown'
        THEN sum(CASE WHEN start_time IS NULL AND ends THEN count END) END""",
    "unsized": "sum(CASE WHEN cores IS NULL AND start_time AND ends THEN 1 END)",
    "without_eligible_time": "sum(CASE WHEN eligible_time IS NULL AND wait IS NOT NULL THEN 1 END)",
    **{
        name: f"""CASE WHEN coalesce(outcome, 'unknown') = '{name}'
            THEN sum(CASE WHEN ends AND start_time THEN 1 END) END"""
        for name in OUTCOMES
    },
    "core_seconds": "sum(held * cores)",
    "gpu_seconds": "sum(held * gpus)",
    "measured_core_seconds": "sum(own_share * measured * cores)",
    "idle_core_seconds": "sum(own_share * max(1.0 * measured * cores - cpu_seconds, 0))",
    "measured_gpu_seconds": "sum(own_share * gpu_measured_seconds)",
    "idle_gpu_seconds": "sum(own_share * max(gpu_measured_seconds - gpu_seconds, 0))",
    "gpu_joules": "sum(share * gpu_energy_joules)",
    "billing_seconds": "sum(held * billing)",
    "gib_seconds": "sum(held * gib)",
    "measured_gib_seconds": "sum(CASE WHEN peak_gib THEN held * gib END)",
    "used_gib_seconds": "sum(held * min(peak_gib, gib))",
    **{
        f"core_seconds_without_{name}": f"sum(CASE WHEN {column} IS NULL THEN held * cores END)"
        for name, column in (("billing", "billing"), ("memory", "gib"), ("gpus", "gpus"))
    },
    **{
        f"{name}_core_seconds": f"CASE WHEN outcome = '{name}' THEN sum(held * cores) END"
        for name in BLAMELESS
    },
}
# Each is a JSON list without its brackets, of the runs that started in the time summed. Most runs'
# wait since submission is also their wait in the queue, and is listed only once.
LISTS = {
    "both_waits": "group_concat(CASE WHEN NOT is_task AND delay = 0 THEN wait END)",
    "waits": "group_concat(CASE WHEN is_task OR delay > 0 THEN wait END)",
    "queue_waits": "group_concat(CASE WHEN NOT is_task AND delay > 0 THEN wait - delay END)",
    "array_waits": """group_concat(CASE WHEN is_task THEN
        '["' || backend || ' ' || CAST(id AS INT) || '",' || start_time || ',' || (wait - delay)
        || ']' END)""",
    "previous_ends": "group_concat(CASE WHEN starts THEN previous_end END)",
}
FIGURES = (*NUMBERS, *LISTS)
COLUMNS = ", ".join(("since", "backend", *KEYS, *FIGURES))
SIZE = f"CASE {' '.join(f'WHEN cores >= {least} THEN {least}' for least in SIZES[::-1])} END"

_QUEUED = "max(submit_time, coalesce(previous_end + 1, 0))"
_SECONDS = "coalesce(run_seconds, end_time - start_time)"
_SHARE = """CASE WHEN start_time >= :since AND end_time <= :until THEN 1.0
    ELSE 1.0 * (min(end_time, :until) - max(start_time, :since)) / (end_time - start_time) END"""
_OF_A_RUN = f"""
    backend, id, owner, account, queue, qos, {SIZE} AS size, state, outcome,
    start_time, eligible_time, previous_end, count, cores, gpus, billing, cpu_seconds,
    gpu_seconds, gpu_measured_seconds, gpu_energy_joules,
    nullif(memory_bytes, 0) / 1073741824.0 AS gib,
    nullif(coalesce(peak_own_memory_bytes, peak_memory_bytes), 0) / 1073741824.0 AS peak_gib,
    min(measured_seconds, {_SECONDS}) AS measured,
    {_SHARE} AS share,
    {_SHARE} * {_SECONDS} AS held,
    CASE WHEN outcome IN {BLAMELESS} THEN NULL ELSE {_SHARE} END AS own_share,
    start_time >= :since AS starts,
    CASE WHEN start_time >= :since THEN max(start_time - {_QUEUED}, 0) END AS wait,
    coalesce(max(min(eligible_time, start_time) - {_QUEUED}, 0), 0) AS delay,
    id GLOB '[0-9]*[_.[][0-9]*' AS is_task,
    {lookup.LAST_SECOND} < :until AND NOT {lookup.IS_OPEN} AS ends
"""


def of_runs(
    history: sqlite3.Connection, runs: str, condition: str = "1", kept: Collection[str] = KEYS
) -> str:
    """A query for the COLUMNS of those runs, from `:since` to `:until`, by the `kept` keys."""
    whole = f"SELECT backend, {rows.columns(history)} FROM ({runs})"
    # The OFFSET keeps SQLite from working out a run's figures anew in each place that uses them.
    each = f"SELECT {_OF_A_RUN} FROM ({whole}) WHERE {condition} LIMIT -1 OFFSET 0"
    figures = _thinned(history, {**NUMBERS, **LISTS})
    return _grouped(dict.fromkeys((*kept, "outcome")), figures, f"({each})")


def added_up(history: sqlite3.Connection, left_out: Collection[str] = ()) -> str:
    """What to SELECT for the FIGURES of several rows, the first of which begin at `:since`."""
    formulas = {name: f"sum({name})" for name in NUMBERS}
    formulas["carried_in"] = "sum(CASE WHEN since = :since THEN carried_in END)"
    formulas.update({name: f"group_concat({name})" for name in LISTS})
    return _thinned(history, {**formulas, **dict.fromkeys(left_out, "NULL")})


def rolled_up(history: sqlite3.Connection, source: str, kept: Collection[str]) -> str:
    """A query for the COLUMNS of the source's rows, told apart only by the keys that are kept."""
    return _grouped(kept, added_up(history), source)


def _grouped(kept: Collection[str], figures: str, source: str) -> str:
    keys = ", ".join(key if key in kept else "NULL" for key in KEYS)
    groups = ", ".join((*kept, "backend"))  # sorting is quickest if the first key differs most
    return f"SELECT :since, backend, {keys}, {figures} FROM {source} GROUP BY {groups}"


def parsed(listed: str | None) -> list[Any]:
    return json.loads(f"[{listed}]") if listed else []


def each_parsed(lists: Iterable[str | None]) -> list[list[Any]]:
    return parsed(",".join([f"[{listed or ''}]" for listed in lists]))


def listed(values: Iterable[object]) -> str | None:
    return json.dumps(list(values), separators=(",", ":"))[1:-1] or None


def first_tasks(tasks: Iterable[list[Any]]) -> list[list[Any]]:
    """Of entries of `array_waits`, that of each array's first task to start."""
    return list({task[0]: task for task in sorted(tasks, reverse=True)}.values())


def _thinned(history: sqlite3.Connection, formulas: dict[str, str]) -> str:
    """A call to Python is slow, so it is made only where there are arrays."""
    history.create_function("first_tasks", 1, lambda tasks: listed(first_tasks(parsed(tasks))))
    tasks = formulas["array_waits"]
    thinned = f"CASE WHEN {tasks} IS NOT NULL THEN first_tasks({tasks}) END"
    return ", ".join({**formulas, "array_waits": thinned}.values())
