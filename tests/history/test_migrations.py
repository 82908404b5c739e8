"""A file of an earlier release is read as it is, and migrated safely before it is written."""

import contextlib
import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from jobmond.history import file, migrations
from tests.history.test_file import beats
from tests.history.test_import import sacct
from tests.released.releases import SECOND, THIRD
from tests.support import environment, eventually, need, need_root

EARLIER = 1_793_000_000  # than all that the released file holds
# A step that rewrites every run, as a later release's may. In the middle it calls `halfway`.
REWRITE = [
    "CREATE TABLE later (note TEXT)",
    "UPDATE runs SET name = hex(randomblob(5000)) WHERE rowid % 2",
    "SELECT halfway()",
    "UPDATE runs SET name = hex(randomblob(5000)) WHERE NOT rowid % 2",
]
# The command, with that step added, or with `halfway` in the copy's middle.
PROGRAM = f"""
import os, sqlite3, sys, time
from jobmond.cli import main
from jobmond.history import migrations

def halfway(*_):
    open(os.environ["HALFWAY"], "w").close()
    while os.path.exists(os.environ["HALFWAY"]):
        time.sleep(0.02)

class Connection(sqlite3.Connection):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.create_function("halfway", 0, halfway if options else lambda: None)
        self.execute("PRAGMA cache_size = 10")  # so that a part of the step reaches the disk

    def backup(self, target):
        pause = os.environ["PAUSE_IN"] == "copy"
        super().backup(target, pages=40, progress=halfway if pause else None)

connect = sqlite3.connect
sqlite3.connect = lambda *arguments, **options: connect(*arguments, **options, factory=Connection)
migrations.STEPS.insert(int(os.environ["STEP"]), {REWRITE})
sys.exit(main())
"""


@pytest.fixture
def release():
    return SECOND


@pytest.fixture
def old(past, release):
    """The history that the release wrote."""
    packed = release.folder / "state/history.sqlite.gz"
    past.path.write_bytes(gzip.decompress(packed.read_bytes()))
    return past


def format_of(path):
    with contextlib.closing(sqlite3.connect(path)) as history:
        assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return history.execute("PRAGMA user_version").fetchone()[0]


def dump(path):
    with contextlib.closing(sqlite3.connect(path)) as history:
        return list(history.iterdump())


def copies(past):
    return sorted(past.path.parent.glob("history.sqlite.*"))


def migrate(past):
    return past.run("import", "-", stdin=sacct(1, EARLIER))


def answers(past):
    """Of each query, for the time of the released file."""
    period = ("--since", "2026-12-01", "--until", "2026-12-26T15:00")
    search = past.run("web-query", stdin='{"ask": "search", "since": "2026-12-01"}').stdout
    one_job = past.json("jobs", "48211", "-c", os.devnull, PATH="")["jobs"]
    return past.json("report", *period), past.json("jobs", *period), json.loads(search), one_job


@contextlib.contextmanager
def paused(past, *words, pause_in="step", step=1):
    """Runs the command up to the middle of a migration. It goes on once the mark is deleted."""
    mark = past.path.with_name("halfway")
    env = environment(HALFWAY=str(mark), PAUSE_IN=pause_in, STEP=str(step))
    command = [sys.executable, "-c", PROGRAM, *words, "--history", past.path]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(mark.exists)
            yield process, mark
        finally:
            process.kill()


@pytest.mark.parametrize("release", [SECOND, THIRD])
def test_commands_read_it_without_changing_it_and_say_the_same_afterwards(old):
    stored, before = old.path.read_bytes(), answers(old)
    assert before[0]["total"]["jobs"] > 500 and before[2]["runs"] and before[3]
    assert (old.path.read_bytes(), copies(old)) == (stored, [])
    migrate(old)
    assert (format_of(old.path), answers(old)) == (migrations.newest(), before)


@pytest.mark.parametrize("release", [SECOND, THIRD])
def test_it_ends_up_like_a_new_file(old, tmp_path):
    def schema(path):
        with file.writing(str(path)) as history:
            return sorted(history.execute("SELECT name, sql FROM sqlite_master"))

    assert schema(old.path) == schema(tmp_path / "new.sqlite")
    assert not list(tmp_path.glob("new.sqlite.*"))


def test_one_private_copy_is_kept_and_named(old):
    before = dump(old.path)
    said = migrate(old).stderr
    assert "migrated" not in migrate(old).stderr
    [copy] = copies(old)
    assert f"from format 1; to go back, you would need {copy}\n" in said
    assert (format_of(copy), dump(copy), copy.stat().st_mode & 0o777) == (1, before, 0o600)


def test_the_earlier_release_goes_on_with_the_copy_and_no_copy_is_overwritten(old, tmp_path):
    def earlier(*words, **options):
        code = SECOND.unpack(tmp_path / "release")
        command = [sys.executable, "-m", "jobmond", *words, "--history", old.path]
        env = environment(PYTHONPATH=f"{code}:{code}/plugins")
        return subprocess.run(command, env=env, cwd=code, capture_output=True, text=True, **options)

    before = earlier("report", "--format=json").stdout
    migrate(old)
    assert "needs a newer jobmond" in earlier("report").stderr
    [copy] = copies(old)
    for leftover in tmp_path.glob("history.sqlite-*"):
        leftover.unlink()
    shutil.copy(copy, old.path)
    assert earlier("report", "--format=json").stdout == before != ""
    assert "3 of them new" in earlier("import", "-", input=sacct(3, EARLIER - 86400)).stdout
    migrate(old)
    assert len(copies(old)) == 2 and dump(copies(old)[0]) != dump(copies(old)[1])


def test_a_reader_finds_the_tables_of_later_formats_empty(old, monkeypatch):
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, REWRITE[:1]])
    with file.reading(str(old.path)) as history:
        assert history.execute("SELECT * FROM later").fetchall() == []
    assert format_of(old.path) == 1 and "later" not in str(dump(old.path))


@pytest.mark.parametrize("pause_in, step, left", [("copy", 1, 1), ("step", 1, 1), ("step", 2, 2)])
@pytest.mark.slow
def test_kill_9_halfway(old, tmp_path, pause_in, step, left):
    (tmp_path / "sacct").write_text(sacct(1, EARLIER))
    before, stored = answers(old), dump(old.path)
    with paused(old, "import", tmp_path / "sacct", pause_in=pause_in, step=step):
        assert answers(old) == before
    assert (format_of(old.path), answers(old)) == (left, before)
    migrate(old)
    assert (format_of(old.path), answers(old)) == (migrations.newest(), before)
    assert [format_of(copy) for copy in copies(old)] == sorted({1, left})
    assert dump(copies(old)[0]) == stored


def test_the_feed_goes_on_meanwhile_and_no_run_is_lost(old, site, gmond):
    with paused(old, "-c", site(HISTORY_DAYS=36500)) as (daemon, mark):
        beats(gmond)
        assert format_of(old.path) == 1
        mark.unlink()
        with contextlib.closing(sqlite3.connect(old.path)) as history:
            query = "SELECT count(*) FROM runs WHERE backend = 'torque' AND state = 'running'"
            eventually(lambda: history.execute(query).fetchall() == [(7,)])
        beats(gmond)
        daemon.terminate()
        log = daemon.communicate()[1].splitlines()
    assert [line.split(";")[0] for line in log[1:] if ": alert opened, " not in line] == [
        "jobmond: the history is migrated from format 1",
        "jobmond: stopped",
    ]


@pytest.fixture
def small_disk(old, tmp_path):
    """Moves the file to a disk of its own. Gives a function that leaves only so much free."""
    need_root()
    need("mount")
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "none", disk], check=True)
    try:
        old.path = disk / shutil.copy(old.path, disk)

        def leave(free):
            (disk / "filler").write_bytes(b"")
            (disk / "filler").write_bytes(bytes(max(shutil.disk_usage(disk).free - free, 0)))

        yield leave
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_without_room_it_waits_and_says_how_much_it_needs(old, small_disk, daemon, site, gmond):
    small_disk(old.path.stat().st_size * 3 // 2)
    service = daemon("-c", site(HISTORY_FILE=old.path, HISTORY_DAYS=36500))
    service.await_log("its migration needs")
    beats(gmond)
    assert (format_of(old.path), copies(old)) == (1, [])
    small_disk(10 << 20)
    service.await_log("reach the history again")
    assert (format_of(old.path), len(copies(old))) == (migrations.newest(), 1)


@pytest.mark.parametrize("pause_in", ["copy", "step"])
def test_a_disk_that_fills_halfway(old, small_disk, tmp_path, pause_in):
    (tmp_path / "sacct").write_text(sacct(1, EARLIER))
    before = dump(old.path)
    with paused(old, "import", tmp_path / "sacct", pause_in=pause_in) as (process, mark):
        small_disk(0)
        eventually(lambda: mark.unlink(missing_ok=True) or process.poll() is not None)
        assert process.returncode == 1 and "disk is full" in process.stderr.read()
    assert (format_of(old.path), dump(old.path), copies(old)) == (1, before, [])
    small_disk(10 << 20)
    migrate(old)
    assert format_of(old.path) == migrations.newest()
