"""`check` and the alerts tell what is wrong with the history, and their remedies work."""

import contextlib
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import time
from unittest import mock

import pytest

from jobmond.history import backlog
from jobmond.model import Run
from jobmond.polling.collectors import Accounted
from tests import labs
from tests.history import polled
from tests.history.polled import T, ended, running
from tests.history.test_import import sacct
from tests.running import Past
from tests.support import (
    AS_NOBODY,
    NOBODY,
    as_json,
    as_process,
    eventually,
    jobmond,
    need,
    need_root,
)


@pytest.fixture
def settings(site, past, tmp_path):
    (tmp_path / "state").mkdir()
    past.path = tmp_path / "state/history.sqlite"
    return site(STATE_DIRECTORY=past.path.parent)


@pytest.fixture
def kept(settings, past):
    past.load(sacct(2000, time.time() - 1000))
    assert jobmond("--once", "-c", settings).stderr == ""
    return past


def checked(settings):
    """The lines about the history. Those that are not OK are also the alerts."""
    printed = jobmond("check", "-c", settings, COLUMNS="999").stdout
    lines = re.findall(r"^(OK|WARNING|CRITICAL) +history +(.*)", printed, re.MULTILINE)
    return [f"{level} {text}" for level, text in lines if level != "OK"] or lines


def alerts(settings, *flags):
    printed = jobmond("alerts", "--rule", "history", "-c", settings, *flags).stdout
    return printed.splitlines()[0].removeprefix("jobmond ").partition(" |")[0]


def is_well(settings):
    return checked(settings)[0][0] == "OK" and alerts(settings) == "OK: no alerts"


def test_before_the_first_poll_there_is_nothing_to_say(settings):
    assert (checked(settings), alerts(settings)) == ([], "UNKNOWN: there is no data for history")


def test_a_history_that_is_well(kept, settings):
    assert checked(settings) == [("OK", f"{kept.path} is whole, and has {len(kept.runs())} runs")]
    assert is_well(settings)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.chmod(0o400),
        lambda path: path.chmod(0o200),
        lambda path: path.chmod(0),
        lambda path: os.chown(path, 0, 0),
    ],
)
def test_a_file_that_the_service_cannot_write(kept, settings, spoil):
    need_root()
    for path in (kept.path.parent, *kept.path.parent.iterdir()):
        os.chown(path, 12345, 12345)
    spoil(kept.path)
    assert alerts(settings).startswith("CRITICAL")
    for _ in range(2):  # looking at it may have made companions like it
        for line in filter(lambda line: "; run " in line, checked(settings)):
            subprocess.run(shlex.split(line.partition("; run ")[2]), check=True)
    assert is_well(settings) and kept.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("is_the_service", [True, False])
def test_the_service_is_told_of_a_file_that_root_has_put_there(is_the_service):
    need_root()
    need("setpriv")
    with labs.scratch_folder() as folder:
        Past(folder / "history.sqlite").load(sacct(5))
        folder.chmod(0o755)
        settings = folder / "jobmond.conf"
        settings.write_text(f"[DEFAULT]\nBATCH_API: pbs\nGANGLIA: 0\nSTATE_DIRECTORY: {folder}\n")
        os.chown(folder, NOBODY if is_the_service else 12345, 0)
        said = as_process("check", "-c", settings, prefix=AS_NOBODY, COLUMNS="999").stdout
    assert "STATE_DIRECTORY" in said and ("; run chown" in said) == is_the_service


def test_damage_deep_in_the_file(kept, settings):
    with kept.path.open("r+b") as file:
        file.seek(kept.path.stat().st_size // 4096 // 2 * 4096)
        file.write(b"\xff" * 4096)
    [line] = checked(settings)
    assert line.startswith("CRITICAL") and "is damaged" in line and "jobmond import" in line


def test_a_file_that_was_set_aside(kept, settings):
    kept.path.write_bytes(b"\xff" * 8192)
    assert alerts(settings).startswith("CRITICAL")
    jobmond("--once", "-c", settings)
    [aside], [line] = kept.path.parent.glob("*.damaged-*[0-9]"), checked(settings)
    assert f"jobmond import {aside}, then move it away" in line
    aside.unlink()
    assert is_well(settings)


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_file_that_was_deleted_or_emptied(kept, settings, spoil):
    spoil(kept.path)
    assert re.match("WARNING.* is (missing|empty)", alerts(settings))
    assert "deleted or emptied" in jobmond("--once", "-c", settings).stderr
    assert "was found deleted or emptied" in checked(settings)[0]


@pytest.mark.parametrize("seconds, words", [(7200, "is 2 h old"), (-7200, "2 h in the future")])
def test_a_last_poll_that_is_not_of_now(kept, settings, seconds, words):
    with mock.patch("time.time", return_value=time.time() + seconds):
        assert words in alerts(settings)


@pytest.mark.parametrize("free, level", [(50 << 20, "WARNING"), (4096, "CRITICAL")])
def test_room_on_the_disk(kept, settings, free, level):
    with mock.patch("shutil.disk_usage", return_value=shutil.disk_usage("/")._replace(free=free)):
        assert re.match(f"{level}: the history's disk has (50|4).* free", alerts(settings))


def test_the_room_is_that_of_the_disk_that_a_link_leads_to(kept, settings, tmp_path):
    (other := tmp_path / "other").mkdir()
    kept.path.symlink_to(kept.path.rename(other / "history.sqlite"))
    roomy = shutil.disk_usage("/")._replace(free=1 << 40)
    disks = {str(other): roomy._replace(free=4096)}
    with mock.patch("shutil.disk_usage", lambda path: disks.get(path, roomy)):
        assert alerts(settings).endswith(f"free; make room in {other}")


def troubles(history, second):
    history.reload()
    with mock.patch("time.time", return_value=T + second):
        history.poll(second)
    return [finding.text for finding in history.output.troubles()]


@pytest.mark.parametrize("told, lacks", [(0, True), (2, True), (9, False)])
def test_accounting_that_lacks_what_the_polls_saw(tmp_path, told, lacks):
    history = polled.Site(tmp_path / "history.sqlite")
    history.poll(30, *(ended(running(number), 20) for number in range(10)))
    assert troubles(history, 60) == []
    runs = [
        Run(str(n), "completed", start_time=T, end_time=T + 20, run_seconds=20) for n in range(told)
    ]
    history.poll(600, accounted=[Accounted(T, T + 600, runs, True)])
    words = f"accounting lacks {10 - told} of the 10 runs"
    assert [words in text for text in troubles(history, 630)] == [True] * lacks


def test_a_loss_is_told_for_a_week(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAITING", 5)
    history = polled.Site(tmp_path / "history.sqlite")
    history.poll(0)
    with history.locked():
        history.poll(30, *(ended(running(number), 20) for number in range(10)))
    [text] = troubles(history, 60)
    assert "lost 10 ended runs" in text
    assert (troubles(history, 6 * 86400), troubles(history, 8 * 86400)) == ([text], [])


@pytest.mark.slow
def test_the_daemons_alert_reaches_ganglia(kept, settings, daemon, gmond):
    def raised():
        done = jobmond("alerts", "--from-ganglia", "--target", gmond.address, "--rule=history")
        return done.returncode

    daemon("-c", settings)
    with contextlib.closing(sqlite3.connect(kept.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        eventually(lambda: raised() == 2)
        status = as_json("status", "--from-ganglia", "--target", gmond.address)
        assert "database is locked" in str(status)
    eventually(lambda: raised() == 0)
