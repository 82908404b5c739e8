"""Three made-up months of the demo's cluster, with a day of maintenance and a day unknown."""

from __future__ import annotations

import datetime
import heapq
import itertools
import random
import sqlite3
from collections.abc import Iterator

from jobmond.analysis.cluster import Capacity
from jobmond.demo import example
from jobmond.demo.example import ACCOUNTS, GIB, Kind
from jobmond.history import store
from jobmond.history.file import transaction
from jobmond.history.store import DAY, HOUR
from jobmond.model import Outcome, Run
from jobmond.toolkit import hostlist

NODES, CORES, GPUS = 64, 64 * 32, 32
FIRST_ID = 20_000  # far enough below the ids of the demo's present jobs
_KINDS = (*example.USUAL, *example.WASTEFUL)
_WEIGHTS = (5.4, 7, 1.6, 10, 16, 10, 1.6, 5, 0.4, 1.4, 0.9, 1, 0.8, 0.4)
_ENDINGS: dict[Outcome, float] = {
    "completed": 80, "failed": 8, "cancelled": 7, "timeout": 3.5, "out_of_memory": 1.5,
}  # fmt: skip


def fill(history: sqlite3.Connection, backend: str, now: int) -> None:
    """From the first of the month three months ago. The past stays the same all through a month."""
    first = datetime.date.fromtimestamp(now).replace(day=1)
    for _ in range(3):
        first = (first - datetime.timedelta(1)).replace(day=1)
    begin = int(datetime.datetime(first.year, first.month, 1).timestamp())
    maintenance = range(begin + 77 * DAY + 6 * HOUR, begin + 78 * DAY + 2 * HOUR)
    gap = range(begin + 40 * DAY, begin + 41 * DAY + 12 * HOUR)
    runs = list(_runs(begin, now, maintenance))
    cores, gpus = [0] * ((now - begin) // HOUR + 1), [0] * ((now - begin) // HOUR + 1)
    for run in runs:
        first_hour, end = (
            -((begin - (one or 0)) // HOUR) for one in (run.start_time, run.end_time)
        )
        for hour in range(max(first_hour, 0), min(end, len(cores))):
            cores[hour] += run.cores or 0
            gpus[hour] += run.gpus or 0
    seen = [
        run if (run.end_time or 0) <= now else _so_far(run, now)
        for run in runs
        if (run.start_time or 0) < now and not (run.start_time in gap and run.end_time in gap)
    ]
    with transaction(history):
        store.add_runs(history, backend, seen)
        for hour, time in enumerate(range(begin, now, HOUR)):
            down = CORES if time in maintenance else 64
            nodes = Capacity(CORES, cores[hour], down, GPUS, gpus[hour])
            for moment in () if time in gap else (time, min(time + HOUR, now)):
                store.add_poll(history, backend, moment, nodes, HOUR)


def _so_far(run: Run, now: int) -> Run:
    seconds = now - (run.start_time or 0)
    part = seconds / (run.run_seconds or 1)
    return run._replace(
        state="running",
        outcome=None,
        exit_code=None,
        end_time=now,
        run_seconds=seconds,
        cpu_seconds=run.cpu_seconds and run.cpu_seconds * part,
        measured_seconds=run.measured_seconds and seconds,
        gpu_seconds=run.gpu_seconds and run.gpu_seconds * part,
        gpu_measured_seconds=run.gpu_measured_seconds and run.gpu_measured_seconds * part,
        gpu_energy_joules=run.gpu_energy_joules and run.gpu_energy_joules * part,
    )


def _runs(begin: int, now: int, maintenance: range) -> Iterator[Run]:
    """First come, first served."""
    chance = random.Random(3)
    holding: list[tuple[int, int, int]] = []  # a heap of ends, with the cores and GPUs they free
    free_cores, free_gpus, start, submit = CORES - 64, GPUS, begin, begin
    for number in itertools.count(FIRST_ID):
        is_weekend = datetime.date.fromtimestamp(submit).weekday() >= 5
        submit += int(chance.expovariate(1 / (640 if is_weekend else 470))) + 1
        if submit >= now:
            return
        [kind] = chance.choices(_KINDS, _WEIGHTS)
        start = max(start, submit + chance.randrange(2, 60))
        if maintenance.start - 3 * HOUR < start < maintenance.stop:
            start = maintenance.stop
        while free_cores < kind.nodes * kind.cores or free_gpus < kind.nodes * kind.gpus:
            end, cores, gpus = heapq.heappop(holding)
            start, free_cores, free_gpus = max(start, end), free_cores + cores, free_gpus + gpus
        latest = maintenance.start if start < maintenance.start else start + 100 * DAY
        run = _run(str(number), kind, submit, start, latest, chance)
        heapq.heappush(holding, (run.end_time or 0, run.cores or 0, run.gpus or 0))
        free_cores, free_gpus = free_cores - (run.cores or 0), free_gpus - (run.gpus or 0)
        yield run


def _run(
    job_id: str, kind: Kind, submit: int, start: int, latest: int, chance: random.Random
) -> Run:
    [outcome] = chance.choices(list(_ENDINGS), list(_ENDINGS.values()))
    part = {"completed": chance.uniform(0.2, 0.85), "timeout": 1}.get(outcome, chance.random() / 3)
    seconds = int(part * kind.hours * HOUR) + 1
    if start + seconds > latest:
        seconds, outcome = latest - start, "cancelled"
    user = (5 * _KINDS.index(kind) + chance.choice((0, 0, 0, 1, 6))) % 12 + 1
    cores, memory = kind.nodes * kind.cores, kind.nodes * kind.memory_gib * GIB
    busy = kind.busy * chance.uniform(0.95, 1) * cores
    busy /= kind.nodes if kind.habit == "first node only" else 1
    is_measured = chance.random() < 0.93
    first_host = chance.randrange(57, NODES) if kind.gpus else chance.randrange(1, 53)
    folder = f"/home/user{user:02}/{kind.name}"
    gpu_use = example.gpu_use(kind, seconds) if is_measured else {}
    return Run(
        job_id,
        "completed" if outcome == "completed" else "failed",
        outcome,
        exit_code={"completed": 0, "failed": 1}.get(outcome),
        submit_time=submit,
        start_time=start,
        end_time=start + seconds,
        run_seconds=seconds,
        owner=f"user{user:02}",
        account=ACCOUNTS[user % len(ACCOUNTS)],
        queue=kind.queue,
        cores=cores,
        gpus=kind.nodes * kind.gpus,
        cpu_seconds=round(busy * seconds, 1) if is_measured else None,
        measured_seconds=seconds if is_measured else None,
        peak_memory_bytes=int(memory * (1 if outcome == "out_of_memory" else kind.memory_used))
        if is_measured
        else None,
        memory_bytes=memory,
        nodes=kind.nodes,
        time_limit_seconds=kind.hours * HOUR,
        restarts=0,
        name=kind.name,
        hosts=hostlist.fold([f"cn{first_host + one:02}" for one in range(kind.nodes)]),
        work_dir=folder,
        error_file=f"{folder}/{job_id}.err",
        **gpu_use,
    )
