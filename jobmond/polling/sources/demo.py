"""`--demo`: each backend prints a made-up cluster in its scheduler's format, and reads it back."""

from __future__ import annotations

import time
from collections.abc import Mapping

from jobmond.analysis.usage import NodeReport
from jobmond.model import Snapshot
from jobmond.outputs.ganglia import node_reports
from jobmond.polling.sources.source import Asked, Source


class Demo(Source):
    def ask(self) -> Asked:
        self.now = int(time.time())
        return self.backend.demo(self.now), self.now

    def node_reports(self, snapshot: Snapshot) -> Mapping[str, NodeReport]:
        return node_reports.made_up(self.backend.name, snapshot.jobs or (), self.now)
