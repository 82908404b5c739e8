"""Reads the daemons' metrics from gmetad or gmond, and reads again while a poll is only a part.

Every 180 s, gmetad 3.7.2 deletes live metrics along with expired ones, at worst all of a host's.
They return when it next reads gmond. Its summary is small, tells when that was, and still counts
the backends that it then found.
"""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.ganglia import readback
from jobmond.ganglia.catalogue import OUR_PREFIXES
from jobmond.ganglia.node_reports import PREFIX as OF_NODES
from jobmond.ganglia.readback import Held, Hosts
from jobmond.ganglia.senders import heartbeat_of
from jobmond.ganglia.wholeness import Remains, sender_of
from jobmond.polling.bundled import NODE
from jobmond.toolkit.network import Address

WAIT_SECONDS = 20  # for gmetad's next reading of gmond, which usually takes up to 15
MAX_WAIT_SECONDS = 60  # of a daemon, which has its whole interval
PAUSE_SECONDS = 1.0
_EXTRAS = rb'[^>]*>\s*<EXTRA_DATA>\s*(?:<EXTRA_ELEMENT [^>]*>\s*)*?<EXTRA_ELEMENT NAME="'
_TITLE = _EXTRAS + rb'TITLE" VAL="([^"]*)"'
_TITLED = re.compile(rb'<METRIC NAME="((?:jobmond|zplugin_monarch)_[^"]*)"' + _TITLE)
_COUNTED = re.compile(rb'<METRICS NAME="(jobmond_[^"]*)" SUM="[^"]*" NUM="[1-9]' + _TITLE)
_ON_EVERY_NODE = re.compile(rb'NAME="jobmond_(\w+)_up"' + _EXTRAS + rb'DESC" VAL="node backend: ')
_READ_AT = re.compile(rb'[^>]* LOCALTIME="(\d+)"')


class Reading(NamedTuple):
    hosts: Hosts  # those that have a daemon's metrics, with those
    backends: list[str]
    parts: list[str]  # the backends of whose polls something is missing
    is_being_replaced: bool = False  # a backend's next poll has begun to arrive
    seconds: float = 0.0  # that the server took to answer
    is_confirmed: bool = False  # it is of a later reading of gmond than the first that we saw


class _Summary(NamedTuple):
    read_at: Collection[bytes] = ()  # by the clock of each cluster's gmond
    backends: Collection[str] = ()


def read(server: Address, question: bytes, config: Config, keeps_history: bool) -> Reading:
    """Only gmetad is asked a `question`. Raises ReadError."""
    if not question:
        if not (reading := _once(server, question, config, _Summary())).parts:
            return reading
        time.sleep(PAUSE_SECONDS)  # for a sender's repeats; but each reading stalls gmond
        return _confirmed(_once(server, question, config, _Summary()), _Summary())
    patience = min(config[settings.POLL_INTERVAL], MAX_WAIT_SECONDS) if keeps_history else 0
    deadline = time.monotonic() + max(WAIT_SECONDS, patience)
    first = seen = _summary(server, question, config)
    reading = _once(server, question, config, seen)
    # New jobs of the next poll might make up the number, and a history would end the missing ones.
    is_in_doubt = keeps_history and reading.is_being_replaced
    while (reading.parts or is_in_doubt) and time.monotonic() < deadline:
        time.sleep(PAUSE_SECONDS)
        summary = _summary(server, question, config)
        if summary.read_at != seen.read_at or time.monotonic() >= deadline:
            seen, reading, is_in_doubt = summary, _once(server, question, config, summary), False
            if seen.read_at != first.read_at:
                reading = _confirmed(reading, seen)
    return reading


def _confirmed(reading: Reading, summary: _Summary) -> Reading:
    """What is still without any sign of life is left over from a daemon that has gone."""
    gone = {
        backend
        for backend in reading.parts
        if backend not in summary.backends
        and not any(
            f"jobmond_{backend}_up" in metrics or heartbeat_of(backend) in metrics
            for metrics in reading.hosts.values()
        )
    }
    backends, parts = sorted({*reading.backends} - gone), sorted({*reading.parts} - gone)
    return reading._replace(backends=backends, parts=parts, is_confirmed=True)


def _once(server: Address, question: bytes, config: Config, summary: _Summary) -> Reading:
    began = time.monotonic()
    xml = readback.read_xml(server, question, config)
    seconds = time.monotonic() - began
    hosts: Hosts = {}
    backends, parts, is_being_replaced = set(), set(), False
    for cluster in _clusters(xml, config):
        for text in re.split(rb'(?=<HOST NAME=")', cluster)[1:]:
            for host, metrics in _senders(text):
                hosts[host] = metrics
                values = {name: held.value for name, held in metrics.items()}
                remains = Remains(values, dict(_pairs(_TITLED, text)))
                names = remains.backends()
                backends |= names
                for name in names - _on_every_node(text):
                    is_being_replaced |= remains.is_being_replaced(name)
                    if not remains.is_whole(name):
                        parts.add(name)
    parts |= {*summary.backends} - backends
    return Reading(hosts, sorted(backends | parts), sorted(parts), is_being_replaced, seconds)


def _summary(server: Address, question: bytes, config: Config) -> _Summary:
    xml = readback.read_xml(server, question.rstrip() + b"?filter=summary\n", config)
    clusters = list(_clusters(xml, config))
    counted = [pair for text in clusters for pair in _pairs(_COUNTED, text)]
    backends = set(filter(None, itertools.starmap(sender_of, counted))) - {NODE}
    ours = [text for text in clusters if b"jobmond_" in text] or clusters
    return _Summary([tag[1] for tag in map(_READ_AT.match, ours) if tag], backends)


def _clusters(xml: bytes, config: Config) -> Iterator[bytes]:
    wanted = config[settings.GANGLIA_CLUSTER]
    for cluster in xml.split(b'<CLUSTER NAME="')[1:]:
        if cluster.startswith(wanted.encode() + b'"') or not wanted:
            yield cluster.partition(b"</CLUSTER>")[0]


def _senders(xml: bytes) -> Iterator[tuple[str, dict[str, Held]]]:
    """The hosts that have a daemon's metrics, with those."""
    for host, metrics in readback.parse(xml, OUR_PREFIXES).items():
        if ours := {name: held for name, held in metrics.items() if not name.startswith(OF_NODES)}:
            yield host, ours


def _pairs(pattern: re.Pattern[bytes], xml: bytes) -> Iterator[tuple[str, str]]:
    for name, text in pattern.findall(xml):
        yield name.decode(errors="replace"), text.decode(errors="replace")


def _on_every_node(xml: bytes) -> set[str]:
    """A site's own backends of that kind, which do not count their packets."""
    return {name.decode() for name in _ON_EVERY_NODE.findall(xml)}
