"""No command writes over a file that it reads, or over a history."""

import os
import shutil

import pytest

from jobmond.toolkit import files
from tests.history.test_import import sacct
from tests.support import FIXTURES, as_process, jobmond
from tests.topology.reports import MAQAO


@pytest.fixture
def folder(tmp_path, past, conf, monkeypatch):
    """The working directory, with files of every kind."""
    past.load(sacct(2))
    conf(BATCH_API="slurm", HISTORY_FILE=past.path, GMOND_CONF=tmp_path / "gmond.conf", GANGLIA=0)
    monkeypatch.chdir(tmp_path)
    shutil.copy(past.path, "backup")
    shutil.copytree(FIXTURES / "recording-1", "recording")
    texts = {"sacct.txt": sacct(2), "gmond.conf": "", "history.sqlite.damaged-1": "?", "q1": MAQAO}
    for name, text in {**texts, "q2": MAQAO.replace("a1", "b1")}.items():
        (tmp_path / name).write_text(text)
    os.symlink("history.sqlite", "link")
    os.link("sacct.txt", "hard-link")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command, cause",
    [
        ("report --history history.sqlite -o history.sqlite", "part of the history"),
        ("report -c jobmond.conf -o link", "part of the history"),
        ("report --history link -o history.sqlite-wal", "part of the history"),
        ("report -c jobmond.conf -o history.sqlite.damaged-1", "part of the history"),
        ("report --demo --history new -o new", "part of the history"),
        ("report --demo -o backup", "part of a history"),
        ("report --demo -o backup-shm", "part of a history"),
        ("report --input sacct.txt -o sacct.txt", "an input"),
        ("report --input sacct.txt -o hard-link", "an input"),
        ("report --input recording -o recording/recording.json", "an input"),
        ("report -c jobmond.conf -o jobmond.conf", "a file of settings"),
        ("report -c jobmond.conf -o gmond.conf", "a file of settings"),
        ("scaling -o q1 q2", "holds a measurement"),
        ("scaling q1 -o link", "part of a history"),
        ("topology --format json -o q1 q2", "holds a measurement"),
        ("topology -o backup -- touch ran", "part of a history"),
        ("topology -o sacct.txt -- cat sacct.txt", "named in the command"),
        ("-c jobmond.conf --pidfile link", "part of the history"),
        ("-c jobmond.conf --pidfile gmond.conf", "a file of settings"),
        ("-c jobmond.conf --pidfile sacct.txt", "no pid file"),
        ("-c jobmond.conf --once --history jobmond.conf", "a file of settings"),
        ("--demo --dry-run --record recording", "is not empty"),
    ],
)
def test_it_is_refused_before_anything_is_written(folder, command, cause):
    before = contents(folder)
    done = (as_process if "--pidfile" in command else jobmond)(*command.split())
    assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert contents(folder) == before


def test_standard_input_is_an_input(folder):
    redirected = ["sh", "-c", 'exec "$@" <sacct.txt', "sh"]
    done = as_process("report", "--input", "-", "-o", "sacct.txt", prefix=redirected)
    assert "is an input" in done.stderr and (folder / "sacct.txt").read_text() == sacct(2)


@pytest.mark.parametrize(
    "command",
    [
        "report -c jobmond.conf -o out.html",
        "report -c /dev/null --input sacct.txt -o /dev/null",
        "scaling q1 -o out.json",
        "topology q1 q2 -o out.json",
    ],
)
def test_a_command_may_replace_its_own_report(folder, command):
    for _ in range(2):
        done = jobmond(*command.split())
        assert done.returncode == 0, done.stderr


def test_no_file_of_state_takes_the_place_of_a_history(folder):
    before = contents(folder)
    with pytest.raises(OSError, match="it is a history"):
        files.replace("backup", "{}")
    assert contents(folder) == before
