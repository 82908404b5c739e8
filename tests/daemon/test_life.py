import contextlib
import os
import signal
import socket
import subprocess

import pytest

from tests.standins import plugin
from tests.support import JOBMOND, as_process, environment, eventually, is_gone


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_ends_in_the_middle_of_a_poll(daemon, site, torque, tmp_path, number):
    torque.reply("qstat -x -t", sleep=600)
    running = daemon("-c", site(BATCH_TIMEOUT=600), "-p", tmp_path / "pid")
    [(child, _)] = eventually(torque.calls)
    assert int((tmp_path / "pid").read_text()) == running.process.pid
    running.process.send_signal(number)
    assert running.process.wait(30) == 0
    assert is_gone(child) and not (tmp_path / "pid").exists()
    assert "killed" not in running.log


def test_a_single_poll_leaves_no_child_either(daemon, site, torque):
    torque.reply("qstat -x -t", sleep=600)
    running = daemon("--once", "-c", site(BATCH_TIMEOUT=600))
    [(child, _)] = eventually(torque.calls)
    running.process.terminate()
    assert running.process.wait(30) == 143 and is_gone(child)


def test_a_reload_and_a_bad_file(daemon, site, gmond):
    running = daemon("-c", site())
    eventually(lambda: gmond.values().get("zplugin_monarch_qj") == "12")
    site(QUEUE="long")
    running.process.send_signal(signal.SIGHUP)
    eventually(lambda: gmond.values().get("zplugin_monarch_qj") == "1")
    site(BATCH_POLL_INTERVAL="never")
    running.process.send_signal(signal.SIGHUP)
    running.await_log("the old settings stay in force")
    beat = int(gmond.values()["zplugin_monarch_heartbeat"])
    eventually(lambda: int(gmond.values()["zplugin_monarch_heartbeat"]) > beat + 1)
    assert gmond.values()["zplugin_monarch_qj"] == "1"


def test_an_old_configuration_goes_into_the_background(torque, gmond, tmp_path):
    path, pid_file = tmp_path / "old.conf", tmp_path / "pid"
    path.write_text(
        f"[DEFAULT]\nDAEMONIZE\t: 1\nBATCH_API\t: pbs\nBATCH_SERVER\t: localhost\nUSE_SYSLOG\t: 1\n"
        f"TORQUE_POLL_INTERVAL\t: 1\nGMOND_CONF\t: {gmond.conf}\nBATCH_HOST_TRANSLATE\t:\n"
    )
    pid_file.write_text("99999999\n")  # left by a crash
    arguments = ("-c", os.path.relpath(path), "--pidfile", os.path.relpath(pid_file))
    assert as_process(*arguments, PATH=str(torque.folder)).returncode == 0
    pid = int(pid_file.read_text())
    try:
        eventually(lambda: gmond.values().get("zplugin_monarch_rj") == "7")
        assert "another jobmond is running" in as_process(*arguments).stderr
        path.write_text(path.read_text() + "QUEUE: long\n")
        os.kill(pid, signal.SIGHUP)
        eventually(lambda: gmond.values().get("zplugin_monarch_rj") == "0")
    finally:
        os.kill(pid, signal.SIGTERM)
    eventually(lambda: is_gone(pid) and not pid_file.exists())


def test_under_systemd_it_stays_and_reports(daemon, site, torque):
    torque.reply("qstat -x -t", sleep=600)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # the kernel picks a free abstract name
        name = systemd.getsockname().decode().replace("\0", "@")
        systemd.settimeout(30)
        path = site(DAEMONIZE=1, BATCH_POLL_INTERVAL=600)
        running = daemon("-c", path, NOTIFY_SOCKET=name, WATCHDOG_USEC="300000")
        assert systemd.recv(999).startswith(b"READY=1\nSTATUS=polling torque every 600 s")
        assert [systemd.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        assert running.process.poll() is None
        running.process.terminate()
        eventually(lambda: systemd.recv(999) == b"STOPPING=1")


def test_with_nowhere_to_send_it_says_so(conf):
    done = as_process("-c", conf(BATCH_API="pbs"))
    assert (done.returncode, "nowhere to send" in done.stderr) == (2, True)


def test_a_full_pipe_as_the_log_stops_neither_polls_nor_the_end(site, gmond):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, b"x")
    os.set_blocking(writing, True)
    command = [*JOBMOND, "-c", site(DEBUG_LEVEL=1)]
    with subprocess.Popen(command, stderr=writing, env=environment()) as process:
        try:
            beats = set()
            eventually(
                lambda: beats.add(gmond.values().get("jobmond_torque_heartbeat")) or len(beats) > 3
            )
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(reading)
            os.close(writing)


def test_a_reload_during_start_up(daemon, site, tmp_path):
    plugin(
        tmp_path,
        "early",
        "import os, signal\nos.kill(os.getpid(), signal.SIGHUP)\nclass Early(Backend): pass",
    )
    daemon("-c", site(BATCH_API="early", PLUGIN_PATH=tmp_path)).await_log("reloaded")
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    once = as_process("-n", "-c", site(BATCH_API="early", PLUGIN_PATH=tmp_path))
    signal.signal(signal.SIGHUP, inherited)
    assert once.returncode == -signal.SIGHUP
