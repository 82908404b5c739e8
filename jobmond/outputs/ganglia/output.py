"""The output that sends each poll to gmond."""

from __future__ import annotations

import time
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.config import settings
from jobmond.errors import ReadError
from jobmond.outputs import Fault, Output
from jobmond.outputs.ganglia import delivery
from jobmond.outputs.ganglia.catalogue import OUR_PREFIXES
from jobmond.outputs.ganglia.encoder import Encoder
from jobmond.outputs.ganglia.gate import Metric
from jobmond.outputs.ganglia.sender import Sender
from jobmond.toolkit.measures import DELIVERED


class Ganglia(Output):
    name = "Ganglia"

    def __init__(self, encoder: Encoder, sender: Sender) -> None:
        self._encoder = encoder
        self._sender = sender
        self._backend = encoder.backend
        self._has_failed = False

    def take(self, poll: Poll) -> Sequence[Fault]:
        self._has_failed = bool(poll.error)
        metrics = self._encoder.encode(poll)
        began = time.monotonic()
        faults = self._sender.send(metrics)
        if self._backend.config[settings.VERIFY_DELIVERY] and not self._backend.on_every_node:
            faults += self._verify(metrics, began)
        return faults

    def skip(self, seconds_since_good_poll: float) -> None:
        """`up` goes out at every interval. It is 1 while gmond still has a good poll's figures."""
        is_up = not self._has_failed and seconds_since_good_poll < self._sender.dmax
        self._sender.send(self._encoder.up(is_up))

    def _verify(self, metrics: Sequence[Metric], began: float) -> list[Fault]:
        try:
            share = delivery.verify(
                metrics, OUR_PREFIXES, began, self._sender, self._backend.config
            )
        except ReadError as error:
            return [Fault(f"delivery was not checked: {error}", is_warning=True)]
        self._sender.send([self._encoder.metric(DELIVERED, share)])
        if share < 100:
            return [Fault(f"only {share}% of the metrics reached gmond", is_warning=True)]
        return []
