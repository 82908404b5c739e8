"""Reads what a gmond holds, from its XML."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Callable, Generic, NamedTuple, TypeVar

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.toolkit.network import Address, ask_in_pieces

OPTIONAL_SECONDS = 3  # how long to wait for a gmond that may well be behind a firewall
LONGEST_TAG = 4096  # gmond's have at most 1,024 bytes, and gmetad's little more


class Held(NamedTuple):
    value: str
    age_seconds: int


Hosts = dict[str, dict[str, Held]]  # by host name, then by metric name
Result = TypeVar("Result")


def read_gmond(
    server: Address | None, config: Config, prefixes: tuple[str, ...], seconds: float | None = None
) -> Hosts:
    """Every host, with those of its metrics that have one of the prefixes and have not expired."""
    if server is None:
        raise ReadError("there is no gmond to read; set GMOND_XML")
    return _parse_pieces(_xml_pieces(server, b"", config, seconds), prefixes)


def read_xml(server: Address, question: bytes, config: Config) -> bytes:
    xml = io.BytesIO()
    xml.writelines(_xml_pieces(server, question, config, None))
    return xml.getvalue()


def _xml_pieces(
    server: Address, question: bytes, config: Config, seconds: float | None
) -> Iterator[bytes]:
    """Take them quickly: gmond drops packets for as long as it writes."""
    max_bytes, end = config[settings.MAX_REPLY_MB] << 20, b""
    for piece in ask_in_pieces(server, question, seconds or config[settings.TIMEOUT], max_bytes):
        end = (end + piece[-100:])[-100:]
        yield piece
    if not end:
        gate = "trusted_hosts" if question else "tcp_accept_channel"
        raise ReadError(f"{server} sent nothing; does its {gate} allow this host?")
    if b"</GANGLIA_XML>" not in end:
        raise ReadError(f"{server} did not answer with gmond's XML, or broke off")


def await_other_readers(server: Address | None, seconds: float) -> None:
    """Returns once gmond takes packets again, or after that many seconds.

    gmond serves one reader at a time, so its first byte to us shows that those before us are done.
    We hang up at once, and so does gmond.
    """
    if server and seconds > 0:
        with contextlib.suppress(OSError), socket.create_connection(server, seconds) as connection:
            connection.recv(1)


def parse(xml: bytes, prefixes: tuple[str, ...]) -> Hosts:
    return _parse_pieces([xml], prefixes)


def _parse_pieces(pieces: Iterable[bytes], prefixes: tuple[str, ...]) -> Hosts:
    """A pattern, and no XML parser: it is ten times as fast, and others' bad bytes do no harm."""
    names = "|".join(map(re.escape, prefixes))
    tag = (
        rf'<(?:HOST NAME="([^"]*)"|METRIC NAME="((?:{names})[^"]*)" VAL="([^"]*)"'
        r'[^>]*? TN="(-?\d{1,18})"[^>]*? DMAX="(\d{1,18})")'
    )
    hosts: Hosts = {}
    metrics: dict[str, Held] = {}
    for match in _matches(re.compile(tag.encode()), pieces):
        host, name, value, age, dmax = match.groups()
        if name is None:
            metrics = hosts.setdefault(host.decode(errors="replace"), {})
        # gmond deletes what has expired only now and then.
        elif not int(dmax) or int(age) <= int(dmax):
            metrics[name.decode(errors="replace")] = Held(value.decode(errors="replace"), int(age))
    return hosts


def _matches(tag: re.Pattern[bytes], pieces: Iterable[bytes]) -> Iterator[re.Match[bytes]]:
    """A tag may begin in one piece and end in the next."""
    rest = b""
    for piece in pieces:
        xml, end = rest + piece, 0
        for match in tag.finditer(xml):
            end = match.end()
            yield match
        rest = xml[max(end, len(xml) - LONGEST_TAG) :]


class CachedReading(Generic[Result]):
    """Calls `read`, with its time limit, once an interval. A failure is kept for as long."""

    def __init__(self, read: Callable[[float | None], Result], config: Config) -> None:
        self._read = read
        self._serves_seconds = 0.9 * config[settings.POLL_INTERVAL]  # polls are not quite regular
        self._lock = threading.Lock()
        self._read_at = float("-inf")
        self._result: Result | str = ""  # or why there is none

    def get(self, seconds: float | None = None) -> Result:
        """Raises ReadError."""
        with self._lock:
            if time.monotonic() - self._read_at >= self._serves_seconds:
                self._read_at = time.monotonic()
                try:
                    self._result = self._read(seconds)
                except ReadError as error:
                    self._result = str(error)
            if isinstance(self._result, str):
                raise ReadError(self._result)
            return self._result


class SharedReading(CachedReading[Hosts]):
    """One reading of gmond an interval, for all backends: each reading makes it drop packets."""

    def __init__(self, server: Address | None, config: Config, prefixes: tuple[str, ...]) -> None:
        super().__init__(functools.partial(read_gmond, server, config, prefixes), config)

    def hosts(self, seconds: float | None = None) -> Hosts:
        """Raises ReadError."""
        return self.get(seconds)
