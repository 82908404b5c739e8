import re
import time

import pytest

from jobmond.daemon.schedule import Schedule
from jobmond.errors import ReadError, ReadTimeout
from jobmond.ganglia.output import Ganglia
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route
from jobmond.polling.sources.source import Source
from tests import labs
from tests.standins import TORQUE, backend, encoder, pipeline, plugin
from tests.support import dry_run, eventually

pytestmark = pytest.mark.slow

UP = "jobmond_torque_up"


def test_the_scheduler_stops_freezes_and_returns(daemon, site, torque, gmond):
    running = daemon("-c", site(BATCH_TIMEOUT=2))
    for times, fault in enumerate(
        ({"stderr": "Connection refused", "exit": 111}, {"sleep": 600}), 1
    ):
        eventually(lambda: gmond.values().get(UP) == "1")
        torque.reply("qstat -x -t", **fault)
        eventually(lambda: gmond.values().get(UP) == "0")
        beat, calls = gmond.values().get("zplugin_monarch_heartbeat"), len(torque.calls())
        eventually(lambda calls=calls: len(torque.calls()) > calls)
        assert gmond.values().get("zplugin_monarch_heartbeat") in (beat, None)
        torque.be_well()
        running.await_log("polls succeed again", times)
    assert (running.log.count("Connection refused"), running.log.count("timed out")) == (1, 1)


def test_up_never_expires_while_the_scheduler_is_frozen(daemon, site, torque, gmond):
    daemon("-c", site(BATCH_POLL_INTERVAL=4, BATCH_TIMEOUT=5))
    eventually(lambda: gmond.values().get(UP) == "1")
    torque.reply("qstat -x -t", sleep=600)
    eventually(lambda: gmond.values().get(UP) == "0")
    seen = set()
    while len(torque.calls()) < 3 or time.monotonic() < torque.calls()[2][1] + 4.5:
        seen.update(re.findall(rb'_up" VAL="(\d)".*? TN="(\d+)"', gmond.xml()))
        time.sleep(0.1)
    assert {value for value, _ in seen} == {b"0"}
    assert max(int(age) for _, age in seen) < 7  # it expires after 8


def test_a_poll_or_a_sending_that_outlasts_the_interval_is_logged(daemon, site, torque):
    torque.reply("qstat -x -t", TORQUE / "busy.qstat-x-t.xml", sleep=2.5)
    running = daemon("-c", site(BATCH_POLL_INTERVAL=2))
    running.await_log("a poll goes on past the interval of 2 s, so polls are missed; raise")
    torque.be_well()
    running.await_log("polls fit the interval again")
    daemon("-c", site(SEND_RATE=100)).await_log("sending goes on past the interval")


def test_gmond_restarts(daemon, site, gmond):
    running = daemon("-c", site())
    eventually(gmond.values)
    gmond.stop()
    running.await_log("is gmond running?")
    gmond.start()
    eventually(lambda: gmond.values().get("zplugin_monarch_rj") == "7")
    running.await_log("metrics reach Ganglia again")


def test_a_second_sender_is_logged(daemon, site, gmond):
    gmond.send("other-head", {"jobmond_torque_heartbeat": "1"})
    daemon("-c", site()).await_log("2 hosts send this backend")


def test_jobs_that_are_hidden_from_us(daemon, site, torque, gmond):
    torque.reply("qstat -x -t", TORQUE / "empty.qstat-x-t.xml")
    running = daemon("-c", site())
    eventually(lambda: gmond.values().get(UP) == "0")
    assert "query_other_jobs = True" in running.log


def test_a_stuck_or_broken_backend_costs_only_itself(daemon, site, gmond, tmp_path):
    plugin(tmp_path, "stuck", "class Stuck(Backend):\n    def fetch(self): time.sleep(600)")
    plugin(tmp_path, "raises", "class Raises(Backend):\n    def fetch(self): return 1 / 0")
    plugin(tmp_path, "garbles", """
        class Garbles(Backend):
            def fetch(self): return []
            def read(self, answers, now): return Snapshot([Job("1", "running", cores="many")])
    """)  # fmt: skip
    running = daemon("-c", site(BATCH_API="stuck, raises, garbles, pbs", PLUGIN_PATH=tmp_path))
    expected = {f"jobmond_{name}_up": "0" for name in ("stuck", "raises", "garbles")}
    eventually(lambda: {**expected, "zplugin_monarch_rj": "7"}.items() <= gmond.values().items())
    assert "raises: ZeroDivisionError" in running.log
    once = dry_run("-c", site(BATCH_API="garbles, pbs", PLUGIN_PATH=tmp_path), status=1)["value"]
    assert (once["jobmond_garbles_up"], once[UP]) == (0, 1)


def test_a_name_that_resolves_late_and_a_clock_that_jumps(daemon, site, gmond, tmp_path):
    """A backend is the one place where a test can reach into the daemon's process."""
    plugin(tmp_path, "world", f"""
        import os
        real_lookup, real_time = socket.getaddrinfo, time.time
        def later(): return os.path.exists("{tmp_path}/later")
        def lookup(host, *more, **options):
            if not later(): raise socket.gaierror(-2, "Name or service not known")
            return real_lookup("127.0.0.1", *more, **options)
        socket.getaddrinfo = lookup
        time.time = lambda: real_time() - 86400 * later()
        class World(Backend):
            def fetch(self): return []
            def read(self, answers, now): return Snapshot([])
    """)  # fmt: skip
    path = site(BATCH_API="world", PLUGIN_PATH=tmp_path)
    running = daemon("-c", path, "--target", f"localhost:{gmond.port}")
    running.await_log("Name or service not known")
    (tmp_path / "later").touch()
    beat = eventually(lambda: gmond.values().get("jobmond_world_heartbeat"))
    eventually(lambda: gmond.values()["jobmond_world_heartbeat"] != beat)


def test_real_slurm_freezes_and_returns(daemon, conf, gmond):
    with labs.slurm() as slurm:
        path = conf(BATCH_POLL_INTERVAL=1, BATCH_TIMEOUT=2, GMOND_CONF=gmond.conf)
        running = daemon("-c", path, **slurm.env)
        eventually(lambda: gmond.values().get("jobmond_slurm_up") == "1")
        with slurm.frozen():
            running.await_log("timed out")
            eventually(lambda: gmond.values().get("jobmond_slurm_up") == "0")
        slurm.submit()
        eventually(lambda: gmond.values().get("zplugin_monarch_rj") == "1")


class Failing(Source):
    error, asked = None, 0

    def ask(self):
        self.asked += 1
        if self.error:
            raise self.error
        return [], 1


def test_only_a_timeout_backs_off_and_up_goes_out_every_interval(monkeypatch):
    class Finished:
        is_alive = bool

    monkeypatch.setattr(
        "jobmond.toolkit.threads.start", lambda work, *more: (work(*more), Finished)[1]
    )
    source, schedule, sent = Failing(backend("slurm")), Schedule("slurm"), []
    sender = Sender(Route(), 60, 1000)
    polled = pipeline(source, Ganglia(encoder(source.backend), sender))
    sender.send = lambda metrics, *_: (
        sent.extend(metric.value for metric in metrics if metric.name.endswith("_up")) or []
    )

    def polls(error, intervals):
        source.error, pattern = error, ""
        for _ in range(intervals):
            before = source.asked
            schedule.tick(polled)
            pattern += "P" if source.asked > before else "."
        return pattern

    assert polls(ReadError("down"), 3) == "PPP"
    assert polls(ReadTimeout("frozen"), 11) == "P.P...P...P"
    assert polls(None, 6) == "...PPP"
    assert sent == [0] * 17 + [1] * 3
