"""Addresses, and one question to a TCP server, with limits on time and size.

>>> parse_address("head", default_port=9097)
Address(host='head', port=9097)
"""

from __future__ import annotations

import io
import ipaddress
import re
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

from jobmond.config.setting import Kind, unquote
from jobmond.errors import ReadError, ReadTimeout, explain
from jobmond.toolkit.runner import too_large

__all__ = ["Address", "address_kind", "ask", "parse_address"]

PIECE_BYTES = 1 << 18
_ADDRESS = re.compile(r"(?:\[(?P<v6>[\w:.%-]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?", re.A)


class Address(NamedTuple):
    """A host's name or address, and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def multicast(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_multicast
        except ValueError:
            return False


def parse_address(text: str, default_port: int) -> Address:
    """Reads HOST, HOST:PORT or [IPV6]:PORT. Raises ValueError."""
    match = _ADDRESS.fullmatch(unquote(text))
    if not match or not 0 < (port := int(match["port"] or default_port)) < 65536:
        raise ValueError(text)
    return Address(match["v6"] or match["name"], port)


def address_kind(default_port: int) -> Kind[Address]:
    """The kind of a setting that holds an address."""
    return Kind("HOST:PORT or [IPV6]:PORT", lambda text: parse_address(text, default_port))


def ask(server: Address, question: bytes, seconds: float, max_bytes: int) -> bytes:
    """Everything that the server writes before it closes the connection."""
    reply = io.BytesIO()  # a join would hold all of it twice
    reply.writelines(ask_in_pieces(server, question, seconds, max_bytes))
    return reply.getvalue()


def ask_in_pieces(
    server: Address, question: bytes, seconds: float, max_bytes: int
) -> Iterator[bytes]:
    deadline, size = time.monotonic() + seconds, 0
    try:
        with socket.create_connection(server, seconds) as connection:
            connection.sendall(question)
            # gmond writes a few bytes at a time. Waking for each would slow both of us down.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, PIECE_BYTES // 2)
            while piece := connection.recv(PIECE_BYTES):
                size += len(piece)
                if size > max_bytes:
                    raise too_large(str(server), max_bytes)
                yield piece
                if time.monotonic() >= deadline:
                    raise socket.timeout
                connection.settimeout(max(deadline - time.monotonic(), 0.001))
    except socket.timeout:
        raise ReadTimeout(f"{server} did not answer within {seconds:g} s") from None
    except (OSError, UnicodeError) as error:
        raise ReadError(f"cannot reach {server}: {explain(error)}") from None
