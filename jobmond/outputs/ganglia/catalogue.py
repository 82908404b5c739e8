"""The metrics that describe the feed itself, and how a measure is named in Ganglia."""

from __future__ import annotations

from jobmond.model import Measure
from jobmond.outputs.ganglia.gate import Label, Metric

MONARCH = "zplugin_monarch_"
OUR_PREFIXES = ("jobmond_", MONARCH)


def metric(backend: str, measure: Measure, value: str | float) -> Metric:
    if isinstance(value, float):
        value = round(value, 3)
    return Metric(f"jobmond_{backend}_{measure.name}", value, label(backend, measure))


def label(backend: str, measure: Measure) -> Label:
    group = "_".join(filter(None, ("jobmond", backend, measure.group)))
    # The host page shows a title in place of the name, and records are told apart by name alone.
    title = "" if measure.type == "string" else f"{backend}: {measure.title}"
    return Label(measure.type, measure.units, title, group)


UP = Measure("up", "", "Last poll succeeded", group="health")
POLL_SECONDS = Measure("poll_seconds", "seconds", "Time to poll", "double", "health")
RECORDS_SKIPPED = Measure("records_skipped", "records", "Unreadable records", group="health")
RECORDS_OMITTED = Measure("records_omitted", "records", "Job records over the cap", group="health")
PACKETS_SENT = Measure("packets_sent", "packets", "Packets of the last poll", group="health")
DELIVERED = Measure("delivered_percent", "%", "Metrics that reached gmond", "double", "health")
HEALTH = (UP, POLL_SECONDS, RECORDS_SKIPPED, RECORDS_OMITTED, PACKETS_SENT, DELIVERED)

HEARTBEAT = Measure("heartbeat", "", "The time of the last good poll", "string", "records")
JOB_RECORD = Measure("job_CHUNK_ID", "", "One job", "string", "records")
NODE_RECORDS = Measure("nodes_CHUNK", "", "The state and use of each node", "string", "records")
STRINGS = (HEARTBEAT, JOB_RECORD, NODE_RECORDS)

MONARCH_RUNNING = Measure("rj", "jobs", "Running jobs, for Job Monarch", group="monarch")
MONARCH_QUEUED = Measure("qj", "jobs", "Queued jobs, for Job Monarch", group="monarch")
MONARCH_DOWN = Measure("down", "", "Nodes that are down", "string", "monarch")
MONARCH_OFFLINE = Measure("offline", "", "Nodes that are offline or drained", "string", "monarch")
MONARCH_MEASURES = (
    HEARTBEAT,
    MONARCH_RUNNING,
    MONARCH_QUEUED,
    MONARCH_DOWN,
    MONARCH_OFFLINE,
    JOB_RECORD,
)
