"""PROMETHEUS_FILE, as the daemon and the commands keep and read it."""

import errno
import fcntl
import os
import signal
import threading
import time

import pytest

from jobmond.prometheus import names, textfile
from jobmond.prometheus.output import Prometheus
from jobmond.prometheus.textfile import TextFile
from jobmond.toolkit import files
from tests.prometheus.reading import in_file, named, of_backend
from tests.standins import Listener, a_job, backend, plugin
from tests.support import AS_NOBODY, as_process, eventually, jobmond, need_root

WITHOUT_FIGURES = {family.name for family in names.ALWAYS}
# Its polls hang, or fail, while a file says so.
MOODY = """
    import os
    class Moody(Backend):
        def fetch(self):
            while os.path.exists(os.path.dirname(__file__) + "/hang"):
                time.sleep(0.05)
            assert not os.path.exists(os.path.dirname(__file__) + "/fail")
            return []
        def read(self, answers, now):
            return Snapshot([Job("1", "running", queue="é", cores=3, account="bio")])
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "textfiles").mkdir()
    return tmp_path / "textfiles" / "jobmond.prom"


@pytest.fixture
def settings(conf, torque, tmp_path, path):
    plugin(tmp_path, "moody", MOODY)
    usual = {
        "BATCH_API": "torque, moody",
        "BATCH_PATH": torque.folder,
        "BATCH_POLL_INTERVAL": 1,
        "PLUGIN_PATH": tmp_path,
        "GANGLIA": 0,
        "HISTORY": 0,
        "PROMETHEUS_FILE": path,
    }
    return lambda **changes: conf(**usual | changes)


def await_up(path, **wanted):
    """The file's values, once it has just these backends, each up or down."""

    def matching():
        found = in_file(path)
        return named(found, "jobmond_up", "backend") == wanted and found

    return eventually(matching)


def test_a_backend_that_fails_or_hangs_leaves_no_figures_and_spoils_no_other(
    daemon, settings, path, tmp_path
):
    running = daemon("-c", settings(), LC_ALL="C", PYTHONUTF8="0")
    found = await_up(path, torque=1, moody=1)
    assert found['jobmond_queue_cores_used{backend="moody",queue="é"}'] == 3
    assert f"every 1 s, writing {path}" in running.log
    for mood in (tmp_path / "fail", tmp_path / "hang"):
        mood.touch()
        found = await_up(path, torque=1, moody=0)
        assert of_backend(found, "moody") == WITHOUT_FIGURES
        assert found['jobmond_jobs{backend="torque",state="running"}'] == 7
        updated = 'jobmond_updated_timestamp_seconds{backend="moody"}'
        eventually(lambda: in_file(path)[updated] > found[updated])  # noqa: B023
        succeeded = 'jobmond_last_success_timestamp_seconds{backend="moody"}'
        assert in_file(path)[succeeded] == found[succeeded]
        mood.unlink()
        await_up(path, torque=1, moody=1)
    running.process.terminate()
    assert running.process.wait(30) == 0
    found = in_file(path)
    assert named(found, "jobmond_up", "backend") == {"torque": 0, "moody": 0}
    assert of_backend(found, "torque") == WITHOUT_FIGURES
    assert os.listdir(path.parent) == [path.name]


def test_a_reload_or_a_restart_leaves_nothing_of_the_old_settings(daemon, settings, path):
    running = daemon("-c", settings())
    assert "jobmond_account_cores_used" in of_backend(await_up(path, torque=1, moody=1), "moody")
    settings(BATCH_API="moody", HIDE_OWNERS=1)
    running.process.send_signal(signal.SIGHUP)
    assert "jobmond_account_cores_used" not in of_backend(await_up(path, moody=1), "moody")
    other = path.with_name("other.prom")
    settings(BATCH_API="moody", PROMETHEUS_FILE=other)
    running.process.send_signal(signal.SIGHUP)
    await_up(other, moody=1)
    assert in_file(path) == {}
    running.process.kill()
    daemon("-c", settings(BATCH_API="torque", PROMETHEUS_FILE=other))
    await_up(other, torque=1)


def test_two_daemons_share_the_file_and_one_that_is_killed_loses_its_figures(
    daemon, settings, path
):
    conf = settings(BATCH_API="torque")
    daemon("-c", conf)
    node = daemon("-c", conf, "--backend", "node")
    assert "jobmond_node_stray_processes" in of_backend(await_up(path, torque=1, node=1), "node")
    node.process.kill()
    assert of_backend(await_up(path, torque=1, node=0), "node") == WITHOUT_FIGURES


def output(path, name="slurm"):
    return Prometheus(TextFile(str(path), name), backend(name), is_daemon=False)


def test_a_daemon_that_is_long_gone_is_forgotten(path, analyse, monkeypatch):
    output(path, "lsf").skip(0)
    await_up(path, lsf=0)
    later = time.time() + textfile.FORGET_SECONDS + 100
    monkeypatch.setattr(time, "time", lambda: later)
    output(path).take(analyse([]))
    assert named(in_file(path), "jobmond_up", "backend") == {"slurm": 1}


def test_only_whole_files_have_the_ending_and_anybody_can_read_them(path, analyse, monkeypatch):
    renamed, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda old, new: renamed.append(old) or replace(old, new))
    umask = os.umask(0o077)  # as in the units
    try:
        assert output(path).take(analyse([])) == []
    finally:
        os.umask(umask)
    [temporary] = renamed
    assert os.path.dirname(temporary) == str(path.parent) and not temporary.endswith(".prom")
    assert path.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("damage", [b"\0" * 99, b"\xff\xfe junk\n", b'jobmond_up{backend="x'])
def test_a_damaged_file_and_a_held_lock_stop_nothing(path, analyse, damage, monkeypatch):
    monkeypatch.setattr(textfile, "LOCK_TRIES", 2)
    path.write_bytes(b"# The part x is daemon y's, and holds until 99999999999\n" + damage)
    folder = os.open(path.parent, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert output(path).take(analyse([])) == []
    os.close(folder)
    assert named(in_file(path), "jobmond_up", "backend") == {"slurm": 1}


def test_a_full_disk_is_told_and_leaves_no_old_figures(path, analyse, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    prometheus = output(path)
    prometheus.take(analyse([a_job()]))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fchmod", full)
        [fault] = prometheus.take(analyse([]))
    assert "No space left" in fault.text and os.listdir(path.parent) == []
    assert prometheus.take(analyse([])) == [] and path.exists()


def test_a_disk_that_hangs_holds_up_no_poll_and_gets_the_latest(path, analyse, monkeypatch):
    disk, written, replace = threading.Event(), [], files.replace

    def slow(*arguments):
        written.append(arguments)
        disk.wait()
        replace(*arguments)

    monkeypatch.setattr(files, "replace", slow)
    prometheus = Prometheus(TextFile(str(path), "a"), backend("slurm", BATCH_POLL_INTERVAL=1), True)
    try:
        [fault] = eventually(lambda: prometheus.take(analyse([])))
        prometheus.take(analyse([a_job(cores=5)]))
        assert "hangs" in fault.text and len(written) == 1
    finally:
        disk.set()
    eventually(lambda: in_file(path).get('jobmond_cores_used{backend="slurm"}') == 5)
    assert len(written) == 2


def test_a_poll_that_ends_after_the_stop_is_not_written(path, analyse):
    prometheus = output(path)
    prometheus.close(is_reload=False)
    prometheus.take(analyse([]))
    assert named(in_file(path), "jobmond_up", "backend") == {"slurm": 0}


def test_a_file_that_cannot_be_written_does_not_keep_a_poll_from_ganglia(settings, path):
    path.parent.rmdir()
    with Listener() as gmond:
        done = jobmond("--once", "-c", settings(BATCH_API="moody"), "--target", gmond.address)
        assert any(b"jobmond_moody_heartbeat" in packet for packet in gmond.packets())
    assert done.returncode == 1 and f"cannot write {path}: No such file" in done.stderr


def test_only_a_real_poll_of_the_site_is_written(settings, path):
    conf = settings(BATCH_API="torque")
    shown = jobmond("--dry-run", "-c", conf).stdout
    assert f"would write {path}" in shown and "nowhere to send" not in shown
    with Listener() as gmond:
        assert jobmond("--once", "--demo", "-c", conf, "--target", gmond.address).returncode == 0
    assert not path.exists()


@pytest.mark.parametrize("name", ["jobmond.prom", "/tmp/jobmond.txt", "/tmp/"])
def test_a_name_that_node_exporter_would_not_read_is_refused(settings, name):
    done = jobmond("--dry-run", "-c", settings(PROMETHEUS_FILE=name))
    assert done.returncode == 2 and "an absolute path that ends in .prom" in done.stderr


def test_the_settings_are_not_written_over(settings, path):
    settings().rename(path)
    done = jobmond("--once", "-c", path)
    assert done.returncode == 2 and "name another file for PROMETHEUS_FILE" in done.stderr


def test_check_and_the_rule_stale_follow_the_file(settings, path, monkeypatch):
    conf = settings(BATCH_API="moody", BATCH_POLL_INTERVAL=30)

    def told():
        check, alerts = jobmond("check", "-c", conf), jobmond("alerts", "--rule=stale", "-c", conf)
        return check.returncode, alerts.returncode, " ".join(check.stdout.split())

    *codes, words = told()
    assert codes == [1, 2] and f"ReadWritePaths={path.parent}" in words and not path.exists()
    assert jobmond("--once", "-c", conf).returncode == 0
    *codes, words = told()
    assert codes == [0, 0] and "has a fresh poll" in words and "only to Prometheus" in words
    later = time.time() + 100
    monkeypatch.setattr(time, "time", lambda: later)
    assert told()[:2] == (1, 2)
    path.unlink()
    path.parent.chmod(0o700)
    assert "only this account can enter" in told()[2]
    path.parent.rmdir()
    *codes, words = told()
    assert codes == [2, 2] and "there is no folder" in words
    assert "stale is not checked" in jobmond("alerts", "-c", conf).stderr


def test_check_tells_an_account_that_cannot_write(settings):
    need_root()
    done = as_process("check", "-c", settings(BATCH_API="moody"), prefix=AS_NOBODY)
    assert done.returncode == 2 and "prometheus" in done.stdout.partition("CRITICAL")[2]


@pytest.mark.parametrize("command", ["status", "nodes", "jobs"])
def test_the_commands_need_no_gmond(settings, command):
    done = jobmond(command, "-c", settings(BATCH_API="torque"))
    assert (done.returncode, done.stderr) == (0, "")
