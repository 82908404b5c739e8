"""What would be sent to Ganglia?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jobmond import assembly
from jobmond.analysis.poll import Poll
from jobmond.demo import nodes as demo_nodes
from jobmond.ganglia import targets
from jobmond.ganglia.encoder import Encoder, encoders
from jobmond.ganglia.gate import Metric, sanitize
from jobmond.notices import Notices
from jobmond.output import Fault, Output
from jobmond.polling.sources.recording import Recording
from jobmond.site import Site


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
    refused_inputs: Sequence[str]
    route: targets.Route
    dmax: int
    obstacle: str | None = None  # what would keep a real run from sending
    prometheus_path: str = ""

    @property
    def metrics(self) -> list[Metric]:
        return [metric for run in self.runs for metric in run.metrics]


class Rehearsal:
    """Pipelines that send nothing. Once they have run, `result` has what they would have sent."""

    def __init__(
        self, site: Site, notices: Notices, route: targets.Route, recording: Recording | None = None
    ) -> None:
        sources = assembly.sources(site, notices)
        if recording:
            sources = list(map(recording.tap, sources))
        runs = list(map(DryRun, encoders(site, [source.backend for source in sources], route)))
        # A dry run opens no socket to gmond, so only the demo has verdicts.
        ask_nodes = demo_nodes.reports if site.options.demo else None
        self.pipelines = [
            assembly.pipeline(site, source, "wait", ask_nodes, [run])
            for source, run in zip(sources, runs)
        ]
        path = site.prometheus_path
        is_stuck = site.options.live and not route.targets and (site.sends_to_ganglia or not path)
        obstacle = targets.no_target(site.config) if is_stuck else None
        dmax = targets.dmax(site.config)
        self.result = Result(runs, notices.failures, route, dmax, obstacle, path)
