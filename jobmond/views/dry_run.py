"""What a dry run would have sent: as a table, JSON, gmetric commands or Prometheus's text."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence

from jobmond.analysis.poll import Poll
from jobmond.config.setting import Config
from jobmond.ganglia.gate import Metric
from jobmond.ganglia.wire import TMAX
from jobmond.prometheus import text as prometheus
from jobmond.queries.dry_run import DryRun, Result
from jobmond.toolkit import measures
from jobmond.toolkit.screen import Screen
from jobmond.views import headline
from jobmond.views.json_objects import job_object, node_object

MAIN = (
    measures.JOBS_BY_STATE["running"], measures.JOBS_BY_STATE["queued"], measures.CORES_TOTAL,
    measures.CORES_USED, measures.CORES_FREE, measures.CORES_WAITING, measures.NODES_TOTAL,
    measures.NODES_BY_STATE["down"], measures.WAIT_LONGEST, measures.UP,
)  # fmt: skip
TOUR_ROWS = 3


def as_table(result: Result, screen: Screen, wants_all: bool) -> str:
    """On a terminal, only the main graphs. Records are folded anywhere, unless all are wanted."""
    parts = [_headline(poll, screen) for poll in _batch_polls(result)]
    graphs, records = _graphs(result.metrics), _records(result.metrics)
    shown, examples = graphs, records
    if not wants_all:
        examples = [record for run in result.runs for record in _first_job(run)]
        if screen.width:
            shown = [graph for run in result.runs for graph in _main_graphs(run)]
    lines = [(name, value, label.units) for name, value, label in shown]
    parts.append(screen.table([("GRAPH", "VALUE", "UNITS"), *lines], right={1}, spare=[2]))
    if examples:
        pairs = [(name, value) for name, value, _ in examples]
        parts.append(screen.table([("RECORD", "VALUE"), *pairs], wraps=[1] if wants_all else []))
    is_partial = len(shown) + len(examples) < len(result.metrics)
    parts.append(screen.prose(_would_go(result, is_partial)))
    if result.prometheus_path:
        written = f"A real run would write {result.prometheus_path}; see --format prometheus."
        parts.append(screen.prose(written))
    if result.obstacle:
        parts.append(screen.prose(f"A real run would have {result.obstacle}"))
    return "\n\n".join(parts)


def as_tour(result: Result, screen: Screen) -> str:
    """What jobmond is for, on one screen: the first scheduler's queue, trouble and waste."""
    polls = _batch_polls(result)
    if not polls:
        return as_table(result, screen, wants_all=False)
    poll = polls[0]
    alerts = [(alert.level.upper(), alert.text) for alert in poll.alerts[:TOUR_ROWS]]
    more_alerts = len(poll.alerts) - len(alerts)
    wasteful = [job for job in poll.jobs or () if job.verdicts]
    worst = sorted(wasteful, key=lambda job: -(job.waste_score or 0))[:TOUR_ROWS]
    waste = [(job.id, job.owner, job.name, job.verdicts[0].text) for job in worst]
    parts = [
        _headline(poll, screen),
        screen.table(alerts + [("", f"and {more_alerts} more")] * bool(more_alerts), wraps=[1]),
        screen.table([("WASTEFUL", "USER", "NAME", "VERDICT"), *waste], wraps=[3]) if waste else "",
        screen.prose(_would_go(result, is_partial=True)),
        screen.prose("Try these with --demo: status, alerts, nodes, jobs --wasteful, report."),
    ]
    return "\n\n".join(filter(None, parts))


def _batch_polls(result: Result) -> list[Poll]:
    return [run.poll for run in result.runs if run.is_batch and not run.poll.error]


def _headline(poll: Poll, screen: Screen) -> str:
    return screen.prose(f"{poll.backend}: {headline.sentences(poll)}")


def _would_go(result: Result, is_partial: bool) -> str:
    counts = f"{len(_graphs(result.metrics))} graphs and {len(_records(result.metrics))} records"
    targets = ", ".join(str(target.address) for target in result.route.targets) or "Ganglia"
    more = "; --all lists each" if is_partial else ""
    return f"Dry run: {counts} would go to {targets}{more}. Nothing was sent."


def _graphs(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.label.type != "string"]


def _records(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.label.type == "string"]


def _main_graphs(run: DryRun) -> list[Metric]:
    if not run.is_batch:
        return _graphs(run.metrics)[: len(MAIN) // 2]
    names = {f"jobmond_{run.poll.backend}_{measure.name}" for measure in MAIN}
    return [metric for metric in run.metrics if metric.name in names]


def _first_job(run: DryRun) -> list[Metric]:
    return [record for record in _records(run.metrics) if "_job_0_" in record.name][:1]


def as_json(result: Result) -> str:
    polls = [run.poll for run in result.runs]
    failures = [poll.failure for poll in polls if poll.failure]
    warnings = [line for poll in polls for line in poll.warnings]
    document = {
        "jobs": [job_object(poll, job) for poll in polls for job in poll.jobs or ()],
        "nodes": [node_object(poll, node) for poll in polls for node in poll.nodes or ()],
        "metrics": list(map(_metric_object, result.metrics)),
        "problems": [*result.refused_inputs, *failures, *warnings],
    }
    return json.dumps(document)


def _metric_object(metric: Metric) -> dict[str, object]:
    return {"name": metric.name, "value": metric.value, **metric.label._asdict()}


def as_gmetric(result: Result) -> str:
    lines = []
    for flags in map(_metric_object, result.metrics):
        flags.update(spoof=result.route.spoof, slope="both", tmax=TMAX, dmax=result.dmax)
        words = [f"--{flag}={text}" for flag, text in flags.items() if text not in ("", None)]
        lines.append(shlex.join(["gmetric", *words]))
    return "\n".join(lines)


def as_prometheus(result: Result, config: Config) -> tuple[str, list[str]]:
    """Also gives warnings."""
    samples, warnings = [], []
    for poll in (run.poll for run in result.runs):
        figures, left_out = prometheus.figures(poll, config)
        succeeded = None if poll.error else poll.time
        samples += prometheus.health(poll.backend, config, not poll.error, poll.time, succeeded)
        samples += figures
        warnings += [f"{poll.backend}: {line}" for line in left_out]
    return prometheus.written(samples), warnings
