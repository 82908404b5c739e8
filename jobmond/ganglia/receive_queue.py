"""The receive queue of a gmond on this host, which the kernel shows in /proc/net/udp.

gmond takes no packets while it writes its XML for a reader, and the kernel drops what does not fit
the queue. A sender that waits for room loses nothing.
"""

from __future__ import annotations

import contextlib
import os
import re
import socket
import struct
import time
from typing import NamedTuple

ROOM_BYTES = 100_000  # a burst still fits on top of this, in the kernel's default of 212,992
STALL_SECONDS = 8  # a gmond that takes nothing for longer has stopped, and is not waited for
TOTAL_SECONDS = 30  # of waiting, for one poll
FIRST_NAP, LONGEST_NAP = 0.002, 0.03  # seconds; each look costs CPU, and a stall lasts a while


class Level(NamedTuple):
    queued_bytes: int
    drops: int  # of everybody's packets, since gmond started


class ReceiveQueue:
    """Serves for one poll, and is then closed."""

    @classmethod
    def behind(cls, channel: socket.socket, is_multicast: bool) -> ReceiveQueue | None:
        """That of the socket on this host which gets what is sent to `channel`, if there is one."""
        host, port = channel.getpeername()[:2]
        if not (is_multicast or host.startswith("127.") or host == channel.getsockname()[0]):
            return None
        packed = socket.inet_pton(channel.family, host.partition("%")[0])
        # An IPv6 socket may take IPv4's packets too.
        forms = {"udp": packed} if channel.family == socket.AF_INET else {}
        forms["udp6"] = (bytes(10) + b"\xff\xff" + packed)[-16:]
        for table, address in forms.items():
            with contextlib.suppress(OSError):
                return cls(f"/proc/self/net/{table}", address, port)
        return None

    def __init__(self, path: str, address: bytes, port: int) -> None:
        """Raises OSError if no such socket is listed."""
        words = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", address))
        row = rf": (?:{words}|0+):{port:04X} 0+:0000 \w+ \w+:(\w+) .* (\d+) *$"
        self._row = re.compile(row.encode(), re.M)
        self._table = os.open(path, os.O_RDONLY)  # kept open: opening costs half a reading
        try:
            self._level = self._read()
        except OSError:
            self.close()
            raise
        self._seconds_left = float(TOTAL_SECONDS)
        self._has_stopped = False

    def await_room(self, most_bytes: int = ROOM_BYTES) -> bool:
        """Waits until the queue holds no more than that. False if it gave up."""
        began = time.monotonic()
        patience = 0 if self._has_stopped else min(STALL_SECONDS, self._seconds_left)
        nap = FIRST_NAP
        while self._level.queued_bytes > most_bytes and time.monotonic() - began < patience:
            time.sleep(nap)
            nap = min(2 * nap, LONGEST_NAP)
            self._look()
        self._seconds_left -= time.monotonic() - began
        self._has_stopped = self._level.queued_bytes > most_bytes
        return not self._has_stopped

    def new_drops(self) -> int:
        """How many packets have been dropped since the last look."""
        before = self._level.drops
        self._look()
        return max(self._level.drops - before, 0)

    def close(self) -> None:
        os.close(self._table)

    def _look(self) -> None:
        try:
            self._level = self._read()
        except OSError:  # gmond has ended, which sending will show
            self._level = self._level._replace(queued_bytes=0)

    def _read(self) -> Level:
        for _ in range(3):  # a row can be missed while other programs close their sockets
            offset = 0
            while rows := os.pread(self._table, 8192, offset):  # the kernel gives whole rows
                if row := self._row.search(rows):
                    return Level(int(row[1], 16), int(row[2]))
                offset += len(rows)
        raise OSError("no such socket")
