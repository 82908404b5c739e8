"""The real daemon tells of the alerts of a stand-in scheduler."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.standins import Listener, plugin
from tests.support import as_json, environment, eventually, is_gone, jobmond
from tests.told import Receiver

pytestmark = pytest.mark.slow

BACKEND = """
    import json, pathlib
    from jobmond.errors import ReadError

    class Scripted(Backend):
        def fetch(self):
            return [Answer("script", pathlib.Path({path!r}).read_bytes())]

        def read(self, answers, now):
            script, now = json.loads(answers[0].text()), int(time.time())
            if script.get("is_dead"):
                raise ReadError("no controller")
            down = min(script.get("down", 0), 300 * (now - script["time"] + 1))
            nodes = [
                Node(f"n{{n}}", "down", reason=script.get("reason")) if n < down
                else Node(f"n{{n}}", "idle") for n in range(script.get("nodes", 20))
            ]
            jobs = [
                Job(str(n), "failed", owner=f"user{{n}}", hosts=("n9",), start_time=script["time"],
                    end_time=script["time"] + 1)
                for n in range(script.get("failures", 0))
            ]
            return Snapshot([*jobs, Job("99", "running", hosts=("n8",), start_time=9)], nodes)
"""


class Cluster:
    def __init__(self, folder, conf):
        self.folder, self.conf = folder, conf
        self.sendmail, self.chat = Receiver(folder / "sendmail"), Receiver(folder / "chat")
        (folder / "state").mkdir()
        for name in ("one", "two"):
            plugin(folder, name, BACKEND.format(path=str(folder / "script")))
        self.be()

    def be(self, **script):
        (self.folder / "new").write_text(json.dumps({"time": int(time.time()), **script}))
        (self.folder / "new").replace(self.folder / "script")

    def flags(self, **settings):
        usual = {
            "BATCH_API": "one",
            "PLUGIN_PATH": self.folder,
            "BATCH_POLL_INTERVAL": 1,
            "DEBUG_LEVEL": 1,
            "GANGLIA": 0,
            "GANGLIA_CLUSTER": "lab",
            "STATE_DIRECTORY": self.folder / "state",
            "NOTIFY_SENDMAIL": self.sendmail.path,
            "ALERT_MAIL": "root",
            "ALERT_COMMAND": self.chat.path,
        }
        return "-c", self.conf(**{**usual, **settings})


@pytest.fixture
def cluster(tmp_path, conf):
    return Cluster(tmp_path, conf)


def await_polls(running, number):
    running.await_log("one: polled", running.log.count("one: polled") + number)


def stop(running):
    running.process.terminate()
    assert running.process.wait(10) == 0


def test_a_thousand_nodes_are_one_message_and_a_restart_repeats_none(cluster, daemon):
    flags = cluster.flags(BATCH_API="one, two")
    cluster.be(nodes=1200)
    first = daemon(*flags)
    await_polls(first, 1)
    cluster.be(nodes=1200, down=1000, reason="a\nBcc: x\x1b[2J")
    what = r"1000 of 1200 nodes are down: n[0-999] (a\nBcc: x\x1b[2J)"
    assert cluster.sendmail.subjects(1) == [f"[lab] CRITICAL: {what} (+1 more)"]
    [document] = cluster.chat.documents(1)
    told = {alert["backend"]: len(alert["nodes"]) for alert in document["alerts"]}
    assert told == {"one": 1000, "two": 1000} and "\x1b" not in first.log
    cluster.flags(BATCH_API="one, two", MAX_QUEUES=3)
    first.process.send_signal(signal.SIGHUP)
    await_polls(first, 3)
    stop(first)

    second = daemon(*flags)
    await_polls(second, 3)
    stop(second)
    cluster.be(nodes=1200)
    third = daemon(*flags)
    closing = "[lab] Cleared: 1,000 nodes, n[0-999]: back in service (+1 more)"
    assert cluster.sendmail.subjects(2)[1:] == [closing]
    assert "alert opened" not in second.log + third.log
    assert third.log.count("alert closed") == 2 and len(cluster.chat.documents(2)) == 2
    kept = as_json("alerts", "--since", "1h", "--backend", "one", *flags)["alerts"]
    opened = [node for alert in kept if alert["event"] != "closed" for node in alert["nodes"]]
    assert opened == kept[-1]["nodes"] == [f"n{number}" for number in range(1000)]


def test_a_black_hole_is_logged_and_is_mailed_once_the_site_chooses(cluster, daemon):
    cluster.be(failures=6)
    running = daemon(*cluster.flags(ALERT_MAIL="", ALERT_COMMAND=""))
    text = "n9 has failed its last 6 jobs, of 6 users, while other nodes work; drain it"
    running.await_log(f"one: alert opened, critical black_hole: {text}")
    await_polls(running, 8)
    assert cluster.sendmail.tries() == []
    flags = cluster.flags(ALERT_COMMAND="")
    running.process.send_signal(signal.SIGHUP)
    assert cluster.sendmail.subjects(1) == [f"[lab] CRITICAL: {text}"]
    [_, row, _] = jobmond("alerts", "--since", "1h", *flags).stdout.splitlines()
    assert row.split(None, 5)[2:] == ["opened", "critical", "black_hole", text]
    assert cluster.chat.tries() == []


def test_each_channel_fails_on_its_own_and_none_needs_the_history(cluster, daemon, tmp_path):
    flags = cluster.flags(HISTORY_FILE=tmp_path / "script" / "history", BATCH_TIMEOUT=300)
    cluster.sendmail.be("hangs")
    cluster.chat.be("fails")
    first = daemon(*flags)
    eventually(lambda: cluster.sendmail.tries() and len(cluster.chat.tries()) > 1, 60)
    cluster.chat.be("well")
    [document] = cluster.chat.documents(1)
    assert document["subject"].startswith("[lab] CRITICAL: cannot write the history")
    assert first.log.count("ALERT_COMMAND: ") == 1 and "no relay; it is tried again" in first.log
    await_polls(first, 2)
    stop(first)
    eventually(lambda: is_gone(*cluster.sendmail.tries()))

    cluster.sendmail.be("well")
    daemon(*flags)
    assert cluster.sendmail.subjects(1) == [document["subject"]]
    assert len(cluster.chat.taken()) == 1


def test_a_dead_scheduler_is_told_whatever_the_state_holds(cluster, daemon, tmp_path):
    (tmp_path / "state" / "told-alerts.json").write_text('{"format": 1, "alerts": {"backends": 1}}')
    cluster.be(is_dead=True)
    running = daemon(*cluster.flags())
    assert cluster.sendmail.subjects(1) == ["[lab] CRITICAL: one cannot be polled: no controller"]
    assert "is damaged, and starts afresh" in running.log


def test_a_poll_that_never_ends_is_told(cluster, daemon, tmp_path):
    running = daemon(*cluster.flags(BATCH_TIMEOUT=1, ALERT_MAIL=""))
    await_polls(running, 1)
    os.mkfifo(tmp_path / "pipe")  # to read it hangs, as on a dead mount
    (tmp_path / "pipe").replace(tmp_path / "script")
    subject = cluster.chat.documents(1)[0]["subject"]
    assert subject.startswith("[lab] CRITICAL: one cannot be polled: a poll hangs for ")


def test_a_site_that_hides_names_is_not_sent_the_schedulers_words(cluster, daemon):
    cluster.be(is_dead=True)
    daemon(*cluster.flags(HIDE_OWNERS=1))
    [document] = cluster.chat.documents(1)
    assert document["alerts"][0]["text"] == "one cannot be polled"


def test_the_node_daemon_loads_neither_mail_nor_sqlite(cluster, tmp_path):
    log, flags = tmp_path / "imports", cluster.flags(BATCH_API="node")
    with Listener() as gmond, log.open("w") as stderr:
        command = [sys.executable, "-X", "importtime", "-m", "jobmond", "--target", gmond.address]
        with subprocess.Popen([*command, *flags], stderr=stderr, env=environment()) as process:
            try:
                eventually(lambda: "node: polled" in log.read_text(), 60)
            finally:
                process.terminate()
    loaded = {line.rpartition("|")[2].strip() for line in log.read_text().splitlines()}
    assert "jobmond.daemon.loop" in loaded
    assert not loaded & {"sqlite3", "jobmond.mail", "jobmond.daemon.telling"}
