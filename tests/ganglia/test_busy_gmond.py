"""Every poll arrives, with default settings, at a real gmond that is often not listening."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from jobmond.ganglia import receive_queue
from jobmond.ganglia.gate import Label, Metric
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.toolkit.network import Address
from jobmond_slurm.demo import listings
from tests import labs
from tests.labs import busy
from tests.standins import a_job
from tests.support import JOBMOND, ROOT, environment, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

JOBS = 5000
STRINGS = [Metric(f"jobmond_x_{number}", "x" * 300, Label("string")) for number in range(1000)]


@pytest.fixture
def polls(tmp_path, conf):
    """Polls as the daemon does. After each, yields the faults and gmond's XML."""
    listing = tmp_path / "squeue"
    listing.write_bytes(listings([a_job(number, "queued") for number in range(JOBS)], [])[0].body)

    def run(gmond, times, prefix=(), **settings):
        flags = ["-c", conf(**settings), "--input", listing, "--target", gmond.address]
        command = [*prefix, sys.executable, "-m", "tests.bench.poller", *flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, **pipes, cwd=ROOT, env=environment()) as child:
            for _ in range(times):
                child.stdin.write(b"\n")
                child.stdin.flush()
                faults = json.loads(child.stdout.readline())["faults"]
                yield faults, busy.settled_xml(gmond)

    return run


def test_a_local_gmond_has_every_record_of_every_poll(gmond, polls):
    with busy.loaded(gmond):
        for faults, xml in polls(gmond, 3):
            assert (faults, len(busy.records_of_the_last_poll(xml))) == ([], JOBS)
            assert b"delivered_percent" not in xml  # it was not read back


def test_a_remote_gmond_is_sent_again_what_it_dropped(tmp_path, polls):
    with busy.remote_gmond(tmp_path) as gmond, busy.loaded(gmond):
        for faults, xml in polls(gmond, 2, gmond.near):
            arrived = len(busy.records_of_the_last_poll(xml))
            assert arrived >= 0.99 * JOBS and (arrived == JOBS or "were lost; " in faults[0])


def test_a_remote_gmond_that_cannot_be_read_still_gets_each_heartbeat(tmp_path, polls):
    with busy.remote_gmond(tmp_path, readable=False) as gmond, busy.loaded(gmond):
        beats = set()
        for [fault], xml in polls(gmond, 3, gmond.near):
            assert "delivery was not checked" in fault and "RESEND_LOST" in fault
            assert busy.records_of_the_last_poll(xml)
            beats.add(labs.values_in(xml)["jobmond_slurm_heartbeat"])
        assert len(beats) == 3


def test_a_gmond_that_has_stopped_is_not_waited_for_and_the_loss_is_counted(gmond, monkeypatch):
    monkeypatch.setattr(receive_queue, "STALL_SECONDS", 0.2)
    sender = Sender(Route([Target(Address("127.0.0.1", gmond.port))]), 60, 1e6)
    os.kill(gmond.process.pid, signal.SIGSTOP)
    [fault] = sender.send(STRINGS)
    os.kill(gmond.process.pid, signal.SIGCONT)
    lost = int(re.search(r"dropped (\d+) of 2000 packets; find what", fault.text)[1])
    eventually(lambda: len(gmond.values()) == pytest.approx((2000 - lost) / 2, abs=8))
    assert lost > 1000


@pytest.mark.parametrize("receive", ["", "bind = 127.0.0.1 buffer = 40000"])
def test_a_gmond_on_every_address_or_with_a_small_buffer_loses_nothing(tmp_path, receive):
    with (
        labs.namespace("ip link set lo up") as inside,
        labs.Gmond(tmp_path, receive=receive, prefix=inside) as gmond,
    ):
        listing = listings([a_job(number, "queued") for number in range(2000)], [])[0].body
        (tmp_path / "fast.conf").write_text("SEND_RATE: 10000000")
        flags = ["--once", "-c", tmp_path / "fast.conf", "--input", "-", "--target", gmond.address]
        done = subprocess.run(
            [*inside, *JOBMOND, *flags], input=listing, capture_output=True, env=environment()
        )
        assert done.stderr == b""
        eventually(lambda: len(busy.records_of_the_last_poll(gmond.xml())) == 2000)
