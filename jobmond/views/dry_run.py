"""The output of a dry run, which prints what would have been sent."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.analysis.poll import Poll
from jobmond.ganglia.encoder import Encoder
from jobmond.ganglia.gate import Metric, sanitize
from jobmond.ganglia.targets import Route
from jobmond.ganglia.wire import TMAX
from jobmond.output import Fault, Output
from jobmond.toolkit import measures
from jobmond.toolkit.screen import Screen
from jobmond.views import headline
from jobmond.views.json_objects import job_object, node_object

MAIN = (
    measures.JOBS_BY_STATE["running"],
    measures.JOBS_BY_STATE["queued"],
    measures.CORES_TOTAL,
    measures.CORES_USED,
    measures.CORES_FREE,
    measures.CORES_WAITING,
    measures.NODES_TOTAL,
    measures.NODES_BY_STATE["down"],
    measures.WAIT_LONGEST,
    measures.UP,
)


class DryRun(Output):
    """Keeps the last poll, and the metrics that Ganglia would have got."""

    name = "the dry run"
    poll: Poll
    metrics: list[Metric]

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.is_batch = encoder.backend.batch

    def take(self, poll: Poll) -> Sequence[Fault]:
        self.poll, self.metrics = poll, sanitize(self._encoder.encode(poll))
        return ()


class Result(NamedTuple):
    runs: Sequence[DryRun]
    unread: Sequence[str]  # inputs that were refused
    route: Route
    dmax: int
    hindrance: str | None = None  # what would keep a real run from sending
    screen: Screen = Screen()
    wants_all: bool = False

    @property
    def metrics(self) -> list[Metric]:
        return [metric for run in self.runs for metric in run.metrics]


def as_table(result: Result) -> str:
    """On a terminal, only the main graphs. Records are folded anywhere, unless all are wanted."""
    screen, parts = result.screen, []
    for run in result.runs:
        if run.is_batch and not run.poll.error:
            parts.append(screen.prose(f"{run.poll.backend}: {headline.sentences(run.poll)}"))
    graphs = [one for one in result.metrics if one.label.type != "string"]
    records = [one for one in result.metrics if one.label.type == "string"]
    is_brief = screen.width and not result.wants_all
    shown = [one for run in result.runs for one in _main_graphs(run)] if is_brief else graphs
    lines = [(name, value, label.units) for name, value, label in shown]
    parts.append(screen.table([("GRAPH", "VALUE", "UNITS"), *lines], right={1}, spare=[2]))
    examples = (
        records if result.wants_all else [one for run in result.runs for one in _examples(run)]
    )
    if examples:
        pairs = [one[:2] for one in examples]
        parts.append(
            screen.table([("RECORD", "VALUE"), *pairs], wraps=[1] if result.wants_all else [])
        )
    targets = ", ".join(str(target.address) for target in result.route.targets)
    is_folded = len(shown) + len(examples) < len(graphs) + len(records)
    parts.append(
        screen.prose(
            f"Dry run: {len(graphs)} graphs and {len(records)} records would go to "
            f"{targets or 'Ganglia'}{'; --all lists each' * is_folded}. Nothing was sent."
        )
    )
    if result.hindrance:
        parts.append(screen.prose(f"A real run would have {result.hindrance}"))
    return "\n\n".join(parts)


def _main_graphs(run: DryRun) -> list[Metric]:
    graphs = [one for one in run.metrics if one.label.type != "string"]
    names = {f"jobmond_{run.poll.backend}_{measure.name}" for measure in MAIN}
    return (
        [one for one in graphs if one.name in names] if run.is_batch else graphs[: len(MAIN) // 2]
    )


def _examples(run: DryRun) -> list[Metric]:
    return [one for one in run.metrics if one.label.type == "string" and "_job_0_" in one.name][:1]


def as_json(result: Result) -> str:
    polls = [run.poll for run in result.runs]
    failures = [poll.failure for poll in polls if poll.failure]
    return json.dumps(
        {
            "jobs": [job_object(poll, job) for poll in polls for job in poll.jobs or ()],
            "nodes": [node_object(poll, one) for poll in polls for one in poll.nodes or ()],
            "metrics": [
                {"name": name, "value": value, **label._asdict()}
                for name, value, label in result.metrics
            ],
            "problems": [*result.unread, *failures, *(p for poll in polls for p in poll.warnings)],
        }
    )


def as_gmetric(result: Result) -> str:
    lines = []
    for name, value, label in result.metrics:
        flags = {"name": name, "value": value, **label._asdict(), "spoof": result.route.spoof}
        flags.update(slope="both", tmax=TMAX, dmax=result.dmax)
        words = [f"--{flag}={text}" for flag, text in flags.items() if text not in ("", None)]
        lines.append(shlex.join(["gmetric", *words]))
    return "\n".join(lines)


FORMATS = {"table": as_table, "json": as_json, "gmetric": as_gmetric}
