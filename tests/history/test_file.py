"""Nothing that happens to the history's file stops the feed, or loses a stored job."""

import contextlib
import gzip
import os
import random
import sqlite3
import subprocess
import time

import pytest

from tests.history.test_import import sacct
from tests.standins import TORQUE
from tests.support import FIXTURES, JOBMOND, environment, eventually, jobmond, need, need_root

pytestmark = pytest.mark.slow


def beats(gmond, number=3):
    seen = set()
    eventually(
        lambda: seen.add(gmond.values().get("jobmond_torque_heartbeat")) or len(seen) > number
    )


def running(past):
    return [job for job in past.runs() if job["state"] == "running"]


def test_the_service_keeps_one_by_itself_for_its_own_eyes(site, past, tmp_path):
    assert jobmond("--once", "-c", site(), STATE_DIRECTORY=str(tmp_path)).stderr == ""
    assert len(running(past)) == 7
    assert past.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "flags, settings",
    [
        (["--dry-run"], {}),
        (["--once", "--demo"], {}),
        (["--once", "--input", TORQUE / "busy.qstat-x-t.xml"], {}),
        (["jobs"], {}),
        (["report", "--demo"], {}),
        (["--once"], {"HISTORY": 0}),
    ],
)
def test_what_never_writes_to_it(site, past, gmond, flags, settings):
    path = site(HISTORY_FILE=past.path, **settings)
    assert jobmond(*flags, "-c", path, "--target", gmond.address).returncode == 0
    assert not past.path.exists()


def test_a_locked_file_delays_only_the_history(daemon, site, past, gmond):
    past.load(sacct(1, time.time() - 1000))
    with contextlib.closing(sqlite3.connect(past.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        service = daemon("-c", site(HISTORY_FILE=past.path))
        service.await_log("database is locked")
        beats(gmond)
        assert len(past.runs()) == 1
    service.await_log("reach the history again")
    assert len(running(past)) == 7


def test_a_reader_blocks_nothing(daemon, site, past):
    past.load(sacct(1, time.time() - 1000))
    with contextlib.closing(sqlite3.connect(past.path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs").fetchall()
        service = daemon("-c", site(HISTORY_FILE=past.path))
        eventually(lambda: running(past))
    assert "history" not in service.log


def test_a_full_disk(daemon, site, past, gmond, tmp_path):
    need_root()
    need("mount")
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], check=True)
    try:
        past.path = disk / "history.sqlite"
        past.load(sacct(5, time.time() - 1000))
        with contextlib.suppress(OSError):
            (disk / "filler").write_bytes(bytes(1 << 20))
        service = daemon("-c", site(HISTORY_FILE=past.path))
        service.await_log("cannot write the history")
        beats(gmond)
        (disk / "filler").unlink()
        service.await_log("reach the history again")
        assert len([job for job in past.runs() if job["backend"] == "slurm"]) == 5
        assert len(running(past)) == 7
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("offset", [0, 4096])
def test_a_damaged_file_is_set_aside(site, past, gmond, tmp_path, offset):
    damaged = []
    for _ in range(2):
        past.load(sacct(500, time.time() - 1000))
        data = past.path.read_bytes()
        damaged.append(data[:offset] + random.Random(len(damaged)).randbytes(len(data) - offset))
        past.path.write_bytes(damaged[-1])
        assert "is damaged" in past.run("report", status=1).stderr
        assert "a new history has begun" in past.run("--once", "-c", site()).stderr
        assert len(running(past)) == 7
    aside = [
        file for file in tmp_path.glob("*.damaged-*") if file.name[-4:] not in ("-wal", "-shm")
    ]
    assert sorted(file.read_bytes() for file in aside) == sorted(damaged)
    assert gmond.values()["jobmond_torque_up"] == "1"


@pytest.mark.parametrize(
    "change, cause",
    [("user_version = 99", "needs a newer jobmond"), ("application_id = 0", "another program's")],
)
def test_a_file_that_is_not_for_us_is_refused_untouched(site, past, gmond, change, cause):
    past.load(sacct(1))
    with contextlib.closing(sqlite3.connect(past.path)) as newer:
        newer.execute(f"PRAGMA {change}")
    before = past.path.read_bytes()
    assert cause in past.run("--once", "-c", site()).stderr
    assert cause in past.run("report", status=1).stderr
    assert cause in past.run("import", "-", stdin=sacct(2), status=1).stderr
    assert (past.path.read_bytes(), gmond.values()["jobmond_torque_up"]) == (before, "1")


def test_kill_9_in_mid_write(past, tmp_path):
    (tmp_path / "big").write_text(sacct(40_000))
    log = past.path.with_name(past.path.name + "-wal")
    command, stored = [*JOBMOND, "import", "--history", past.path, tmp_path / "big"], 0
    past.load(sacct(10))
    for size in (200_000, 2_000_000):
        with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size > size):
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -9
        before, stored = stored, past.json("report")["total"]["jobs"]
        assert max(before, 10) <= stored < 40_000
    past.run("import", tmp_path / "big")
    assert past.json("report")["total"]["jobs"] == 40_000


def test_a_file_that_is_deleted_begins_again_with_the_running_jobs(daemon, site, past):
    daemon("-c", site(HISTORY_FILE=past.path))
    eventually(lambda: running(past))
    past.path.unlink()
    eventually(lambda: len(running(past)) == 7)


def test_what_root_imports_belongs_to_the_service(past, tmp_path):
    need_root()
    os.chown(tmp_path, 12345, 12345)
    past.load(sacct(1))
    past.runs()
    assert {file.stat().st_uid for file in tmp_path.glob("history*")} == {12345}


def test_format_1_opens(past):
    past.path.write_bytes(gzip.decompress((FIXTURES / "history-1.sqlite.gz").read_bytes()))
    assert [job["outcome"] for job in past.runs() if job["id"] == "6"] == ["requeued", "completed"]
    assert past.json("import", FIXTURES / "slurm/24.11/jobcomp.txt")["files"][0]["new"] == 0
    assert past.json("report")["total"]["jobs"] == 9
