"""Packets that leave many to a call are those that would have left one by one."""

import errno
import random
import socket
import threading

import pytest

from jobmond.ganglia import segments, wire
from jobmond.ganglia.gate import Label, Metric
from jobmond.ganglia.sender import LAST_IN_ORDER, Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.toolkit.network import Address
from tests.standins import Listener
from tests.support import eventually

CHANCE = random.Random(1)
STRINGS = [
    Metric(f"job_{number}", "x" * CHANCE.choice([0, 300, 301, 310, 880]), Label("string"))
    for number in range(1003)
]
ONE_BY_ONE = list(wire.packets(STRINGS, socket.gethostname(), None, 60))


def sent_to(port, host="127.0.0.1"):
    return Sender(Route([Target(Address(host, port))]), 60, 1e5).send(STRINGS)


def received(family=socket.AF_INET, host="127.0.0.1"):
    try:
        listener = Listener(family, host)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    packets = []

    def read():
        while packet := listener.socket.recv(65536):
            packets.append(packet)

    with listener:
        listener.socket.setblocking(True)
        reader = threading.Thread(target=read)
        reader.start()
        try:
            assert sent_to(listener.port, host) == []
        finally:
            while reader.is_alive():  # the queue may be too full for the empty packet
                listener.socket.sendto(b"", listener.socket.getsockname())
                reader.join(0.1)
    return list(dict.fromkeys(packets))  # a burst goes again if the kernel has dropped a part


@pytest.fixture
def bursts_in_segments(monkeypatch):
    with socket.socket(type=socket.SOCK_DGRAM) as channel:
        if not segments.are_offered(channel):
            pytest.skip("this kernel does not cut buffers into packets")
    bursts, send = [], segments.send
    monkeypatch.setattr(segments, "send", lambda to, burst: bursts.append(send(to, burst)))
    return bursts


@pytest.mark.parametrize("address", [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")])
def test_each_value_follows_its_metadata_and_the_last_stay_last(address, bursts_in_segments):
    packets = received(*address)
    assert len(bursts_in_segments) == (len(ONE_BY_ONE) - LAST_IN_ORDER) // 64
    assert sorted(packets) == sorted(ONE_BY_ONE)
    assert packets[-LAST_IN_ORDER:] == ONE_BY_ONE[-LAST_IN_ORDER:]
    place = {packet: number for number, packet in enumerate(packets)}
    for metadata, value in zip(ONE_BY_ONE[::2], ONE_BY_ONE[1::2]):
        assert place[metadata] < place[value]


def test_a_kernel_that_does_not_know_of_segments_gets_none(monkeypatch):
    monkeypatch.setattr(segments, "UDP_SEGMENT", 9999)
    assert received() == ONE_BY_ONE


def test_a_target_that_may_be_on_another_host_gets_none(monkeypatch, bursts_in_segments):
    monkeypatch.setattr("jobmond.ganglia.sender.ReceiveQueue.behind", lambda *_: None)
    with Listener() as listener:
        assert sent_to(listener.port) == []
        assert listener.packets()[:50] == ONE_BY_ONE[:50]
    assert not bursts_in_segments


def test_a_refusal_costs_no_packet_and_is_not_met_twice(monkeypatch, bursts_in_segments):
    refused = []

    def refuse(_, burst):
        refused.append(burst)
        raise OSError(errno.EIO, "refused")

    monkeypatch.setattr(segments, "send", refuse)
    assert sorted(received()) == sorted(ONE_BY_ONE)
    assert len(refused) == 1


@pytest.mark.live
def test_gmond_takes_them(gmond, bursts_in_segments):
    assert sent_to(gmond.port) == []
    assert bursts_in_segments
    eventually(lambda: gmond.values() == {name: value for name, value, _ in STRINGS})
