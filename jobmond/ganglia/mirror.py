"""`--from-ganglia`: a daemon's polls, read back from gmetad or gmond in place of the scheduler.

Each reading stalls gmond, and hundreds of users may ask. So commands use the copy that a daemon on
this host keeps for everybody, and each user keeps one of a reading that was slow.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Callable

from jobmond.analysis.poll import Poll
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.ganglia import readback
from jobmond.ganglia.catalogue import OUR_PREFIXES
from jobmond.ganglia.node_reports import PREFIX as OF_NODES
from jobmond.ganglia.readback import CachedReading, Held, Hosts
from jobmond.ganglia.records import decode_poll
from jobmond.ganglia.senders import heartbeat_of, hosts_that_send
from jobmond.toolkit import files
from jobmond.toolkit.network import Address

LOCAL_GMETAD = Address("localhost", settings.GMETAD_PORT)
REST_PER_SECOND = 100  # so that one user takes at most a hundredth of the server's time
SLOW_SECONDS = 0.1  # of a reading; a quicker one is not worth a copy
_NO_POLL = "Ganglia has no fresh poll; is jobmond running on the head node?"
_UP = re.compile(r"jobmond_([a-z]\w{0,23})_up")
_HEALTH_GROUP = re.compile(rb'NAME="GROUP" VAL="jobmond_(\w+)_health"')


class Mirror:
    """`target` is a gmond that was asked for by name. `gmond` serves if there is no gmetad."""

    def __init__(
        self,
        config: Config,
        target: Address | None,
        gmond: Address | None,
        is_daemon: bool,
        warn: Callable[[str], None],
    ) -> None:
        self._config, self._is_daemon, self._warn = config, is_daemon, warn
        self._interval = config[settings.POLL_INTERVAL]
        self._cluster = config[settings.GANGLIA_CLUSTER]
        self._servers = _servers(config, target, gmond)  # each with what it is asked
        self._key = repr((self._servers, self._cluster))  # of a copy
        self._reading = CachedReading(lambda _: self._from_a_copy() or self._read(), config)

    def backends(self) -> list[str]:
        """Those that a daemon sends now. Raises ReadError if there are none."""
        hosts = self._reading.hosts()
        names = sorted({name for metrics in hosts.values() for name in _with_up(metrics)})
        if not names:
            raise ReadError(_NO_POLL)
        return names

    def poll(self, backend: str) -> Poll:
        hosts = self._reading.hosts()
        up = f"jobmond_{backend}_up"
        senders = hosts_that_send(backend, hosts) or [host for host in hosts if up in hosts[host]]
        if not senders:
            raise ReadError(_NO_POLL)
        metrics = hosts[senders[0]]
        age = metrics.get(heartbeat_of(backend), Held("", 0)).age_seconds
        poll = decode_poll.poll(backend, {name: held.value for name, held in metrics.items()}, age)
        if len(senders) > 1:
            which = f"{len(senders)} hosts send it, and this is from {senders[0]}"
            return poll._replace(problems=(*poll.problems, f"{which}; set GANGLIA_CLUSTER"))
        return poll

    def _read(self) -> Hosts:
        failures = []
        for server, question in self._servers:
            began = time.monotonic()
            try:
                xml = readback.read_xml(server, question, self._config)
            except ReadError as error:
                failures.append(str(error))
                continue
            seconds, hosts = time.monotonic() - began, _senders(xml, self._cluster)
            if self._is_daemon:
                self._keep(self._config[settings.GANGLIA_COPY], hosts, 2 * self._interval, 0o644)
            elif seconds > SLOW_SECONDS:
                rest_seconds = min(REST_PER_SECOND * seconds, self._interval)
                self._keep(_own_copy(), hosts, rest_seconds, 0o600)
                if not question:
                    self._warn(f"this stalled gmond for {seconds:.1f} s; set GMETAD")
            return hosts
        raise ReadError(f"Ganglia cannot be read ({'; '.join(failures)}); set GMETAD")

    def _keep(self, path: str, hosts: Hosts, seconds: float, mode: int) -> None:
        copy = {"of": self._key, "time": time.time(), "seconds": seconds, "hosts": hosts}
        with contextlib.suppress(OSError):  # commands then read Ganglia themselves
            files.replace(path, json.dumps(copy), mode)

    def _from_a_copy(self) -> Hosts | None:
        if self._is_daemon:
            return None
        for path in (self._config[settings.GANGLIA_COPY], _own_copy()):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                with open(path, "rb") as file:
                    copy = json.load(file)
                age = time.time() - copy["time"]
                if copy["of"] == self._key and 0 <= age < copy["seconds"]:
                    return {
                        host: {
                            name: Held(text, old + int(age)) for name, (text, old) in held.items()
                        }
                        for host, held in copy["hosts"].items()
                    }
        return None


def _servers(
    config: Config, target: Address | None, gmond: Address | None
) -> Sequence[tuple[Address, bytes]]:
    cluster = config[settings.GANGLIA_CLUSTER]
    # gmetad would take a name with other characters apart, so that one is found in the whole tree.
    question = f"/{cluster}\n".encode() if re.fullmatch(r"[\w .-]+", cluster, re.A) else b"/\n"
    if target:
        return [(target, b"")]
    if gmetad := config[settings.GMETAD]:  # while it is down, all users would turn to gmond
        return [(gmetad, question)]
    return [(LOCAL_GMETAD, question), *([(gmond, b"")] if gmond else [])]


def _senders(xml: bytes, wanted: str) -> Hosts:
    """The hosts that have a daemon's metrics, with those."""
    _, *clusters = xml.split(b'<CLUSTER NAME="')
    senders: Hosts = {}
    for cluster in clusters:
        if cluster.startswith(wanted.encode() + b'"') or not wanted:
            groups = {name.decode() for name in _HEALTH_GROUP.findall(cluster)}
            for host, metrics in readback.parse(cluster, OUR_PREFIXES).items():
                ours = {
                    name: held for name, held in metrics.items() if not name.startswith(OF_NODES)
                }
                for name in _false_backends(ours, groups):
                    del ours[f"jobmond_{name}_up"]
                if ours:
                    senders[host] = ours
    return senders


def _with_up(metrics: Iterable[str]) -> list[str]:
    return [parts[1] for parts in map(_UP.fullmatch, metrics) if parts]


def _false_backends(metrics: Collection[str], groups: Collection[str]) -> list[str]:
    """`jobmond_a_b_up` is only a figure of `a`, unless `a_b` has a heartbeat or a group."""
    names = _with_up(metrics)
    return [
        name
        for name in names
        if name not in groups and heartbeat_of(name) not in metrics
        if any(name.startswith(f"{shorter}_") for shorter in names)
    ]


def _own_copy() -> str:
    folder = os.environ.get("XDG_RUNTIME_DIR") or os.path.expanduser("~")
    return os.path.join(folder, ".jobmond-ganglia.json")
