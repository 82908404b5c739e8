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
from collections.abc import Sequence
from typing import Callable

from jobmond.analysis.poll import Poll
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.ganglia import whole_reading
from jobmond.ganglia.readback import CachedReading, Held
from jobmond.ganglia.records import decode_poll
from jobmond.ganglia.senders import heartbeat_of, hosts_that_send
from jobmond.ganglia.whole_reading import Reading
from jobmond.toolkit import files
from jobmond.toolkit.network import Address

LOCAL_GMETAD = Address("localhost", settings.GMETAD_PORT)
REST_PER_SECOND = 100  # so that one user takes at most a hundredth of the server's time
SLOW_SECONDS = 0.1  # of a reading; a quicker one is not worth a copy
_NO_POLL = "Ganglia has no fresh poll; is jobmond running on the head node?"
_PART = "Ganglia has only a part of the daemon's last poll"
_LOST = f"{_PART}; if this lasts, packets are being lost: read the daemon's journal"
_NOT_READ = f"{_PART}, and gmetad has not read gmond since; try again, and check that gmond runs"


class Mirror:
    """`target` is a gmond that was asked for by name. `gmond` serves if there is no gmetad."""

    def __init__(
        self,
        config: Config,
        target: Address | None,
        gmond: Address | None,
        is_daemon: bool,
        keeps_history: bool,
        warn: Callable[[str], None],
    ) -> None:
        self._config, self._is_daemon, self._warn = config, is_daemon, warn
        self._keeps_history = keeps_history
        self._interval = config[settings.POLL_INTERVAL]
        self._cluster = config[settings.GANGLIA_CLUSTER]
        self._servers = _servers(config, target, gmond)  # each with what it is asked
        self._key = repr((self._servers, self._cluster))  # of a copy
        self._reading = CachedReading(lambda _: self._from_a_copy() or self._read(), config)

    def backends(self) -> list[str]:
        """Those that a daemon sends now. Raises ReadError if there are none."""
        if not (names := self._reading.get().backends):
            raise ReadError(_NO_POLL)
        return names

    def poll(self, backend: str) -> Poll:
        reading = self._reading.get()
        hosts, up = reading.hosts, f"jobmond_{backend}_up"
        senders = hosts_that_send(backend, hosts)
        is_whole = backend not in reading.parts
        why_a_part = _LOST if reading.is_confirmed else _NOT_READ
        if not senders:  # `up` outlives all else of the last good poll
            ups = [(metrics[up].value, len(metrics)) for metrics in hosts.values() if up in metrics]
            if any(value == "0" or (reading.is_confirmed and left == 1) for value, left in ups):
                raise ReadError(decode_poll.POLLS_FAIL)
            raise ReadError(_NO_POLL if is_whole else why_a_part)
        if self._keeps_history and not is_whole:  # it would take the missing jobs for ended
            raise ReadError(why_a_part)
        metrics = hosts[senders[0]]
        age = metrics[heartbeat_of(backend)].age_seconds
        values = {name: held.value for name, held in metrics.items()}
        poll = decode_poll.poll(backend, values, age, is_whole)
        problems = [*poll.problems] if is_whole else [why_a_part, *poll.problems]
        if len(senders) > 1:
            which = f"{len(senders)} hosts send it, and this is from {senders[0]}"
            problems.append(f"{which}; set GANGLIA_CLUSTER")
        return poll._replace(problems=tuple(problems))

    def _read(self) -> Reading:
        failures = []
        for server, question in self._servers:
            try:
                reading = whole_reading.read(server, question, self._config, self._keeps_history)
            except ReadError as error:
                failures.append(str(error))
                continue
            if reading.parts and not reading.is_confirmed:
                return reading  # and the last copy stays
            if self._is_daemon:
                self._keep(self._config[settings.GANGLIA_COPY], reading, 2 * self._interval, 0o644)
            elif reading.seconds > SLOW_SECONDS:
                rest_seconds = min(REST_PER_SECOND * reading.seconds, self._interval)
                self._keep(_own_copy(), reading, rest_seconds, 0o600)
                if not question:
                    self._warn(f"this stalled gmond for {reading.seconds:.1f} s; set GMETAD")
            return reading
        raise ReadError(f"Ganglia cannot be read ({'; '.join(failures)}); set GMETAD")

    def _keep(self, path: str, reading: Reading, seconds: float, mode: int) -> None:
        copy = {"of": self._key, "time": time.time(), "seconds": seconds, "hosts": reading.hosts}
        copy.update(backends=reading.backends, parts=reading.parts)
        with contextlib.suppress(OSError):  # commands then read Ganglia themselves
            files.replace(path, json.dumps(copy), mode)

    def _from_a_copy(self) -> Reading | None:
        if self._is_daemon:
            return None
        for path in (self._config[settings.GANGLIA_COPY], _own_copy()):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                with open(path, "rb") as file:
                    copy = json.load(file)
                age = time.time() - copy["time"]
                if copy["of"] == self._key and 0 <= age < copy["seconds"]:
                    hosts = {
                        host: {
                            name: Held(text, old + int(age)) for name, (text, old) in held.items()
                        }
                        for host, held in copy["hosts"].items()
                    }
                    return Reading(hosts, copy["backends"], copy["parts"], is_confirmed=True)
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


def _own_copy() -> str:
    folder = os.environ.get("XDG_RUNTIME_DIR") or os.path.expanduser("~")
    return os.path.join(folder, ".jobmond-ganglia.json")
