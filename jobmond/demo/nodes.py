"""What gmond would hold if the node backend ran on every node of the demo."""

from __future__ import annotations

from collections.abc import Iterable

from jobmond.analysis.usage import NodeReport
from jobmond.demo import example
from jobmond.ganglia import node_reports
from jobmond.ganglia.node_reports import PREFIX
from jobmond.ganglia.records import encode_job
from jobmond.model import Job
from jobmond.polling.bundled import NODE
from jobmond.toolkit.measures import HEARTBEAT

LOST_CARD = "cards=4 missing=1 buses=0000:af:00.0 cause=GPU%20is%20lost"


def reports(scheduler: str, jobs: Iterable[Job], now: float) -> dict[str, NodeReport]:
    encoder = encode_job.JobEncoder(NODE, owns_monarch=False, domain="", interval=60)
    hosts: dict[str, dict[str, str]] = {}
    for job in jobs:
        for host, seen in example.seen_on_nodes(scheduler, job, now).items():
            values = hosts.setdefault(host, {PREFIX + HEARTBEAT.name: str(int(now))})
            for name, body in encoder.chunks(seen):
                values[name] = encode_job.start(seen.state, now) + body
            if job.name == "render-frames":  # its node has lost another card
                values[PREFIX + "gpu_health"] = LOST_CARD
    for values in list(hosts.values())[20:21]:  # one node has strays
        values[node_reports.STRAY_PROCESSES] = "5"
        listed = f"user03,python3,190000,3,0,{scheduler},7702;user11,bash,900,2,1,,"
        values[PREFIX + "strays"] = f"logins=2 listed={listed}"
    decoded = {host: node_reports.decode(values) for host, values in hosts.items()}
    return {host: report for host, report in decoded.items() if report}
