"""From what a backend has read to a finished Poll."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Callable

from jobmond.analysis import alerts, cluster, overview, unstartable
from jobmond.analysis.poll import Poll
from jobmond.analysis.rates import Rates
from jobmond.analysis.recent import MOST_RUNS, RecentRuns
from jobmond.analysis.rosters import Rosters
from jobmond.analysis.usage import NodeReport, Samples
from jobmond.analysis.verdicts import Judge
from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.errors import ReadError
from jobmond.model import Figures, Job, Snapshot
from jobmond.polling import registry
from jobmond.polling.poller import Reading
from jobmond.toolkit import measures, runs
from jobmond.toolkit.measures import flattened

# Given the scheduler's name, its jobs and the time, gives the nodes' reports by host name.
AskNodes = Callable[[str, Sequence[Job], float], Mapping[str, NodeReport]]


class Analyst:
    """Without `ask_nodes`, it gives no verdicts. `ended` are jobs from before its first poll."""

    def __init__(
        self, backend: Backend, ask_nodes: AskNodes | None = None, ended: Iterable[Job] = ()
    ) -> None:
        self.backend = backend
        self.rosters = Rosters(backend.config)
        self._ask_nodes = ask_nodes
        self._ended_earlier = iter(ended)
        self._judge = Judge(backend.config)
        self._rates = Rates(backend.config[settings.POLL_INTERVAL])
        self._recent = RecentRuns()

    def analyse(self, reading: Reading) -> Poll:
        snapshot, collected = reading.snapshot, reading.collected
        snapshot = dataclasses.replace(
            snapshot,
            figures={},  # jobmond's own go in first
            problems=[*snapshot.problems, *(line for one in collected for line in one.problems)],
            facts=[*snapshot.facts, *(fact for one in collected for fact in one.facts)],
        )
        poll = Poll(self.backend.name, reading.time, reading.as_of, skipped=snapshot.skipped)
        poll = poll._replace(accounted=tuple(one for some in collected for one in some.accounted))
        if self.backend.batch:
            poll = self._as_batch(reading, snapshot, poll)
        else:
            _add_backend_figures(snapshot, reading)
            groups = cluster.by_state(snapshot.jobs or ())
            poll = poll._replace(job_counts=cluster.counts(groups))
        jobs, nodes, figures = snapshot.jobs, snapshot.nodes, snapshot.figures
        return poll._replace(
            jobs=None if jobs is None else tuple(jobs),
            nodes=None if nodes is None else tuple(nodes),
            figures=MappingProxyType({key: one for key, one in figures.items() if one is not None}),
            problems=tuple(snapshot.problems),
        )

    def _as_batch(self, reading: Reading, snapshot: Snapshot, poll: Poll) -> Poll:
        """Completes the snapshot's jobs, nodes and figures, and gives the poll the rest."""
        config, now, figures = self.backend.config, reading.as_of, snapshot.figures
        if snapshot.jobs and snapshot.nodes and not snapshot.skipped:
            snapshot.jobs = unstartable.marked(snapshot.jobs, snapshot.nodes)
        samples = self._samples(snapshot, reading.time)
        efficiency: Figures = {}
        if snapshot.jobs and self._ask_nodes:
            known = samples or Samples("", {}, ())
            snapshot.jobs, efficiency = self._judge.judge(snapshot.jobs, known, now)
            poll = poll._replace(lacks_usage=not samples)
        groups = cluster.by_state(snapshot.jobs or ())
        counts = cluster.counts(groups)
        summary = overview.of_facts(snapshot.facts)
        if snapshot.jobs is not None:
            summary = overview.of_jobs(
                groups, snapshot.nodes, snapshot.facts, config[settings.QUEUE], now
            )
            knows_ends = (
                reading.snapshot.figures.get(measures.JOBS_BY_STATE["failed"], 0) is not None
            )
            figures.update(cluster.job_figures(groups, counts, now))
            figures.update(self.rosters.figures(summary))
            figures.update(self._rates.figures(snapshot.jobs, now, knows_ends))
            accounted = [
                runs.to_job(run) for one in poll.accounted for run in one.runs[-MOST_RUNS:]
            ]
            self._recent.add(
                [*self._ended_earlier, *accounted, *groups["completed"], *groups["failed"]], now
            )
            if snapshot.nodes and knows_ends:
                snapshot.nodes = list(map(self._recent.counted_on, snapshot.nodes))
        if snapshot.nodes is not None:
            figures.update(cluster.node_figures(snapshot.nodes))
        figures.update(efficiency)
        _add_backend_figures(snapshot, reading)
        holding = groups["running"] + groups["suspended"]
        strays = samples.strays(holding) if samples else {}
        summary = summary._replace(strays=samples.named_strays(holding) if samples else ())
        situation = alerts.Situation(
            poll.backend,
            now,
            groups,
            snapshot.nodes or (),
            figures,
            self._recent,
            strays,
            reading.asking_seconds,
        )
        raised = alerts.raised(config, situation)
        for level, measure in measures.ALERTS.items():
            figures[measure] = sum(alert.level == level for alert in raised)
        return poll._replace(
            job_counts=counts,
            overview=summary,
            alerts=tuple(raised),
            knows_strays=bool(samples and samples.has_reports),
        )

    @functools.cached_property
    def _name_on_nodes(self) -> str:
        return registry.name_on_nodes(self.backend)

    def _samples(self, snapshot: Snapshot, now: float) -> Samples | None:
        jobs = snapshot.jobs
        if jobs is None or not self._ask_nodes:
            return None
        try:
            reports = self._ask_nodes(self._name_on_nodes, jobs, now)
        except ReadError as error:
            if jobs:
                snapshot.problems.append(f"the nodes' figures are left out: {error}")
            return None
        names = {node.name for node in snapshot.nodes or ()}
        if reports:
            names.update(*[job.hosts for job in jobs if job.hosts])
        return Samples(self._name_on_nodes, reports, names)


def _add_backend_figures(snapshot: Snapshot, reading: Reading) -> None:
    """A backend may overrule one of jobmond's measures, but not give its name to another one."""
    figures = snapshot.figures
    figures.update({measures.collector_up(one.name): one.is_up for one in reading.collected})
    for own in (reading.snapshot.figures, *(result.figures for result in reading.collected)):
        known = [measure for measure, value in figures.items() if value is not None] if own else []
        by_name = {flattened(measure).name: measure for measure in known}
        for measure, value in own.items():
            name = flattened(measure).name
            first = by_name.setdefault(name, measure)
            if measures.is_reserved(name) or flattened(first) != flattened(measure):
                snapshot.problems.append(
                    f"the figure {name} is refused: another metric has that name; rename it"
                )
            else:
                figures[first] = value
