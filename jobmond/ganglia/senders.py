"""Notices another jobmond that sends the same backend to the same Ganglia cluster."""

from __future__ import annotations

import contextlib
import time

from jobmond.errors import ReadError
from jobmond.ganglia.readback import OPTIONAL_SECONDS, Hosts, SharedReading
from jobmond.output import Fault
from jobmond.toolkit.measures import HEARTBEAT

FIRST_POLL = 4  # by then, the metrics of a host that jobmond has moved from have expired
SECONDS_BETWEEN_LOOKS = 3600
SECONDS_WHILE_DOUBLED = 300


def heartbeat_of(backend: str) -> str:
    return f"jobmond_{backend}_{HEARTBEAT.name}"


def hosts_that_send(backend: str, hosts: Hosts) -> list[str]:
    return sorted(host for host, metrics in hosts.items() if heartbeat_of(backend) in metrics)


def too_many(senders: list[str]) -> str:
    return (
        f"{len(senders)} hosts send this backend ({', '.join(senders[:3])}); "
        "stop all but one, or give each a Ganglia cluster of its own"
    )


class SenderWatch:
    def __init__(self, backend: str, gmond: SharedReading) -> None:
        self._backend = backend
        self._gmond = gmond
        self._polls = 0
        self._next_look = 0.0
        self._senders: list[str] = []

    def faults(self) -> list[Fault]:
        """For after each good poll."""
        self._polls += 1
        if self._polls >= FIRST_POLL and time.monotonic() >= self._next_look:
            self._senders = []
            with contextlib.suppress(ReadError):  # a site need not let us read its gmond
                self._senders = hosts_that_send(self._backend, self._gmond.hosts(OPTIONAL_SECONDS))
            wait = SECONDS_WHILE_DOUBLED if len(self._senders) > 1 else SECONDS_BETWEEN_LOOKS
            self._next_look = time.monotonic() + wait
        return [Fault(too_many(self._senders), is_warning=True)] if len(self._senders) > 1 else []
