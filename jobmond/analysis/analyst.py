"""From what a backend has read to a finished Poll."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Callable

from jobmond.analysis import cluster, unstartable
from jobmond.analysis.poll import Poll
from jobmond.analysis.usage import NodeReport, Samples
from jobmond.analysis.verdicts import Judge
from jobmond.backend import Backend
from jobmond.errors import ReadError
from jobmond.model import Figures, Job, Node
from jobmond.polling import registry
from jobmond.polling.poller import Reading
from jobmond.toolkit import measures

# Given the scheduler's name, its jobs and the time, gives the nodes' reports by host name.
AskNodes = Callable[[str, Sequence[Job], float], Mapping[str, NodeReport]]


class Analyst:
    """Without `ask_nodes`, it gives no verdicts."""

    def __init__(self, backend: Backend, ask_nodes: AskNodes | None = None) -> None:
        self.backend = backend
        self.queues = cluster.Queues(backend.config)
        self._ask_nodes = ask_nodes
        self._judge = Judge(backend.config)

    def analyse(self, reading: Reading) -> Poll:
        snapshot, now = reading.snapshot, reading.as_of
        jobs, nodes, problems = snapshot.jobs, snapshot.nodes, list(snapshot.problems)
        if self.backend.batch and jobs and nodes and not snapshot.skipped:
            jobs = unstartable.marked(jobs, nodes)
        efficiency: Figures = {}
        lacks_usage = False
        if self.backend.batch and jobs and self._ask_nodes:
            try:
                samples = self._samples(self._ask_nodes, jobs, nodes or (), reading.time)
            except ReadError as error:
                problems.append(f"the nodes' figures are left out: {error}")
                samples, lacks_usage = Samples("", {}, ()), True
            jobs, efficiency = self._judge.judge(jobs, samples, now)
        groups = cluster.by_state(jobs or ())
        counts = {state: cluster.count(group) for state, group in groups.items()}
        figures: Figures = {}
        if self.backend.batch and jobs is not None:
            figures.update(cluster.job_figures(groups, counts, now))
            figures.update(self.queues.figures(groups, now))
        if self.backend.batch and nodes is not None:
            figures.update(cluster.node_figures(nodes))
        figures.update(efficiency)
        figures.update({measures.collector_up(one.name): one.is_up for one in reading.collected})
        _add_backends_own(figures, snapshot.figures, problems)
        for collected in reading.collected:
            problems += collected.problems
            _add_backends_own(figures, collected.figures, problems)
        return Poll(
            self.backend.name,
            reading.time,
            now,
            jobs=None if jobs is None else tuple(jobs),
            nodes=None if nodes is None else tuple(nodes),
            figures=MappingProxyType({key: one for key, one in figures.items() if one is not None}),
            job_counts=MappingProxyType(counts),
            problems=tuple(problems),
            skipped=snapshot.skipped,
            lacks_usage=lacks_usage,
            accounted=tuple(one for some in reading.collected for one in some.accounted),
        )

    @functools.cached_property
    def _name_on_nodes(self) -> str:
        return registry.name_on_nodes(self.backend)

    def _samples(
        self, ask_nodes: AskNodes, jobs: Sequence[Job], nodes: Sequence[Node], now: float
    ) -> Samples:
        reports = ask_nodes(self._name_on_nodes, jobs, now)
        names = {node.name for node in nodes}.union(*(job.hosts for job in jobs))
        return Samples(self._name_on_nodes, reports, names)


def _add_backends_own(figures: Figures, own: Figures, problems: list[str]) -> None:
    """A backend may overrule one of jobmond's measures, but not give its name to another one."""
    taken = {measure.name: measure for measure, value in figures.items() if value is not None}
    for measure, value in own.items():
        if measures.is_reserved(measure.name) or taken.setdefault(measure.name, measure) != measure:
            problems.append(
                f"the figure {measure.name} is refused: another metric has that name; rename it"
            )
        else:
            figures[measure] = value
