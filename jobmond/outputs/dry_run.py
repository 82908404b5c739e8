"""The output of a dry run, which prints what would have been sent."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.analysis.poll import Poll
from jobmond.outputs import Fault, Output
from jobmond.outputs.ganglia.encoder import Encoder
from jobmond.outputs.ganglia.gate import Metric, sanitize
from jobmond.outputs.ganglia.targets import Route
from jobmond.outputs.ganglia.wire import TMAX
from jobmond.outputs.json_objects import job_object, node_object
from jobmond.toolkit.terminal import printable, table


class DryRun(Output):
    """Keeps the last poll, and the metrics that Ganglia would have got."""

    name = "the dry run"
    poll: Poll
    metrics: list[Metric]

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def take(self, poll: Poll) -> Sequence[Fault]:
        self.poll, self.metrics = poll, sanitize(self._encoder.encode(poll))
        return ()


class Result(NamedTuple):
    runs: Sequence[DryRun]
    unread: Sequence[str]  # inputs that were refused
    route: Route
    dmax: int
    hindrance: str | None = None  # what would keep a real run from sending

    @property
    def metrics(self) -> list[Metric]:
        return [metric for run in self.runs for metric in run.metrics]


def as_table(result: Result) -> str:
    metrics = result.metrics
    numbers = [(n, value, label.units) for n, value, label in metrics if label.type != "string"]
    strings = [(name, value) for name, value, label in metrics if label.type == "string"]
    targets = ", ".join(str(target.address) for target in result.route.targets)
    parts = [
        table([("RECORD", "VALUE"), *strings]) if strings else "",
        table([("GRAPH", "VALUE", "UNITS"), *numbers], right={1}),
        f"Dry run: {len(numbers)} graphs and {len(strings)} records would go to "
        f"{printable(targets) or 'Ganglia'}. Nothing was sent.",
        result.hindrance and printable(f"A real run would have {result.hindrance}"),
    ]
    return "\n\n".join(filter(None, parts))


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
