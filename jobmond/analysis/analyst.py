"""From what a backend has read to a finished Poll."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from types import MappingProxyType

from jobmond.analysis import (
    alerts,
    bookings,
    cluster,
    down_hosts,
    emptying,
    openings,
    overview,
    places,
    shortage,
    unstartable,
)
from jobmond.analysis.cluster import Bundles, ByState
from jobmond.analysis.judge import Judge
from jobmond.analysis.node_watch import NodeWatch
from jobmond.analysis.poll import Poll
from jobmond.analysis.rates import Rates
from jobmond.analysis.recent import MOST_RUNS, RecentRuns
from jobmond.analysis.rosters import Rosters
from jobmond.analysis.tally import Tally
from jobmond.analysis.usage import FromNodes, Samples
from jobmond.backend import Backend, Finding
from jobmond.config import settings
from jobmond.model import Figures, Job, Node, Snapshot
from jobmond.polling.poller import Reading
from jobmond.toolkit import measures, runs
from jobmond.toolkit.measures import flattened


class Analyst:
    """Analyses one backend's polls, and remembers what it needs from one to the next."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.rosters = Rosters(backend.config)
        self.watch = NodeWatch(backend.config)
        self._judge = Judge(backend.config)
        self._rates = Rates(backend.config[settings.POLL_INTERVAL])
        self._recent = RecentRuns()
        self._shortage = shortage.Marker()
        self._tally = Tally()

    def analyse(
        self,
        reading: Reading,
        from_nodes: FromNodes | None = None,
        ended: Sequence[Job] = (),
        troubles: Sequence[Finding] = (),
    ) -> Poll:
        """Without `from_nodes`, there are no verdicts. `ended` are jobs from before this poll.

        `troubles` are those of the outputs.
        """
        snapshot, collected = reading.snapshot, reading.collected
        snapshot = dataclasses.replace(
            snapshot,
            figures={},  # jobmond's own go in first
            problems=snapshot.problems + [line for part in collected for line in part.problems],
            facts=snapshot.facts + [fact for part in collected for fact in part.facts],
        )
        accounted = tuple(stretch for part in collected for stretch in part.accounted)
        poll = Poll(self.backend.name, reading.time, reading.as_of, accounted=accounted)
        if self.backend.batch:
            if ended:
                self._recent.add(ended, reading.as_of)
            poll = poll._replace(alerts=tuple(alerts.of_findings(self.backend.config, troubles)))
            poll = self._as_batch(reading, snapshot, poll, from_nodes)
        else:
            _add_backend_figures(snapshot, reading)
            poll = poll._replace(job_counts=cluster.counts(cluster.by_state(snapshot.jobs or ())))
        known = {measure: value for measure, value in snapshot.figures.items() if value is not None}
        return poll._replace(
            jobs=None if snapshot.jobs is None else tuple(snapshot.jobs),
            nodes=None if snapshot.nodes is None else tuple(snapshot.nodes),
            figures=MappingProxyType(known),
            problems=tuple(snapshot.problems),
            skipped=snapshot.skipped,
        )

    def _as_batch(
        self, reading: Reading, snapshot: Snapshot, poll: Poll, from_nodes: FromNodes | None
    ) -> Poll:
        """Completes the snapshot's jobs, nodes and figures, and gives the poll the rest."""
        if snapshot.jobs:
            snapshot.jobs = self.backend.with_facts(snapshot.jobs, snapshot.facts)
        if snapshot.jobs and snapshot.nodes and not snapshot.skipped:
            snapshot.jobs = unstartable.marked(snapshot.jobs, snapshot.nodes)
            snapshot.jobs = self._shortage.marked(snapshot.jobs, snapshot.nodes, snapshot.facts)
        if snapshot.jobs and snapshot.nodes:
            snapshot.jobs = down_hosts.marked(snapshot.jobs, snapshot.nodes)
        samples, efficiency = Samples("", {}, ()), Figures()
        if from_nodes:
            samples = _samples(snapshot, from_nodes)
            if snapshot.jobs:
                snapshot.jobs, efficiency = self._judge.judge(snapshot.jobs, samples, poll.as_of)
                poll = poll._replace(lacks_usage=bool(from_nodes.failure))
        groups = cluster.by_state(snapshot.jobs or ())
        bundles = cluster.by_state(self._tally.of(snapshot.jobs or ()))
        poll = poll._replace(job_counts=cluster.counts(bundles), knows_strays=samples.has_reports)
        present = [part for part in reading.collected if not part.is_absent]
        answering = {alerts.name_of(part): bool(part.is_up) for part in present}
        poll = poll._replace(answering=answering, reporting_nodes=samples.reporting_nodes)
        if snapshot.nodes:
            queued = groups["queued"]
            snapshot.nodes = bookings.marked(snapshot.nodes, queued, snapshot.facts, poll.as_of)
            snapshot.nodes = self._for_maintenance(snapshot, snapshot.nodes, poll.as_of)
        if snapshot.jobs is None:
            poll = poll._replace(overview=overview.of_facts(snapshot.facts))
        else:
            poll = self._count_jobs(reading, snapshot, poll, groups, bundles)
        if snapshot.nodes is not None:
            snapshot.figures.update(cluster.node_figures(snapshot.nodes))
        snapshot.figures.update(efficiency)
        _add_backend_figures(snapshot, reading)
        return self._raise_alerts(reading, snapshot, poll, groups, samples)

    def _for_maintenance(self, snapshot: Snapshot, nodes: list[Node], now: float) -> list[Node]:
        config = self.backend.config
        # A reservation is often named after its owner or its work.
        shows_names = not (config[settings.HIDE_OWNERS] or config[settings.HIDE_JOB_NAMES])
        nodes = bookings.with_maintenance(nodes, snapshot.facts, now, shows_names)
        sees_all_jobs = not (config[settings.QUEUE] or snapshot.skipped)
        return emptying.marked(nodes, snapshot.jobs or (), now, sees_all_jobs)

    def _count_jobs(
        self, reading: Reading, snapshot: Snapshot, poll: Poll, groups: ByState, bundles: Bundles
    ) -> Poll:
        now, queues = poll.as_of, self.backend.config[settings.QUEUE]
        summary = overview.of_jobs(bundles, snapshot.nodes, snapshot.facts, queues, now)
        if snapshot.nodes and not (queues or snapshot.skipped):  # or a job in the way may be unseen
            summary = summary._replace(openings=openings.of(snapshot.nodes, groups["queued"], now))
        knows_ends = reading.snapshot.figures.get(measures.JOBS_BY_STATE["failed"], 0) is not None
        snapshot.figures.update(cluster.job_figures(bundles, poll.job_counts, now))
        snapshot.figures.update(self.rosters.figures(summary))
        snapshot.figures.update(self._rates.figures(snapshot.jobs or (), now, knows_ends))
        accounted = [run for stretch in poll.accounted for run in stretch.runs[-MOST_RUNS:]]
        ended = [*map(runs.to_job, accounted), *groups["completed"], *groups["failed"]]
        self._recent.add(ended, now)
        if snapshot.nodes and knows_ends:
            snapshot.nodes = list(map(self._recent.counted_on, snapshot.nodes))
        in_line = places.of(groups["queued"], groups["running"] + groups["suspended"])
        poll = poll._replace(totals=MappingProxyType(dict(self._rates.totals)))
        return poll._replace(overview=summary, places=MappingProxyType(in_line))

    def _raise_alerts(
        self, reading: Reading, snapshot: Snapshot, poll: Poll, groups: ByState, samples: Samples
    ) -> Poll:
        holding = groups["running"] + groups["suspended"]
        if snapshot.nodes:
            poll = poll._replace(has_watched_nodes=self.watch.is_watching(poll.as_of))
            self.watch.see(snapshot.nodes, poll.as_of)
        situation = alerts.Situation(
            poll.backend,
            poll.as_of,
            groups,
            snapshot.nodes or (),
            snapshot.figures,
            self._recent,
            samples.strays(holding),
            reading.asking_seconds,
            samples.missing_gpus(),
            self.watch,
            reading.collected,
        )
        raised = alerts.raised(self.backend.config, situation, poll.alerts)
        for level, measure in measures.ALERTS.items():
            snapshot.figures[measure] = sum(alert.level == level for alert in raised)
        summary = poll.overview._replace(strays=samples.named_strays(holding))
        return poll._replace(overview=summary, alerts=tuple(raised))


def _samples(snapshot: Snapshot, from_nodes: FromNodes) -> Samples:
    if from_nodes.failure and snapshot.jobs:
        snapshot.problems.append(f"the nodes' figures are left out: {from_nodes.failure}")
    names = {node.name for node in snapshot.nodes or ()}
    if from_nodes.reports:
        names.update(*[job.hosts for job in snapshot.jobs or () if job.hosts])
    return Samples(from_nodes.scheduler, from_nodes.reports, names)


def _add_backend_figures(snapshot: Snapshot, reading: Reading) -> None:
    """A backend may overrule one of jobmond's measures, but not give its name to another one."""
    figures = snapshot.figures
    figures.update({measures.collector_up(part.name): part.is_up for part in reading.collected})
    for own in (reading.snapshot.figures, *(part.figures for part in reading.collected)):
        known = [measure for measure, value in figures.items() if value is not None] if own else []
        by_name = {flattened(measure).name: measure for measure in known}
        for measure, value in own.items():
            name = flattened(measure).name
            first = by_name.setdefault(name, measure)
            if measures.is_reserved(name) or flattened(first) != flattened(measure):
                cause = "another metric has that name; rename it"
                snapshot.problems.append(f"the figure {name} is refused: {cause}")
            else:
                figures[first] = value
