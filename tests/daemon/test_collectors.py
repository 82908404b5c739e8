"""A site's backend with two collectors, in the real daemon and a real gmond."""

import json
import signal

import pytest

from tests.standins import plugin
from tests.support import dry_run, eventually, is_gone, jobmond

pytestmark = pytest.mark.slow

BACKEND = """
    class Licences(Collector):
        name = "licences"
        def fetch(self): return [Answer("free", self.runner.run(["licences"]))]
        def read(self, answers, now):
            return Snapshot(figures={Measure("free", "", ""): int(answers[0].text().split()[0])})
        def redact(self, answer): return answer.data().split()[0]
        def demo(self, now): return [Answer("free", b"42")]

    class Costly(Licences):
        name, is_on = "costly", False
        def read(self, answers, now): return Snapshot(figures={"no measure": 1})

    class Mine(Backend):
        collector_types = (Licences, Costly)
        def fetch(self): return []
        def read(self, answers, now): return Snapshot([Job("1", "running")])
        def demo(self, now): return []
"""


class Site:
    def __init__(self, folder, conf):
        self.folder, self.conf = folder, conf
        plugin(folder, "myq", BACKEND)
        (folder / "licences").write_text(f'#!/bin/sh\necho $$ >>"{folder}/calls"\n. "$0.does"\n')
        (folder / "licences").chmod(0o755)
        (folder / "calls").touch()
        self.licences_does("echo 7 secret")

    def licences_does(self, command):
        (self.folder / "new").write_text(command)
        (self.folder / "new").replace(self.folder / "licences.does")

    def calls(self):
        return list(map(int, (self.folder / "calls").read_text().split()))

    def settings(self, **more):
        return self.conf(BATCH_API="myq", PLUGIN_PATH=self.folder, BATCH_PATH=self.folder, **more)


@pytest.fixture
def myq(tmp_path, conf):
    return Site(tmp_path, conf)


def ours(result):
    """The backend's `up`, the collector's, and its figure."""
    return [result["value"].get(f"jobmond_myq_{name}") for name in ("up", "up_licences", "free")]


def await_polls(gmond, count):
    beats = set()
    eventually(lambda: beats.add(gmond.values().get("jobmond_myq_heartbeat")) or len(beats) > count)


def test_it_has_its_own_interval_and_its_result_serves_in_between(myq, daemon, gmond):
    daemon("-c", myq.settings(BATCH_POLL_INTERVAL=1), "--target", gmond.address)
    eventually(lambda: gmond.values().get("jobmond_myq_free") == "7")
    await_polls(gmond, 4)
    assert len(myq.calls()) == 1
    assert gmond.live_values().items() >= {
        ("jobmond_myq_free", "7"),
        ("jobmond_myq_up_licences", "1"),
    }


def test_a_frozen_one_delays_no_poll_and_its_result_grows_too_old(myq, daemon, gmond):
    path = myq.settings(BATCH_POLL_INTERVAL=1, MYQ_LICENCES_INTERVAL=1, BATCH_TIMEOUT=600)
    running = daemon("-c", path, "--target", gmond.address)
    eventually(lambda: gmond.values().get("jobmond_myq_free") == "7")
    myq.licences_does("exec sleep 600")
    running.await_log("collector licences: it has not answered")
    calls = myq.calls()
    eventually(lambda: "jobmond_myq_free" not in gmond.live_values())
    await_polls(gmond, 2)
    assert ours({"value": gmond.live_values()}) == ["1", "0", None]
    assert myq.calls() == calls  # never two at once

    myq.licences_does("echo 8")
    myq.settings(BATCH_POLL_INTERVAL=1)
    running.process.send_signal(signal.SIGHUP)
    eventually(lambda: gmond.values().get("jobmond_myq_free") == "8" and is_gone(calls[-1]))


def test_one_that_fails_is_down_at_once_while_its_last_result_serves(myq, daemon, gmond):
    path = myq.settings(BATCH_POLL_INTERVAL=1, MYQ_LICENCES_INTERVAL=3)
    running = daemon("-c", path, "--target", gmond.address)
    eventually(lambda: gmond.values().get("jobmond_myq_free") == "7")
    myq.licences_does("echo no server >&2; exit 1")
    eventually(lambda: ours({"value": gmond.live_values()}) == ["1", "0", "7"])
    warning = "collector licences: licences failed (exit 1): no server"
    running.await_log(warning)  # a poll is sent before its warnings are logged
    assert running.log.count(warning) == 1


def test_each_has_a_switch_and_a_broken_one_costs_only_itself(myq):
    assert ours(dry_run("-c", myq.settings(MYQ_LICENCES="off"))) == [1, None, None]
    assert myq.calls() == []
    result = dry_run("-c", myq.settings(MYQ_COSTLY=1))
    assert (ours(result), result["value"]["jobmond_myq_up_costly"]) == ([1, 1, 7], 0)
    assert "no setting" not in result["stderr"]
    assert jobmond("-n", "-c", myq.settings(MYQ_LICENCES_INTERVAL="often")).returncode == 2


def test_listing_jobs_asks_no_collector(myq):
    assert "1 running" in jobmond("jobs", "-c", myq.settings()).stdout
    assert myq.calls() == []


def test_it_is_in_the_demo(myq):
    assert ours(dry_run("--demo", "--backend", "myq", "-c", myq.settings())) == [1, 1, 42]


@pytest.mark.parametrize(
    ("does", "expected"), [("echo 7 secret", [1, 1, 7]), ("exec sleep 60", [1, 0, None])]
)
def test_it_is_recorded_and_replayed(myq, tmp_path, does, expected):
    myq.licences_does(does)
    path, folder = myq.settings(BATCH_TIMEOUT=1), tmp_path / "poll"
    live = dry_run("-c", path, "--record", folder)
    again = dry_run("-c", path, "--input", folder)
    assert ours(live) == ours(again) == expected and len(myq.calls()) == 1
    assert live["problems"] == again["problems"]
    assert "secret" not in json.dumps([file.read_text() for file in folder.iterdir()])


def test_a_collector_asks_real_slurm(slurm, conf, tmp_path):
    plugin(tmp_path, "mine", """
        import re, jobmond_slurm
        class Sdiag(Collector):
            name = "sdiag"
            def fetch(self): return [Answer("sdiag", self.backend.ask("sdiag"))]
            def read(self, answers, now):
                submitted = re.search(r"Jobs submitted: +(\\d+)", answers[0].text())[1]
                return Snapshot(figures={Measure("submitted", "jobs", ""): int(submitted)})
        class Mine(jobmond_slurm.Slurm):
            collector_types = (Sdiag,)
    """)  # fmt: skip
    slurm.submit("--hold"), slurm.submit("--hold")
    value = dry_run("-c", conf(BATCH_API="mine", PLUGIN_PATH=tmp_path), **slurm.env)["value"]
    assert value["jobmond_mine_submitted"] == value["jobmond_mine_jobs_held"] == 2
