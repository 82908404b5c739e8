"""Sends metrics as UDP packets, slowly enough for gmond to take them all."""

from __future__ import annotations

import contextlib
import itertools
import socket
import struct
import threading
import time
from collections.abc import Iterable, Iterator

from jobmond.errors import explain
from jobmond.outputs import Fault
from jobmond.outputs.ganglia import wire
from jobmond.outputs.ganglia.gate import Metric
from jobmond.outputs.ganglia.targets import Route, Target

BURST = 32  # packets; gmond's default receive buffer holds several bursts


class Sender:
    """Threads may share one, and then share its rate, since gmond sees their sum."""

    def __init__(self, route: Route, dmax: int, rate: float) -> None:
        self.route = route
        self.dmax = dmax
        self._burst_seconds = BURST / rate
        self._next_burst = 0.0
        self._lock = threading.Lock()

    def send(self, metrics: Iterable[Metric]) -> list[Fault]:
        """A target that fails does not keep the packets from the others."""
        faults: dict[Target, Fault] = {}
        sockets: dict[Target, socket.socket] = {}
        with contextlib.ExitStack() as closing:
            for target in self.route.targets:  # anew each time, since a name's address may change
                try:
                    sockets[target] = closing.enter_context(_connect(target))
                except (OSError, UnicodeError) as error:
                    faults[target] = _fault(target, error)
            packets = wire.packets(metrics, socket.gethostname(), self.route.spoof, self.dmax)
            for burst in _bursts(packets) if sockets else ():
                self._await_turn()
                for target, channel in sockets.items():
                    for packet in burst:
                        try:
                            channel.send(packet)
                        except OSError as error:
                            faults[target] = _fault(target, error)
        return list(faults.values())

    def _await_turn(self) -> None:
        with self._lock:
            now = time.monotonic()
            # Time that was lost is not made up for: catching up is what overflows gmond.
            turn = max(self._next_burst, now)
            self._next_burst = turn + self._burst_seconds
        if turn > now:
            time.sleep(turn - now)


def _bursts(packets: Iterator[bytes]) -> Iterator[list[bytes]]:
    """Many are encoded at once: between two sleeps, on cold caches, it costs twice as much."""
    while many := list(itertools.islice(packets, 128 * BURST)):
        for start in range(0, len(many), BURST):
            yield many[start : start + BURST]


def _fault(target: Target, error: Exception) -> Fault:
    if isinstance(error, ConnectionRefusedError):
        return Fault(f"nothing listens at {target.address}; is gmond running?", is_warning=True)
    return Fault(f"cannot send to {target.address}: {explain(error)}")


def _connect(target: Target) -> socket.socket:
    found = socket.getaddrinfo(*target.address, type=socket.SOCK_DGRAM)
    # gmond listens on IPv4 unless told otherwise, so a name with both kinds gets IPv4.
    family, kind, _, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    channel = socket.socket(family, kind)
    try:
        if target.multicast:
            _set_multicast(channel, target)
        if target.source:
            channel.bind((target.source, 0))
        channel.connect(address)
    except BaseException:
        channel.close()
        raise
    return channel


def _set_multicast(channel: socket.socket, target: Target) -> None:
    index = socket.if_nametoindex(target.interface) if target.interface else 0
    if channel.family == socket.AF_INET6:
        channel.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, target.ttl)
        channel.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_IF, index)
    else:
        channel.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, target.ttl)
        channel.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, struct.pack("8xi", index))
