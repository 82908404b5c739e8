"""How a measure is named and labelled in Ganglia, and Job Monarch's metrics."""

from __future__ import annotations

from jobmond.backend import Backend
from jobmond.ganglia.gate import Label, Metric
from jobmond.model import Measure
from jobmond.polling import bundled, registry
from jobmond.toolkit.measures import HEARTBEAT, JOB_RECORD, UP, flattened

MONARCH = "zplugin_monarch_"
OUR_PREFIXES = ("jobmond_", MONARCH)


def metric(backend: str, measure: Measure, value: str | float) -> Metric:
    if isinstance(value, float):
        value = round(value, 3)
    measure = flattened(measure)
    return Metric(f"jobmond_{backend}_{measure.name}", value, label(backend, measure))


def up(backend: Backend, is_good: bool) -> Metric:
    """For a site's own backend, its description tells the web pages the kind and the title."""
    plain = metric(backend.name, UP, int(is_good))
    if backend.name in bundled.BUNDLED:
        return plain
    description = f"{registry.kind_of(backend)} backend: {backend.title or backend.name}"
    return plain._replace(label=plain.label._replace(desc=description))


def label(backend: str, measure: Measure) -> Label:
    group = "_".join(filter(None, ("jobmond", backend, measure.group)))
    # The host page shows a title in place of the name, and records are told apart by name alone.
    title = "" if measure.type == "string" else f"{backend}: {measure.title}"
    return Label(measure.type, measure.units, title, group)


MONARCH_RUNNING = Measure("rj", "jobs", "Running jobs, for Job Monarch", group="monarch")
MONARCH_QUEUED = Measure("qj", "jobs", "Queued jobs, for Job Monarch", group="monarch")
MONARCH_DOWN = Measure("down", "", "Nodes that are down", "string", "monarch")
MONARCH_OFFLINE = Measure("offline", "", "Nodes that are offline or drained", "string", "monarch")
MONARCH_MEASURES = (
    HEARTBEAT, MONARCH_RUNNING, MONARCH_QUEUED, MONARCH_DOWN, MONARCH_OFFLINE, JOB_RECORD,
)  # fmt: skip
