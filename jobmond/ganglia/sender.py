"""Sends metrics as UDP packets, slowly enough for gmond to take them all."""

from __future__ import annotations

import contextlib
import itertools
import socket
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Callable

from jobmond.errors import explain
from jobmond.ganglia import segments, wire
from jobmond.ganglia.gate import Metric
from jobmond.ganglia.receive_queue import ReceiveQueue
from jobmond.ganglia.targets import Route, Target
from jobmond.output import Fault

BURST = 32  # packets; gmond's default receive buffer holds several bursts
WATCHED_BURST = 64  # half the sleeps and looks, where we see that there is room
SAFE_RATE = 300  # packets a second; that buffer holds what comes during a stall of 0.6 s
TRIES = 4  # of one burst
LAST_IN_ORDER = 512  # packets; the heartbeats are among them, and must overtake no record


class Sender:
    """Threads may share one, and then share its rate, since gmond sees their sum."""

    def __init__(self, route: Route, dmax: int, rate: float) -> None:
        self.route = route
        self.dmax = dmax
        self._rate = rate
        self._next_burst = 0.0
        self._lock = threading.Lock()

    def unwatched(self) -> list[Target]:
        """The targets that may lose packets without our seeing it: all but a gmond on this host."""

        def is_watched(target: Target) -> bool:
            with contextlib.suppress(OSError, UnicodeError), _Channel(target) as channel:
                return channel.is_watched
            return False

        return [target for target in self.route.targets if not is_watched(target)]

    def send(
        self,
        metrics: Sequence[Metric],
        spread_seconds: float = 0,
        wait: Callable[[], None] | None = None,
    ) -> list[Fault]:
        """Returns at most one fault for each target. One that fails does not stop the others.

        The packets are spread over `spread_seconds`, but come no slower than SAFE_RATE.
        `wait` is called before each burst, and returns when gmond has room for it.
        """
        faults: list[Fault] = []
        channels: list[_Channel] = []
        pause = min(spread_seconds / max(2 * len(metrics), 1), 1 / SAFE_RATE)  # for each packet
        with contextlib.ExitStack() as closing:
            for target in self.route.targets:  # anew each time, since a name's address may change
                try:
                    channels.append(closing.enter_context(_Channel(target)))
                except (OSError, UnicodeError) as error:
                    faults.append(_fault(target, error))
            sees_room = wait or all(channel.is_watched for channel in channels)
            size = WATCHED_BURST if sees_room else BURST
            packets = wire.packets(metrics, socket.gethostname(), self.route.spoof, self.dmax)
            takes_segments = all(channel.takes_segments for channel in channels)
            in_any_order = max(2 * len(metrics) - LAST_IN_ORDER, 0) if takes_segments else 0
            sorted_part = segments.by_size(itertools.islice(packets, in_any_order))
            packets = itertools.chain(itertools.chain.from_iterable(sorted_part), packets)
            for number, burst in enumerate(_bursts(packets, size) if channels else ()):
                if number and pause > 1 / self._rate:
                    time.sleep(pause * size)
                self._await_turn(size / self._rate)
                if wait:
                    wait()
                for channel in channels:
                    channel.send(burst, in_segments=(number + 1) * size <= in_any_order)
        return faults + [fault for channel in channels if (fault := channel.fault())]

    def _await_turn(self, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            # Time that was lost is not made up for: catching up is what overflows gmond.
            turn = max(self._next_burst, now)
            self._next_burst = turn + seconds
        if turn > now:
            time.sleep(turn - now)


class _Channel(contextlib.AbstractContextManager["_Channel"]):
    """One target, for one poll."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._socket = _connect(target)
        self._queue = ReceiveQueue.behind(self._socket, target.multicast)
        self.is_watched = bool(self._queue) and not target.multicast
        # Only within this host, where no network card or tunnel has a say in it.
        self.takes_segments = self.is_watched and segments.are_offered(self._socket)
        self._error: OSError | None = None
        self._packets = self._lost = 0

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        if self._queue:
            self._queue.close()

    def send(self, burst: Sequence[bytes], in_segments: bool) -> None:
        """If gmond drops anything meanwhile, it may be ours, so the burst goes again."""
        self._packets += len(burst)
        if not self._queue:
            return self._write(burst)
        has_room = self._queue.await_room()
        # A queue that overflows would take a burst's metadata, and none of its values.
        in_segments = in_segments and has_room
        for tries_left in reversed(range(TRIES)):
            if not (in_segments and self._wrote_segments(burst)):
                self._write(burst)
            drops, in_segments = self._queue.new_drops(), False
            is_worth_a_retry = drops and has_room and tries_left
            if not (is_worth_a_retry and self._queue.await_room(0)):
                break
        self._lost += min(drops, len(burst))

    def fault(self) -> Fault | None:
        if self._error:
            return _fault(self._target, self._error)
        if not self._lost:
            return None
        return Fault(
            f"gmond at {self._target.address} stood still for too long, and dropped {self._lost} "
            f"of {self._packets} packets; find what stalls it, such as a slow reader of its TCP "
            "port, or raise `buffer` in its udp_recv_channel",
            is_warning=True,
        )

    def _wrote_segments(self, burst: Sequence[bytes]) -> bool:
        try:
            if self.takes_segments:
                segments.send(self._socket, burst)
        except OSError:  # single packets will show whether more than that is wrong
            self.takes_segments = False
        return self.takes_segments

    def _write(self, burst: Sequence[bytes]) -> None:
        for packet in burst:
            try:
                self._socket.send(packet)
            except OSError as error:
                self._error = error


def _bursts(packets: Iterator[bytes], size: int) -> Iterator[list[bytes]]:
    """Many are encoded at once: between two sleeps, on cold caches, it costs twice as much."""
    while many := list(itertools.islice(packets, 32 * BURST)):
        for start in range(0, len(many), size):
            yield many[start : start + size]


def _fault(target: Target, error: Exception) -> Fault:
    if isinstance(error, ConnectionRefusedError):
        return Fault(f"nothing listens at {target.address}; is gmond running?", is_warning=True)
    return Fault(f"cannot send to {target.address}: {explain(error)}")


def _connect(target: Target) -> socket.socket:
    found = socket.getaddrinfo(*target.address, type=socket.SOCK_DGRAM)
    # gmond listens on IPv4 unless told otherwise, so a name with both kinds gets IPv4.
    family, kind, _, _, address = min(found, key=lambda candidate: candidate[0] != socket.AF_INET)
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
