"""Gets a poll to a gmond on another host. UDP gives no receipt, and gmond drops packets while it
answers a reader.

Where gmond can be read back, what it lacks is sent again. Where it cannot, the poll is sent so
that a stall costs little. A gmond on this host needs neither: the sender waits for it.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Callable, NamedTuple, Optional

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.ganglia.catalogue import OUR_PREFIXES
from jobmond.ganglia.drafts import Drafts
from jobmond.ganglia.gate import Metric, sanitized_batches
from jobmond.ganglia.readback import await_other_readers, read_gmond
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Target
from jobmond.output import Fault
from jobmond.toolkit.network import Address

RESENDS = 5
POLLS_WITH_CARE = 100  # after a loss, this many polls wait for gmond's readers before each burst
SETTLE_SECONDS = 0.2  # for gmond to empty its receive buffer
SPREAD_SECONDS = 3  # not longer: Job Monarch's add-on hides jobs while they are being sent
REPEAT_PAUSES = (0.5, 0.7)  # seconds; unequal, so that no regular reader meets every copy
READ_SECONDS = 6  # the port may well be behind a firewall
POLLS_BETWEEN_TRIES = 20  # at a gmond that could not be read
_REMEDY = "send to a gmond on this host, raise `buffer` in its udp_recv_channel, or lower SEND_RATE"

Servers = Sequence[Optional[Address]]  # the gmonds to read back; None if one has no address


class Receipt(NamedTuple):
    faults: list[Fault]
    percent: float | None = None  # of the metrics that gmond has, if it was read back


class Delivery:
    """For the polls of one backend."""

    def __init__(self, sender: Sender, config: Config) -> None:
        self._sender = sender
        self._config = config
        self._must_verify = config[settings.VERIFY_DELIVERY]
        # The pauses above suit an interval of 12 s or more, and shrink with a shorter one.
        self._pause_scale = min(config[settings.POLL_INTERVAL] / 12, 1.0)
        self._polls = 0
        self._unreadable: dict[Address | None, tuple[int, Fault]] = {}  # and the poll to try again
        self._careful_until = 0  # a poll's number

    def deliver(self, metrics: Drafts, records: slice) -> Receipt:
        """`records` is the part of the metrics that may go in any order."""
        self._polls += 1
        unwatched = self._sender.unwatched()
        wanted = self._servers(unwatched)
        self._unreadable = {
            server: failure
            for server, failure in self._unreadable.items()
            if server in wanted and self._polls < failure[0]
        }
        servers = self._readable(wanted)
        is_blind = len(servers) < len(unwatched)
        # A stall that is in step with our polls then meets other records.
        ordered = metrics if self._polls % 2 else metrics.turned(records)
        began = time.monotonic()
        is_careful = servers and self._polls < self._careful_until
        wait = self._turn_at(servers, began) if is_careful else None
        spread_seconds = SPREAD_SECONDS * self._pause_scale if is_blind else 0
        faults = self._sender.send(ordered, spread_seconds, wait)
        if len(faults) == len(self._sender.route.targets) and not self._must_verify:
            return Receipt(faults)
        receipt = self._check(servers, metrics, began) if servers else Receipt([])
        faults += [fault for _, fault in self._unreadable.values()]
        is_in_doubt = is_blind or self._unreadable or receipt.percent != 100
        if unwatched and is_in_doubt:
            self._repeat([*metrics[: records.start], *metrics[records.stop :]])
        return receipt._replace(faults=faults + receipt.faults)

    def announce(self, metrics: Sequence[Metric]) -> list[Fault]:
        """Sends a few metrics that must arrive, such as the `up` of a failed poll."""
        faults = self._sender.send(metrics)
        if not faults and self._sender.unwatched():
            self._repeat(metrics)
        return faults

    def _repeat(self, metrics: Sequence[Metric]) -> None:
        for pause in REPEAT_PAUSES:
            time.sleep(pause * self._pause_scale)
            self._sender.send(metrics[::-1])  # the heartbeats and `up` first

    def _servers(self, unwatched: Sequence[Target]) -> Servers:
        """The gmonds to read back. A multicast group has one only if the site names it."""
        route = self._sender.route
        servers = [route.xml] if self._must_verify else []
        if not self._config[settings.RESEND_LOST]:
            return servers
        for target in unwatched:
            if not target.multicast:  # by custom, a gmond's two ports have the same number
                servers.append(route.xml if target == route.targets[0] else target.address)
            elif self._config[settings.GMOND_XML]:
                servers.append(route.xml)
        return list(dict.fromkeys(servers))

    def _turn_at(self, servers: Servers, began: float) -> Callable[[], None]:
        """Makes a function that waits while others read those gmonds, but not past this poll."""
        end = began + max(self._config[settings.POLL_INTERVAL], 20)

        def wait() -> None:
            for server in self._readable(servers):
                await_other_readers(server, min(end - time.monotonic(), READ_SECONDS))

        return wait

    def _check(self, servers: Servers, metrics: Sequence[Metric], began: float) -> Receipt:
        sent, missing = self._resend(servers, metrics, began)
        if not self._readable(servers):
            return Receipt([])
        percent = 100_000 * (sent - missing) // sent / 1000  # never rounded up to 100
        remedy = _REMEDY if percent else "check the firewall, its `deaf` setting, and GMOND_XML"
        text = f"only {percent}% of the metrics reached gmond, and {missing} were lost; {remedy}"
        return Receipt([Fault(text, is_warning=True)] if missing else [], percent)

    def _resend(self, servers: Servers, metrics: Sequence[Metric], began: float) -> tuple[int, int]:
        """Sends again what gmond lacks. Returns how many were sent, and how many it still lacks."""
        sent, missing = self._lacking(servers, metrics, began)
        for _ in range(RESENDS):
            if missing:
                self._careful_until = self._polls + POLLS_WITH_CARE
                self._sender.send(missing, 0, self._turn_at(servers, began))
                _, missing = self._lacking(servers, missing, began)
            if len(missing) == sent:  # the wrong gmond is being read, and more is only load
                self._careful_until = 0
                break
        return sent, len(missing)

    def _lacking(
        self, servers: Servers, wanted: Sequence[Metric], began: float
    ) -> tuple[int, list[Metric]]:
        """How many of them the gate lets through, and which of those some gmond lacks."""
        time.sleep(SETTLE_SECONDS)
        if (arrived := self._in_every_gmond(servers, began)) is None:
            return 0, []
        sent, lacking = 0, []
        # A few at a time, so that gmond's copy of the records is not joined by one of ours.
        for batch in sanitized_batches(wanted):
            sent += len(batch)
            lacking += [each for each in batch if (each.name, str(each.value)) not in arrived]
        return sent, lacking

    def _in_every_gmond(self, servers: Servers, began: float) -> set[tuple[str, str]] | None:
        """The names and values of this poll. None if no gmond can be read."""
        common = None
        for server in self._readable(servers):
            try:
                seconds = None if self._must_verify else READ_SECONDS
                hosts = read_gmond(server, self._config, OUR_PREFIXES, seconds)
            except ReadError as error:
                self._give_up_on(server, error)
                continue
            oldest = time.monotonic() - began + 1  # an older one with that value is the last poll's
            arrived = {
                (name, held.value)
                for held_metrics in hosts.values()
                for name, held in held_metrics.items()
                if held.age_seconds <= oldest
            }
            common = arrived if common is None else common & arrived
        return common

    def _readable(self, servers: Servers) -> Servers:
        return [server for server in servers if server not in self._unreadable]

    def _give_up_on(self, server: Address | None, error: ReadError) -> None:
        advice = "" if self._must_verify else "; open that port, or set GMOND_XML or RESEND_LOST"
        fault = Fault(f"delivery was not checked: {error}{advice}", is_warning=True)
        rest = 0 if self._must_verify else POLLS_BETWEEN_TRIES
        self._unreadable[server] = self._polls + rest, fault
        self._careful_until = 0
