"""Checked delivery. UDP gives no receipt, and gmond drops packets while it answers gmetad."""

from __future__ import annotations

import time
from collections.abc import Sequence

from jobmond.config.setting import Config
from jobmond.ganglia.gate import Metric, admit
from jobmond.ganglia.readback import read_gmond
from jobmond.ganglia.sender import Sender
from jobmond.metrics.catalogue import OUR_PREFIXES

RESENDS = 5
SETTLE_SECONDS = 0.2  # for gmond to empty its receive buffer


def verify(metrics: Sequence[Metric], began: float, sender: Sender, config: Config) -> float:
    """Sends again what gmond lacks of the metrics that were sent since `began` (monotonic).

    Returns the percentage that gmond has in the end.
    """
    missing = sent = admit(metrics)
    for resends_left in range(RESENDS, -1, -1):
        time.sleep(SETTLE_SECONDS)
        hosts = read_gmond(sender.route.xml, config, OUR_PREFIXES)
        oldest = time.monotonic() - began + 1  # an older one with the same value is the last poll's
        arrived = {
            (name, held.value)
            for held_metrics in hosts.values()
            for name, held in held_metrics.items()
            if held.age_seconds <= oldest
        }
        missing = [metric for metric in missing if (metric.name, str(metric.value)) not in arrived]
        # If nothing at all arrives, the wrong gmond is being read, and sending more is only load.
        if (
            not missing
            or not resends_left
            or (len(missing) == len(sent) and resends_left < RESENDS)
        ):
            break
        sender.send(missing)
    return 100 * (len(sent) - len(missing)) * 1000 // len(sent) / 1000  # never rounded up to 100
