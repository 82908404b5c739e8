import shlex
import socket
import subprocess

import pytest

from jobmond.ganglia import wire
from jobmond.ganglia.gate import Label, Metric
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.toolkit.network import Address
from tests.standins import Listener
from tests.support import dry_run, eventually, free_port, jobmond, need


@pytest.fixture
def gmetric(tmp_path):
    """Runs the real gmetric, and gives the packets that it sent."""
    need("gmetric")
    with Listener() as listener:
        conf = tmp_path / "gmond.conf"

        def run(*arguments, more=""):
            conf.write_text(
                f"udp_send_channel {{ host = 127.0.0.1  port = {listener.port} }}\n{more}"
            )
            subprocess.run(["gmetric", "-c", conf, *arguments], check=True, capture_output=True)
            return listener.packets()

        yield run


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("string", "a=b c"),
        ("string", "four"),
        ("int8", -5),
        ("uint8", 5),
        ("int16", -300),
        ("uint16", 300),
        ("int32", -70000),
        ("uint32", 70000),
        ("float", 1.5),
        ("double", 2**40),
    ],
)
@pytest.mark.parametrize("spoof", [None, "192.0.2.1:head"])
def test_our_packets_are_gmetrics(gmetric, kind, value, spoof):
    flags = {
        "name": "some_name",
        "value": value,
        "type": kind,
        "units": "jobs",
        "title": "A title",
        "group": "g",
        "dmax": 90,
        "spoof": spoof,
    }
    theirs = gmetric(*(f"--{flag}={text}" for flag, text in flags.items() if text))
    metric = Metric("some_name", value, Label(kind, "jobs", "A title", "g"))
    assert list(wire.packets([metric], socket.gethostname(), spoof, 90)) == theirs


def test_override_hostname_is_sent_as_gmetric_sends_it(gmetric, conf, tmp_path):
    theirs = gmetric(
        "--name=jobmond_torque_up",
        "--value=0",
        "--type=uint32",
        "--dmax=60",
        "--group=jobmond_torque_health",
        "--title=torque: Last poll succeeded",
        more='globals { override_hostname = "head.example.org" }',
    )
    with Listener() as ours:
        path = tmp_path / "ours.conf"
        path.write_text(
            f'globals {{ override_hostname = "head.example.org" }}\n'
            f"udp_send_channel {{ host = 127.0.0.1  port = {ours.port} }}"
        )
        jobmond("--once", "-c", conf(GMOND_CONF=path, BATCH_API="pbs"), PATH="")
        assert ours.packets() == theirs


@pytest.mark.live
@pytest.mark.slow
def test_the_gmetric_lines_of_a_dry_run_send_the_same(gmetric, conf, torque):
    recording = conf().with_name("poll")
    dry_run("-c", conf(BATCH_API="pbs", BATCH_PATH=torque.folder), "--record", recording)
    lines = jobmond("-n", "--format", "gmetric", "--input", recording).stdout.splitlines()
    with Listener() as listener:
        listener.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        jobmond("--once", "--input", recording, "--target", listener.address)
        ours = listener.packets()
    theirs = [packet for line in lines for packet in gmetric(*shlex.split(line)[1:])]
    assert len(lines) > 50
    assert [packet for packet in ours if b"poll_seconds" not in packet] == [
        packet for packet in theirs if b"poll_seconds" not in packet
    ]


def test_ipv6_and_a_target_that_fails():
    try:
        listener = Listener(socket.AF_INET6, "::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with listener:
        nowhere = Target(Address("127.0.0.1", 9), source="192.0.2.1")  # not ours to bind
        sender = Sender(Route([nowhere, Target(Address("::1", listener.port))]), 60, 10000)
        [fault] = sender.send([Metric("m", 1, Label("uint32"))])
        assert "cannot send to 127.0.0.1:9" in fault.text and not fault.is_warning
        assert len(eventually(listener.packets)) == 2


def test_sending_is_paced(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr("time.sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    sender = Sender(Route([Target(Address("127.0.0.1", free_port()))]), 60, rate=1000)
    sender.send([Metric("m", 1, Label("uint32"))] * 1600)
    assert clock[0] == pytest.approx((3200 - 32) / 1000)
