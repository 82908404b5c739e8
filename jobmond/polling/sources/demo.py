"""`--demo`: each backend prints a made-up cluster in its scheduler's format, and reads it back."""

from __future__ import annotations

import time

from jobmond.analysis import usage
from jobmond.model import Snapshot
from jobmond.outputs.ganglia.readback import Held, Hosts
from jobmond.outputs.ganglia.records.jobs import JobRecords, start
from jobmond.polling.sources.source import Asked, Source
from jobmond.toolkit import example


class Demo(Source):
    def ask(self) -> Asked:
        self.now = int(time.time())
        return self.backend.demo(self.now), self.now

    def node_reports(self, snapshot: Snapshot) -> usage.NodeReports:
        """What gmond would hold if the node backend ran on every made-up node."""
        records = JobRecords("node", owns_monarch=False, domain="", interval=60)
        hosts: Hosts = {}
        for job in snapshot.jobs or ():
            for host, seen in example.seen_on_nodes(self.backend.name, job, self.now).items():
                metrics = hosts.setdefault(host, {})
                metrics[usage.PREFIX + "heartbeat"] = Held(str(self.now), 0)
                for name, body in records.chunks(seen):
                    metrics[name] = Held(start("running", self.now) + body, 0)
        return usage.NodeReports(hosts)
