"""The output that sends each poll to gmond."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.ganglia.cap import HeldNames
from jobmond.ganglia.delivery import Delivery
from jobmond.ganglia.encoder import Encoder
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.senders import SenderWatch
from jobmond.output import Fault, Output
from jobmond.toolkit.measures import DELIVERED


class Ganglia(Output):
    name = "Ganglia"

    def __init__(self, encoder: Encoder, sender: Sender, watch: SenderWatch | None = None) -> None:
        self._encoder = encoder
        self._sender = sender
        self._backend = encoder.backend
        self._delivery = Delivery(sender, self._backend.config)
        self._watch = watch
        self._has_failed = False

    @property
    def memory(self) -> HeldNames:
        return self._encoder.held

    def take(self, poll: Poll) -> Sequence[Fault]:
        self._has_failed = bool(poll.error)
        metrics = self._encoder.drafts(poll)
        if self._backend.on_every_node:  # a few packets, but from each of thousands of hosts
            return self._sender.send(metrics)
        if poll.error:
            return self._delivery.announce(metrics)
        faults, percent = self._delivery.deliver(metrics, self._encoder.place_of_records)
        if percent is not None:
            self._sender.send([self._encoder.metric(DELIVERED, percent)])
        return faults + (self._watch.faults() if self._watch else [])

    def skip(self, seconds_since_good_poll: float) -> None:
        """`up` goes out at every interval. It is 1 while gmond still has a good poll's figures."""
        is_up = not self._has_failed and seconds_since_good_poll < self._sender.dmax
        self._sender.send(self._encoder.up(is_up))
