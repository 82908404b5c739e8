"""What outlives a reload and a restart, as seen in a real gmond."""

import json
import os
import signal
import time

import pytest

from tests.node.machine import Machine, write
from tests.standins import TORQUE, plugin, server
from tests.support import dry_run, eventually, jobmond

pytestmark = pytest.mark.slow

LONG = "jobmond_torque_queue_long_jobs_queued"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "state").mkdir()
    return tmp_path / "state"


def empty_the_queues(torque):
    torque.reply("qstat -x -t", TORQUE / "empty.qstat-x-t.xml")
    torque.reply("pbsnodes -x", "<Data></Data>")


def test_an_empty_queue_keeps_its_graph_across_a_restart(daemon, site, torque, gmond, folder):
    first = daemon("-c", site(), STATE_DIRECTORY=str(folder))  # as systemd gives it
    eventually((folder / "torque.json").exists)
    first.process.kill()
    assert gmond.values()[LONG] == "1"
    empty_the_queues(torque)
    daemon("-c", site(STATE_DIRECTORY=folder))
    eventually(lambda: gmond.values().get(LONG) == "0")


def test_remembered_queues_follow_the_settings(site, torque, folder):
    def queues(**settings):
        sent = dry_run("-c", site(STATE_DIRECTORY=folder, **settings))["value"]
        return {name.split("_")[3] for name in sent if "_queue_" in name}

    jobmond("--once", "-c", site(STATE_DIRECTORY=folder))
    empty_the_queues(torque)
    assert queues() == {"batch", "long"}
    assert (queues(MAX_QUEUES=1), queues(QUEUE="long")) == ({"batch"}, {"long"})


def test_only_a_real_run_writes_state(site, gmond, folder):
    path, saved = site(STATE_DIRECTORY=folder), TORQUE / "busy.qstat-x-t.xml"
    sending = ("--once", "--target", gmond.address)
    for arguments in (
        ["-n"],
        ["jobs"],
        ["check"],
        [*sending, "--demo"],
        [*sending, "--input", saved],
    ):
        jobmond("-c", path, *arguments)
    assert os.listdir(folder) == []


@pytest.mark.parametrize(
    "damage",
    ["", "{", "[" * 100_000, "[]", '{"format": 99}', '{"format": 1, "queues": [1, {}]}', "\xff"],
    ids=lambda damage: damage[:30],
)
def test_a_damaged_file_costs_only_itself_and_is_replaced(site, gmond, folder, damage):
    (folder / "torque.json").write_bytes(damage.encode("latin-1"))
    done = jobmond("--once", "-c", site(STATE_DIRECTORY=folder))
    assert (done.returncode, done.stderr.count("\n"), "starts afresh" in done.stderr) == (
        0,
        1,
        True,
    )
    eventually(lambda: gmond.values().get(LONG) == "1")
    assert jobmond("--once", "-c", site(STATE_DIRECTORY=folder)).stderr == ""


@pytest.mark.parametrize("path", ["/no/such/folder", "/proc", "/dev/null"])
def test_a_folder_that_cannot_be_written_is_logged_once(daemon, site, torque, gmond, path):
    running = daemon("-c", site(STATE_DIRECTORY=path))
    eventually(lambda: len(torque.calls()) > 3)
    faults = "".join(line for line in running.log.splitlines() if ": alert opened, " not in line)
    assert (faults.count("Check STATE_DIRECTORY"), faults.count("the history")) == (1, 1)
    assert gmond.values()["jobmond_torque_up"] == "1"


def test_a_comment_keeps_even_a_backend_that_saves_nothing(daemon, site, gmond, tmp_path):
    plugin(tmp_path, "counts", """
        class Counts(Backend):
            polls = 0
            def fetch(self): return []
            def read(self, answers, now):
                self.polls += 1
                with open(self.config.entries["PLUGIN_PATH"].text + "/polls", "a") as log:
                    print(self.polls, file=log)
                return Snapshot([])
    """)  # fmt: skip
    path, log = site(BATCH_API="counts", PLUGIN_PATH=tmp_path), tmp_path / "polls"
    running = daemon("-c", path)
    eventually(log.exists)
    path.write_text("# a comment\n" + path.read_text())
    running.process.send_signal(signal.SIGHUP)
    running.await_log("reloaded")
    polls = len(log.read_text().split())
    eventually(lambda: len(log.read_text().split()) > polls + 1)
    assert log.read_text().split().count("1") == 1


class Node:
    """A made-up node, where job 22 has a step that used 70 s, and one that goes on."""

    def __init__(self, folder, site, gmond):
        self.machine, self._site, self._gmond = Machine(folder), site, gmond
        self.machine.step(10, "22.batch")
        self.machine.process(11, parent=10, cpu=5)
        self.machine.step(20, "22.0")
        self.machine.process(21, parent=20, cpu=70)

    def settings(self, **more):
        return self._site(BATCH_API="node", NODE_PROC_ROOT=self.machine.proc, **more)

    def await_cpu_seconds(self, seconds):
        name = "jobmond_node_job_0_22"
        eventually(lambda: f" cpu_seconds={seconds}.0 " in self._gmond.values().get(name, ""))

    def end_a_step(self):
        self.machine.end(21, 20)
        self.machine.process(11, parent=10, cpu=6)
        self.machine.wait(60)


@pytest.fixture
def node(tmp_path, site, gmond):
    return Node(tmp_path, site, gmond)


def test_a_nodes_totals_outlive_new_settings_without_a_folder(daemon, node):
    running = daemon("-c", node.settings(BATCH_POLL_INTERVAL=600, DEBUG_LEVEL=1))
    node.await_cpu_seconds(75)
    running.await_log("polled")
    node.end_a_step()
    node.settings(BATCH_POLL_INTERVAL=1)
    running.process.send_signal(signal.SIGHUP)
    node.await_cpu_seconds(76)


def test_a_nodes_totals_outlive_a_restart_but_not_a_reboot(node, folder):
    path = node.settings(STATE_DIRECTORY=folder)
    jobmond("--once", "-c", path)
    node.end_a_step()
    jobmond("--once", "-c", path)
    node.await_cpu_seconds(76)
    write(node.machine.proc / "sys/kernel/random", {"boot_id": "another"})
    jobmond("--once", "-c", path)
    node.await_cpu_seconds(6)


def test_damage_to_one_part_spares_the_other(node, folder):
    path = node.settings(STATE_DIRECTORY=folder)
    jobmond("--once", "-c", path)
    saved = json.loads((folder / "node.json").read_text())
    (folder / "node.json").write_text(json.dumps({**saved, "queues": 7}))
    node.end_a_step()
    assert dry_run("-c", path)["job"]["22"]["cpu_seconds"] == 76
    saved["backend"]["jobs"][0]["meter"]["cpu"]["departed"] = "much"
    (folder / "node.json").write_text(json.dumps(saved))
    result = dry_run("-c", path)
    assert (result["job"]["22"]["cpu_seconds"], "is damaged" in result["stderr"]) == (6, True)


def test_work_queues_rates_outlive_a_restart(site, folder):
    now = int(time.time())
    record = {"type": "wq_master", "port": 1, "lastheardfrom": now - 60, "workers_joined": 10}
    with server(lambda _: b"HTTP/1.0 200 OK\n\n" + json.dumps([record]).encode()) as catalog:
        path = site(BATCH_API="workqueue", WORKQUEUE_CATALOG=catalog, STATE_DIRECTORY=folder)
        jobmond("--once", "-c", path)
        record.update(lastheardfrom=now, workers_joined=14)
        assert dry_run("-c", path)["value"]["jobmond_workqueue_workers_joined_per_minute"] == 4
