"""A history is read wherever it lies and however it was restored, and harms nothing there."""

import contextlib
import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from jobmond.history import companions, file, migrations
from tests import labs
from tests.history.test_import import sacct
from tests.running import Past
from tests.support import AS_NOBODY, FIXTURES, NOBODY, as_process, environment, need, need_root


@pytest.fixture
def service():
    """A history of five jobs, which belongs to an ordinary account, as its folder does."""
    need_root()
    need("setpriv")
    with labs.scratch_folder() as folder:
        os.chown(folder, NOBODY, NOBODY)
        past = Past(folder / "history.sqlite")
        past.load(sacct(5))
        yield past


@pytest.fixture
def disk(tmp_path):
    need_root()
    need("mount")
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 << 20))


def as_nobody(past, *words, **options):
    return as_process(*words, "--history", past.path, prefix=AS_NOBODY, **options)


def jobs(past):
    return past.json("report")["total"]["jobs"]


def with_a_log(path):
    """An open writer, whose removal of job 1 is only in the -wal file."""
    writer = sqlite3.connect(path, isolation_level=None)
    writer.execute("DELETE FROM runs WHERE id = '1'")
    return contextlib.closing(writer)


def test_a_file_that_was_read_only_for_a_while(service):
    service.path.chmod(0o400)
    for _ in range(2):
        said = as_nobody(service, "import", "-", stdin=sacct(6)).stderr
        assert f"{service.path} is read-only for this account" in said
        assert as_nobody(service, "report").returncode == 0
    service.path.chmod(0o600)
    assert as_nobody(service, "import", "-", stdin=sacct(6)).returncode == 0
    assert jobs(service) == 6


def test_companions_that_cannot_be_read(service):
    service.path.chmod(0o200)
    assert jobs(service) == 5  # root's reading leaves them with that mode
    assert "is write-only" in as_nobody(service, "import", "-", stdin=sacct(6)).stderr
    service.path.chmod(0o600)
    assert as_nobody(service, "import", "-", stdin=sacct(6)).returncode == 0
    assert jobs(service) == 6


def test_root_reads_a_backup_before_it_gives_it_to_the_service(service):
    os.chown(service.path, 0, 0)
    with file.reading(str(service.path)):
        os.chown(service.path, NOBODY, NOBODY)
        said = as_nobody(service, "import", "-", stdin=sacct(6)).stderr
        assert f"{service.path}-wal is read-only for this account" in said  # and still in use
    assert as_nobody(service, "import", "-", stdin=sacct(6)).returncode == 0
    assert jobs(service) == 6


def test_another_accounts_log_is_never_removed(service):
    log = service.path.with_name("history.sqlite-wal")
    with with_a_log(service.path):
        saved = log.read_bytes()
    log.write_bytes(saved)
    assert f"{log} is read-only" in as_nobody(service, "import", "-", stdin=sacct(6)).stderr
    assert log.read_bytes() == saved


@pytest.mark.parametrize("owner_of_folder", [0, NOBODY])
def test_a_reader_of_another_accounts_file_leaves_nothing(service, owner_of_folder):
    os.chown(service.path.parent, owner_of_folder, 0)
    os.chown(service.path, 12345, 12345)
    service.path.chmod(0o644)
    done = as_nobody(service, "report", "--format=json")
    assert json.loads(done.stdout)["total"]["jobs"] == 5
    assert os.listdir(service.path.parent) == [service.path.name]


@pytest.mark.parametrize("endings, runs", [([""], 5), (["", "-wal"], 4), (["", "-wal", "-shm"], 4)])
def test_a_backup_on_a_read_only_disk(past, disk, endings, runs):
    past.load(sacct(5))
    with with_a_log(past.path):
        for ending in endings:
            shutil.copy(f"{past.path}{ending}", disk)
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    assert len(Past(disk / past.path.name).runs()) == runs


def test_a_report_on_a_full_disk_that_also_holds_the_temporary_files(disk, tmp_path):
    past = Past(tmp_path / "history.sqlite")
    past.load(sacct(5))
    past.path = shutil.copy(past.path, disk)
    fill(disk)
    assert past.json("report", TMPDIR=str(disk))["total"]["jobs"] == 5
    script = (
        "import sys; from jobmond.history import file\n"
        "with file.reading(sys.argv[1]) as history:\n"
        "    history.execute('CREATE TEMP TABLE large AS SELECT randomblob(4e6) FROM runs')"
    )
    command = [sys.executable, "-c", script, past.path]
    subprocess.run(command, env=environment(TMPDIR=str(disk)), check=True)


def test_a_reader_that_began_on_a_full_disk_keeps_its_moment(disk):
    past = Past(disk / "history.sqlite")
    past.load(sacct(500))
    fill(disk)
    with file.reading(str(past.path)) as history:
        (disk / "filler").unlink()
        script = "DELETE FROM runs; PRAGMA wal_checkpoint; PRAGMA incremental_vacuum"
        writer = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
        subprocess.run([sys.executable, "-c", writer, past.path, script], check=True)
        assert history.execute("SELECT sum(cores) FROM runs").fetchone() == (2000,)
    assert past.runs() == []


def test_a_copy_that_a_writer_came_between_is_made_again(past, tmp_path, monkeypatch):
    past.load(sacct(5))
    copy_file = shutil.copyfile
    with with_a_log(past.path) as writer:

        def copy_and_close(source, target):
            copy_file(source, target)
            writer.close()  # which moves its log into the file

        monkeypatch.setattr(shutil, "copyfile", copy_and_close)
        companions.copy(str(past.path), str(tmp_path / "copy"))
    assert len(Past(tmp_path / "copy").runs()) == 4


def restore(past, path, more=""):
    with contextlib.closing(sqlite3.connect(past.path)) as source:
        dump = "\n".join(source.iterdump())  # as sqlite3's .dump
    with contextlib.closing(sqlite3.connect(path)) as target:
        target.executescript(dump + more)
    return Past(path)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_restored_dump_is_read_and_then_written(past, tmp_path, is_migrated):
    past.path.write_bytes(gzip.decompress((FIXTURES / "history-1.sqlite.gz").read_bytes()))
    if is_migrated:
        past.load(sacct(1))
    restored = restore(past, tmp_path / "restored")
    before = restored.path.read_bytes()
    assert restored.runs() == past.runs() != []
    assert restored.path.read_bytes() == before
    for history in (past, restored):
        history.load(sacct(3))
    assert restored.runs() == past.runs()
    with contextlib.closing(sqlite3.connect(restored.path)) as database:
        marks = ("application_id", "user_version", "journal_mode", "auto_vacuum")
        found = [database.execute(f"PRAGMA {mark}").fetchone()[0] for mark in marks]
    assert found == [migrations.APPLICATION_ID, migrations.newest(), "wal", 2]


def test_a_dump_of_an_unknown_format_is_refused_untouched(past, tmp_path):
    past.load(sacct(1))
    restored = restore(past, tmp_path / "restored", "ALTER TABLE runs ADD COLUMN later TEXT;")
    before = restored.path.read_bytes()
    assert "another program's" in restored.run("import", "-", stdin=sacct(2), status=1).stderr
    assert restored.path.read_bytes() == before
