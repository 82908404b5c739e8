"""Checked delivery. UDP gives no receipt, and gmond drops packets while it answers gmetad."""

from __future__ import annotations

import time
from collections.abc import Sequence

from jobmond.config.setting import Config
from jobmond.outputs.ganglia.gate import Metric, sanitize
from jobmond.outputs.ganglia.readback import read_gmond
from jobmond.outputs.ganglia.sender import Sender

RESENDS = 5
SETTLE_SECONDS = 0.2  # for gmond to empty its receive buffer


def verify(
    metrics: Sequence[Metric],
    prefixes: tuple[str, ...],
    began: float,
    sender: Sender,
    config: Config,
) -> float:
    """Sends again what gmond lacks of the metrics that were sent since `began` (monotonic).

    Returns the percentage that gmond has in the end.
    """

    def lacking(wanted: Sequence[Metric]) -> list[Metric]:
        time.sleep(SETTLE_SECONDS)
        hosts = read_gmond(sender.route.xml, config, prefixes)
        oldest = time.monotonic() - began + 1  # an older one with that value is the last poll's
        arrived = {
            (name, held.value)
            for held_metrics in hosts.values()
            for name, held in held_metrics.items()
            if held.age_seconds <= oldest
        }
        return [metric for metric in wanted if (metric.name, str(metric.value)) not in arrived]

    sent = sanitize(metrics)
    missing = lacking(sent)
    for _ in range(RESENDS):
        if missing:
            sender.send(missing)
            missing = lacking(missing)
        if len(missing) == len(sent):  # the wrong gmond is being read, and more is only load
            break
    return 100 * (len(sent) - len(missing)) * 1000 // len(sent) / 1000  # never rounded up to 100
