"""The live source, which the others stand in for."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from jobmond.analysis.usage import NodeReport
from jobmond.backend import Answer, Backend
from jobmond.errors import ReadError
from jobmond.model import Snapshot
from jobmond.outputs.ganglia import node_reports
from jobmond.outputs.ganglia.readback import read_gmond
from jobmond.toolkit.network import Address

OPTIONAL_SECONDS = 3  # for a gmond that may well be behind a firewall

Asked = tuple[Sequence[Answer], "float | None"]  # the answers, and when they were given


class Source:
    live = False

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def ask(self) -> Asked:
        raise NotImplementedError

    def node_reports(self, snapshot: Snapshot) -> Mapping[str, NodeReport]:
        """What the compute nodes say of the snapshot's jobs."""
        return {}


class Live(Source):
    live = True

    def __init__(self, backend: Backend, gmond: Address | None, gmond_expected: bool) -> None:
        super().__init__(backend)
        self.gmond = gmond
        self.gmond_expected = gmond_expected
        backend.prepare()

    def ask(self) -> Asked:
        return self.backend.fetch(), time.time()

    def node_reports(self, snapshot: Snapshot) -> Mapping[str, NodeReport]:
        seconds = None if self.gmond_expected else OPTIONAL_SECONDS
        try:
            hosts = read_gmond(self.gmond, self.backend.config, (node_reports.PREFIX,), seconds)
            return node_reports.in_gmond(hosts)
        except ReadError as error:
            if self.gmond_expected:
                snapshot.problems.append(f"the nodes' figures are left out: {error}")
        return super().node_reports(snapshot)


class Fixed(Source):
    """Gives the same answers at every poll."""

    def __init__(self, backend: Backend, answers: Sequence[Answer], given_at: float | None) -> None:
        super().__init__(backend)
        self.asked = answers, given_at

    def ask(self) -> Asked:
        return self.asked
