"""How a measure is named and labelled in Prometheus. These names are released, like Ganglia's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jobmond.model import Measure
from jobmond.toolkit import measures
from jobmond.toolkit.measures import JOBS_BY_STATE, with_checksum


class Family(NamedTuple):
    """The series of one name. Each has the label `backend` before these."""

    name: str
    help: str
    labels: tuple[str, ...] = ()
    type: str = "gauge"


class Series(NamedTuple):
    family: Family
    label_values: tuple[str, ...] = ()
    factor: float = 1  # from the measure's units to the base unit


UP = Family("jobmond_up", measures.UP.title)
UPDATED = Family("jobmond_updated_timestamp_seconds", "When the daemon last wrote of this backend")
SUCCEEDED = Family("jobmond_last_success_timestamp_seconds", measures.HEARTBEAT.title)
INTERVAL = Family("jobmond_poll_interval_seconds", "Time between polls")
ALWAYS = (UP, UPDATED, SUCCEEDED, INTERVAL)  # all that is left of a failed poll
DURATION = Family("jobmond_poll_duration_seconds", measures.POLL_SECONDS.title)
SKIPPED = Family("jobmond_records_skipped", measures.RECORDS_SKIPPED.title)
COLLECTOR_UP = Family(
    "jobmond_collector_up", "Last question of the collector succeeded", ("collector",)
)
ENDED = Family("jobmond_jobs_recently_ended", "Ended jobs that are still listed", ("outcome",))
RULE_ALERTS = Family("jobmond_rule_alerts", "Open alerts of a rule that has any", ("rule", "level"))
EVENTS = {
    event: Family(f"jobmond_jobs_{event}_total", measures.PER_MINUTE[event].title, type="counter")
    for event in ("submitted", "started")
}
ENDINGS = Family("jobmond_jobs_ended_total", "Jobs that ran and ended", ("outcome",), "counter")

PER_USER = (
    JOBS_BY_STATE["running"], JOBS_BY_STATE["queued"], measures.CORES_USED, measures.CORES_WAITING,
    measures.GPUS_USED, measures.GPUS_WAITING,
)  # fmt: skip
# Measures that are one family, with a label to tell them apart. No job or node is in two of them.
_SPLIT: Mapping[Family, Mapping[str, Measure]] = {
    Family("jobs", "Jobs", ("state",)): JOBS_BY_STATE,
    Family("jobs_queued", "Queued jobs", ("reason",)): measures.WAITING_BY_REASON,
    Family("nodes", "Nodes", ("state",)): measures.NODES_BY_STATE,
    Family("alerts", "Open alerts", ("level",)): measures.ALERTS,
}
_ABOUT = {
    "queue": measures.PER_QUEUE,
    "account": measures.PER_ACCOUNT,
    "gpu": measures.PER_GPU_TYPE,
    "licence": measures.PER_LICENCE,
    "user": PER_USER,
}
# As in Ganglia and in `status`. The whole cluster's figures have names of their own.
_OVERLAPS = {
    **dict.fromkeys(["jobs", "cores_waiting"], "; a job that waits in several queues is in each"),
    **dict.fromkeys(["cores", "cores_free"], "; a node that serves several queues is in each"),
}
# The sum of the nodes' states, and what ENDED and the counters give in another form.
OTHERWISE_GIVEN = frozenset(
    [measures.NODES_TOTAL, *measures.JOBS_BY_OUTCOME.values(), *measures.PER_MINUTE.values()]
)
# By a measure's units: the word for them in its name, the base unit, and the factor.
_BASE_UNITS = {
    "%": ("percent", "ratio", 0.01),
    "ms": ("ms", "seconds", 0.001),
    "minutes": ("minutes", "seconds", 60),
    "hours": ("hours", "seconds", 3600),
    "days": ("days", "seconds", 86400),
    "KiB": ("kib", "bytes", 1 << 10),
    "MiB": ("mib", "bytes", 1 << 20),
    "GiB": ("gib", "bytes", 1 << 30),
    **{unit: (unit, unit, 1) for unit in ("seconds", "bytes", "watts")},
}
_TAKEN_LABELS = ("backend", "job", "instance", "le", "quantile")


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower())


def _plain(prefix: str, measure: Measure) -> Series:
    """In base units, and without the endings that stand for counters and histograms."""
    words = [word for word in _words(measure.name) if word != "total"]
    factor: float = 1
    if measure.units in _BASE_UNITS:
        unit, base, factor = _BASE_UNITS[measure.units]
        words = [*(word for word in words if word not in (unit, base)), base]
    elif words[-2:] == ["per", "minute"]:
        words[-1], factor = "second", 1 / 60
    if not words or words[-1] in ("count", "sum", "bucket"):
        words.append("value")
    return Series(Family("_".join([prefix, *words]), measure.title or measure.name), (), factor)


def _declared(kind: str, measure: Measure) -> Series:
    """One of jobmond's own measures, of the cluster or about a kind of subject."""
    label = "gpu_type" if kind == "gpu" else kind
    topic = "scheduler" if measure in measures.SCHEDULER else label
    prefix = f"jobmond_{topic}" if topic else "jobmond"
    family, values, factor = _plain(prefix, measure)
    for split, members in _SPLIT.items():
        for value in (value for value, member in members.items() if member == measure):
            family, values = split._replace(name=f"{prefix}_{split.name}"), (value,)
    if kind == "licence":
        family = family._replace(name=f"jobmond_licences_{measure.name}".removesuffix("_total"))
    if kind == "queue":
        overlap = _OVERLAPS.get(family.name.removeprefix(f"{prefix}_"), "")
        family = family._replace(help=family.help + overlap)
    labels = (label, *family.labels) if kind else family.labels
    return Series(family._replace(labels=labels), values, factor)


def _all_declared() -> Iterator[tuple[tuple[str, Measure], Series]]:
    whole = (*measures.CLUSTER, *measures.ALERTS.values(), *measures.SCHEDULER)
    for kind, listed in {"": (*whole, *measures.EFFICIENCY), **_ABOUT}.items():
        for measure in listed:
            if measure not in OTHERWISE_GIVEN:
                yield (kind, measure._replace(group="")), _declared(kind, measure)


_DECLARED = dict(_all_declared())
OF_EVERY_BACKEND = (*ALWAYS, DURATION, SKIPPED, COLLECTOR_UP)
OF_SCHEDULERS = (
    *dict.fromkeys(series.family for series in _DECLARED.values()),
    *(ENDED, *EVENTS.values(), ENDINGS, RULE_ALERTS),
)
_TAKEN = {family.name for family in (*OF_EVERY_BACKEND, *OF_SCHEDULERS)}


def series_of(backend: str, measure: Measure) -> Series:
    """A backend's own measure has the backend in its name, since it may mean anything."""
    collector = measure.name.removeprefix("up_")
    if measure == measures.collector_up(collector):
        return Series(COLLECTOR_UP, (collector,))
    kind, subject = measure.subject or ("", "")
    about = (str(subject),) if measure.subject else ()
    if series := _DECLARED.get((kind, measure._replace(group="", subject=None))):
        return series._replace(label_values=(*about, *series.label_values))
    family, _, factor = _plain("_".join(["jobmond", backend, *_words(kind)]), measure)
    if family.name in _TAKEN:  # as with a backend that is named queue
        family = family._replace(name=with_checksum(family.name, family.name).replace("-", "_"))
    label = "_".join(_words(kind))
    if label in _TAKEN_LABELS or not label[:1].isalpha():
        label = "subject"
    return Series(family._replace(labels=(label,) if about else ()), about, factor)
