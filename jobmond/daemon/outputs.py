"""The table of outputs. Each row makes its output for the backends that are to have one."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping, Sequence
from typing import Callable, NamedTuple

from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.config.options import DEFAULT_CONFIG
from jobmond.errors import UsageError
from jobmond.ganglia import targets
from jobmond.ganglia.encoder import encoders
from jobmond.ganglia.output import Ganglia
from jobmond.ganglia.readback import SharedReading
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.senders import SenderWatch
from jobmond.output import Output
from jobmond.prometheus.output import Prometheus
from jobmond.prometheus.textfile import TextFile
from jobmond.site import Site


class Setup(NamedTuple):
    """What outputs are made from."""

    site: Site
    backends: Sequence[Backend]
    is_daemon: bool
    route: targets.Route = targets.Route()
    gmond: SharedReading | None = None  # None if the polls themselves come from Ganglia


def _ganglia(setup: Setup) -> Mapping[Backend, Output]:
    site, route, gmond = setup.site, setup.route, setup.gmond
    if not (site.sends_to_ganglia and gmond):
        return {}
    if not route.targets:
        raise UsageError(targets.no_target(site.config))
    sender = Sender(route, targets.dmax(site.config), site.config[settings.SEND_RATE])
    return {
        encoder.backend: Ganglia(encoder, sender, SenderWatch(encoder.backend.name, gmond))
        for encoder in encoders(site, setup.backends, route)
    }


def _prometheus(setup: Setup) -> Mapping[Backend, Output]:
    path, options = setup.site.prometheus_path, setup.site.options
    if not path:
        return {}
    # What tells the daemons of one host apart is how they are started.
    flags = os.path.abspath(options.config_path or DEFAULT_CONFIG), *options.backends
    file = TextFile(path, f"{zlib.crc32(ascii(flags).encode()):08x}")
    return {backend: Prometheus(file, backend, setup.is_daemon) for backend in setup.backends}


def _history(setup: Setup) -> Mapping[Backend, Output]:
    site, batch = setup.site, [backend for backend in setup.backends if backend.batch]
    if not (site.keeps_history and batch):
        return {}
    # Imported here, so that the daemon on each compute node does without SQLite.
    from jobmond.history.output import History

    patience = min(site.config[settings.POLL_INTERVAL] / 5, 2) if setup.is_daemon else None
    return {
        backend: History(site.history_path, backend.name, site.config, patience)
        for backend in batch
    }


# A poll goes to them in this order.
OUTPUTS: Sequence[Callable[[Setup], Mapping[Backend, Output]]] = (_ganglia, _prometheus, _history)


def by_backend(setup: Setup) -> dict[Backend, list[Output]]:
    outputs: dict[Backend, list[Output]] = {backend: [] for backend in setup.backends}
    for make in OUTPUTS:
        for backend, output in make(setup).items():
            outputs[backend].append(output)
    return outputs
