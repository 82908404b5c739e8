"""Another history is merged: a backup, one of an earlier release, or what a damaged file yields."""

import contextlib
import gzip
import random
import shutil
import sqlite3
import subprocess

import pytest

from jobmond.analysis.cluster import Capacity
from jobmond.history import coverage, file, lookup, migrations, store
from jobmond.model import Run
from tests.history.test_import import sacct
from tests.released.releases import SECOND
from tests.running import Past
from tests.support import JOBMOND, environment

BEGIN, PAGE = 1_700_006_400, 4096
PERIOD = "--since", "2023-11-15", "--until", "2023-11-16"


def watch(past, since, until, runs=()):
    """As a daemon would have, with half of 10 cores in use. The times are minutes."""
    with file.writing(str(past.path)) as history, file.transaction(history):
        store.add_runs(history, "q", runs)
        for minute in range(since, until + 1):
            coverage.add_poll(history, "q", BEGIN + 60 * minute, Capacity(10, 5, 0, 0, 0), 100)


def rows(past, query):
    with contextlib.closing(sqlite3.connect(past.path)) as history:
        return history.execute(query).fetchall()


def cluster(past):
    figures = past.json("report", *PERIOD)["cluster"]
    return figures["watched_hours"], figures["capacity_core_hours"], figures["unknown_hours"]


@pytest.fixture
def other(tmp_path):
    return Past(tmp_path / "other.sqlite")


def test_a_file_of_an_earlier_release_gives_the_same_report(past, other):
    packed = SECOND.folder / "state/history.sqlite.gz"
    other.path.write_bytes(stored := gzip.decompress(packed.read_bytes()))
    past.run("import", other.path)
    assert {result["new"] for result in past.json("import", packed)["files"]} == {0}
    ours, theirs = (
        history.json("report", "--since", "2026-12-01", "--until", "2026-12-26T15:00")
        for history in (past, other)
    )
    assert ours["total"]["jobs"] > 500 and ours["cluster"]["watched_hours"]
    assert (ours["cluster"], ours["total"]) == (theirs["cluster"], theirs["total"])
    assert other.path.read_bytes() == stored


def test_watched_time_counts_once_and_goes_with_its_last_import(past, other):
    watch(past, 90, 150)
    watch(other, 0, 240)
    own = rows(past, "SELECT rowid, * FROM watched")
    for _ in range(2):
        past.run("import", other.path)
        assert cluster(past) == (4, 40, 20)
    assert rows(past, "SELECT rowid, * FROM watched ORDER BY rowid")[-len(own) :] == own
    past.run("import", "--undo", 1)
    assert cluster(past) == (4, 40, 20)
    past.run("import", "--undo", 2)
    assert rows(past, "SELECT rowid, * FROM watched") == own


def test_the_daemon_goes_on_where_a_restored_backup_ends(past, other):
    watch(other, 0, 30)
    with file.writing(str(other.path)) as history, file.transaction(history):
        coverage.add_accounted(history, "q", BEGIN, BEGIN + 1500, is_collected=True)
    past.run("import", other.path)
    with file.reading(str(past.path)) as history:
        assert lookup.collected_until(history, "q", 2**33) == BEGIN + 1500
    watch(past, 31, 60)
    past.run("import", "--undo", 1)
    assert cluster(past) == (0.5, 5, 23.5)


def test_runs_that_were_going_on(past, other):
    def running(job_id):
        return Run(job_id, "running", start_time=BEGIN, end_time=BEGIN + 60, is_watched=True)

    ended = running("ended")._replace(state="unknown", end_time=BEGIN + 5400)
    watch(other, 0, 60, [*map(running, ["gone", "still", "ended"])])
    watch(past, 70, 120, [running("still"), ended])
    past.run("import", other.path)
    assert rows(past, f"SELECT id, state, end_time - {BEGIN} FROM runs ORDER BY id") == [
        ("ended", "unknown", 5400),
        ("gone", "unknown", 3600),
        ("still", "running", 60),
    ]


def test_the_history_itself_is_refused_by_any_name(past, tmp_path):
    past.load(sacct(1))
    (tmp_path / "link").symlink_to(past.path)
    assert "the history itself" in past.run("import", tmp_path / "link", status=2).stderr
    with past.path.open("rb") as stdin:
        command = [*JOBMOND, "import", "-", "--history", past.path]
        done = subprocess.run(command, stdin=stdin, env=environment(), capture_output=True)
    assert done.returncode == 2 and len(past.json("import", "--list")["imports"]) == 1


def test_what_is_no_history_costs_that_file(past, other, tmp_path):
    rows(other, "CREATE TABLE notes (text)")
    (tmp_path / "junk").write_bytes(random.Random(1).randbytes(50_000))
    said = past.run("import", other.path, tmp_path / "junk", status=1).stderr.splitlines()
    assert "another program's database" in said[0] and "junk is no" in said[1]
    rows(other, f"PRAGMA application_id = {migrations.APPLICATION_ID}")
    rows(other, f"PRAGMA user_version = {migrations.newest() + 1}")
    assert "needs a newer jobmond" in past.run("import", other.path, status=1).stderr
    assert not past.path.exists()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Of 2,000 runs, of which one is longer than a page. It has watched for 4 hours."""
    source = Past(tmp_path_factory.mktemp("whole") / "history.sqlite")
    hosts = {7: ",".join(f"host{number}x" for number in range(1500))}
    runs = [
        Run(str(job), "completed", start_time=BEGIN, end_time=BEGIN + job, cpu_seconds=job / 7,
            name=f"é{job}", hosts=hosts.get(job))
        for job in range(1, 2001)
    ]  # fmt: skip
    watch(source, 0, 240, runs)
    return source


def overwritten(data, page, filler=bytes(PAGE)):
    return data[: (page - 1) * PAGE] + filler + data[page * PAGE :]


def zeroed(data, first):
    return data[:first] + bytes(80) + data[first + 80 :]


def root(past, name):
    return rows(past, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")[0][0]


@pytest.mark.parametrize(
    "damage, least, most, is_known",
    [
        (lambda data, past: overwritten(data, root(past, "runs_by_end")), 2000, 2000, True),
        (lambda data, past: overwritten(data, root(past, "runs")), 2000, 2000, False),
        (lambda data, _: overwritten(data, 1, b"x" * PAGE), 2000, 2000, False),
        (
            lambda data, _: overwritten(data, data.index("é1500".encode()) // PAGE + 1),
            1900,
            1999,
            False,
        ),
        (lambda data, _: data[: len(data) * 2 // 3 + 99], 500, 1999, False),
        (lambda data, _: data[:40] + b"x" * 32 + data[72:], 2000, 2000, False),
        (lambda data, _: data.replace(b"q1500completed", b"\x001500completed"), 1999, 1999, False),
        (lambda data, _: zeroed(data, data.index(b"q1500completed") - 60), 1997, 1999, False),
    ],
    ids=["an index", "the root", "page 1", "a leaf", "cut short", "the header", "a row", "zeros"],
)
def test_a_damaged_file(past, whole, tmp_path, damage, least, most, is_known):
    damaged = tmp_path / "damaged"
    damaged.write_bytes(stored := damage(whole.path.read_bytes(), whole))
    done = past.json("import", damaged)
    saved = rows(past, "SELECT id, end_time, cpu_seconds, name, hosts FROM runs")
    assert least <= len(saved) <= most
    assert set(saved) <= set(rows(whole, "SELECT id, end_time, cpu_seconds, name, hosts FROM runs"))
    assert f"saved: {len(saved):,}" in done["problems"][0]
    assert cluster(past) == ((4, 40, 20) if is_known else (0, None, 24))
    assert damaged.read_bytes() == stored


def test_the_file_that_was_set_aside_with_its_latest_runs_in_the_wal(past, whole, other):
    shutil.copy(whole.path, other.path)
    with file.writing(str(other.path)) as history:
        with file.transaction(history):
            store.add_runs(history, "q", [Run("late", "completed", end_time=BEGIN)])
        wal = other.path.with_name("other.sqlite-wal").read_bytes()
    aside = past.path.with_name("history.sqlite.damaged-20231116-000000")
    aside.write_bytes(overwritten(whole.path.read_bytes(), root(whole, "watched_by_end")))
    aside.with_name(f"{aside.name}-wal").write_bytes(wal)
    assert past.json("import", aside)["files"][0]["new"] == 2001


@pytest.mark.parametrize("seed", range(12))
def test_no_damage_makes_time_known_whose_runs_are_lost(past, whole, tmp_path, seed):
    chance, data = random.Random(seed), whole.path.read_bytes()
    for _ in range(chance.randrange(1, 4)):
        filler = chance.choice([bytes(PAGE), chance.randbytes(PAGE)])
        data = overwritten(data, chance.randrange(len(data) // PAGE) + 1, filler)
    (tmp_path / "damaged").write_bytes(data)
    saved = past.json("import", tmp_path / "damaged")["files"][0]["new"]
    assert saved > 1700 and (saved == 2000 or cluster(past)[0] == 0)
    assert not list(tmp_path.glob("history.sqlite.damaged*"))
