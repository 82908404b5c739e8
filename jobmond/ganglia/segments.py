"""Hands the kernel many packets in one call, which halves what sending them costs.

The kernel cuts a buffer into packets of one size (Linux's UDP_SEGMENT), so gmond gets the same
packets as if each had been sent alone. Packets come in pairs: a metric's metadata, then its value.
"""

from __future__ import annotations

import itertools
import socket
import struct
from collections.abc import Iterator, Sequence

UDP_SEGMENT = 103  # the socket module has no name for it
SORTED_AT_ONCE = 1024  # packets


def are_offered(channel: socket.socket) -> bool:
    """A kernel before 4.18 would ignore the request, and send the buffer as one packet."""
    try:
        channel.getsockopt(socket.IPPROTO_UDP, UDP_SEGMENT)
    except OSError:
        return False
    return True


def by_size(packets: Iterator[bytes]) -> Iterator[list[bytes]]:
    """The same pairs, many at a time, with those of one size together."""
    while many := list(itertools.islice(packets, SORTED_AT_ONCE)):
        metadata, values = many[::2], many[1::2]
        order = sorted(range(len(values)), key=list(map(len, values)).__getitem__)
        many[::2], many[1::2] = map(metadata.__getitem__, order), map(values.__getitem__, order)
        yield many


def send(channel: socket.socket, burst: Sequence[bytes]) -> None:
    """All of the burst's metadata goes before its values."""
    for packets in burst[::2], burst[1::2]:
        for size, alike in itertools.groupby(sorted(packets, key=len), len):
            channel.sendmsg(alike, [(socket.IPPROTO_UDP, UDP_SEGMENT, struct.pack("H", size))])
