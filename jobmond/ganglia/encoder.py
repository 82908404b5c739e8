"""All the metrics of one poll of one backend, in the order in which they are sent."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from jobmond.analysis.cluster import ByState, by_state
from jobmond.analysis.poll import Poll
from jobmond.backend import Backend
from jobmond.config import settings, verdict_settings
from jobmond.ganglia import catalogue, targets
from jobmond.ganglia.cap import StringBudget, by_claim, kept_from
from jobmond.ganglia.drafts import Draft, Drafts, finished
from jobmond.ganglia.gate import Metric, sanitize
from jobmond.ganglia.records import encode_job, overview
from jobmond.ganglia.records import nodes as node_records
from jobmond.model import STATES_IN_ORDER, Job, Measure, Node
from jobmond.site import Site
from jobmond.toolkit import measures
from jobmond.toolkit.memo import JobMemo, Memo

Record = tuple[Metric, ...]  # the chunks of one job, without what changes at every poll


def encoders(site: Site, backends: Sequence[Backend], route: targets.Route) -> list[Encoder]:
    """One for each backend. They share the cap, and the first that may has Job Monarch's names."""
    config = site.config
    owner = next((backend for backend in backends if backend.monarch), None)
    # A poll's strings may be sent until the next one begins. Then they expire, and are deleted.
    kept = config[settings.POLL_INTERVAL] + targets.dmax(config) + targets.cleanup_seconds(config)
    names = [backend.name for backend in backends]
    budget = StringBudget(targets.string_cap(config, route), names, kept)
    return [Encoder(backend, backend is owner, site.domain, budget) for backend in backends]


class Encoder:
    def __init__(
        self, backend: Backend, owns_monarch: bool, domain: str, budget: StringBudget
    ) -> None:
        self.backend = backend
        self.owns_monarch = owns_monarch
        self.domain = domain
        self.budget = budget
        interval = backend.config[settings.POLL_INTERVAL]
        self.held = budget.held[backend.name]
        self._jobs = encode_job.JobEncoder(backend.name, owns_monarch, domain, interval)
        self._label = catalogue.label(backend.name, measures.JOB_RECORD)
        self._kept = JobMemo(self._record_of)
        self._rotates = owns_monarch and backend.config[settings.MONARCH_ARCHIVER]
        self._polls = 0
        self._node_item = Memo(node_records.node_item)
        self.place_of_records = slice(0, 0)  # among the metrics of the last good poll

    def up(self, good: bool) -> list[Metric]:
        """All that a failed poll sends: the graphs get a gap, and no cluster looks idle."""
        return [catalogue.up(self.backend, good)]

    def metric(self, measure: Measure, value: str | float) -> Metric:
        return catalogue.metric(self.backend.name, measure, value)

    def encode(self, poll: Poll) -> list[Metric]:
        return list(self.drafts(poll))

    def drafts(self, poll: Poll) -> Drafts:
        if poll.error:
            return Drafts(finished(self.up(False)))
        now = poll.time
        # A site's figure that cannot be sent has to fail here, before half of the poll has left.
        metrics = sanitize(self.metric(*figure) for figure in poll.figures.items())
        heartbeats = [self.metric(measures.HEARTBEAT, str(int(now)))]
        # Without the jobs, Job Monarch's heartbeat would tell its archiver that all have ended.
        if self.owns_monarch and poll.jobs is not None:
            heartbeats.append(self._monarch(measures.HEARTBEAT, str(int(now))))
            metrics.append(self._monarch(catalogue.MONARCH_RUNNING, poll.job_counts["running"]))
            metrics.append(self._monarch(catalogue.MONARCH_QUEUED, poll.job_counts["queued"]))

        with self.budget.lock:
            records, omitted = self._records(poll, heartbeats)
        # gmond keeps one record of a name, and readers would miss the other for ever.
        distinct = list({draft[1][0]: draft for draft in records}.values())
        records, skipped = distinct, poll.skipped + len(records) - len(distinct)
        self.place_of_records = slice(len(metrics), len(metrics) + len(records))

        closing = self.up(True)
        if not self.backend.on_every_node:
            closing.append(self.metric(measures.POLL_SECONDS, poll.seconds))
            closing.append(self.metric(measures.RECORDS_SKIPPED, skipped))
            closing.append(self.metric(measures.RECORDS_OMITTED, omitted))
            packets = 2 * (len(metrics) + len(records) + len(closing) + 1 + len(heartbeats))
            closing.append(self.metric(measures.PACKETS_SENT, packets))
        closing += heartbeats  # last, so that a reader who sees them has the whole poll
        return Drafts(finished(metrics) + records + finished(closing))

    def _records(self, poll: Poll, heartbeats: Sequence[Metric]) -> tuple[list[Draft], int]:
        """The strings that fit the cap, and the number of jobs left out."""
        name = self.backend.name
        most_held = self.budget.most_held(name)
        room = self.budget.allowance(name) - len(heartbeats)
        nodes = self._node_strings(poll.nodes or (), poll.time, room / 2)
        nodes += self._overview_strings(poll, room / 2 - len(nodes))
        self._note(finished([*heartbeats, *nodes]))
        self._kept.next_poll()
        groups = by_state(poll.jobs or ())
        jobs, omitted = self._job_strings(groups, poll, room - len(nodes), most_held)
        if omitted:  # only then is it worth sorting them
            groups = {state: by_claim(state, group) for state, group in groups.items()}
            jobs, omitted = self._job_strings(groups, poll, room - len(nodes), most_held)
        self._note(jobs)
        self._polls += 1
        self.budget.used[name] = len(heartbeats) + len(nodes) + len(jobs)
        return finished(nodes) + jobs, omitted

    def _note(self, strings: Sequence[Draft]) -> None:
        if self.budget.cap is not None:
            self.held.note([metric[0] for _, metric, _ in strings])

    def _job_strings(
        self, groups: ByState, poll: Poll, room: float, most_held: float
    ) -> tuple[list[Draft], int]:
        drafts: list[Draft] = []
        omitted = 0
        new_names = most_held - len(self.held.until)  # how many more gmond may be given
        turnover = 0 if room == math.inf else max(most_held - room, 0)
        for state in STATES_IN_ORDER:
            own_names = new_names - turnover * kept_from(state)
            jobs, records, new = self._fitting(groups[state], room - len(drafts), own_names)
            omitted, new_names = omitted + len(groups[state]) - len(jobs), new_names - new
            start = encode_job.start(state, poll.time)
            places = poll.places if state == "queued" else {}
            for job, record in zip(jobs, records):
                end = encode_job.ending(places[job.id]) if places and job.id in places else ""
                if len(record) == 1:
                    drafts.append((start, record[0], end))
                else:
                    drafts += self._in_chunks(start, record, end)
        return drafts, omitted

    def _fitting(
        self, jobs: list[Job], room: float, new_names: float
    ) -> tuple[list[Job], list[Record], int]:
        """The jobs that get a record; those records; and how many names are new to gmond."""
        held = self.held.until
        if len(jobs) <= room:  # then most likely all do
            records = self._kept.of_all(jobs)
            chunks = list(itertools.chain.from_iterable(records))
            new = len([chunk for chunk in chunks if chunk[0] not in held])
            if len(chunks) <= room and new <= max(new_names, 0):
                return jobs, records, new
        chosen, records, all_new = [], [], 0
        for job in jobs:
            if room <= 0:
                break
            if new_names <= all_new and self._jobs.name(job, 0) not in held:
                continue
            record = self._kept(job)
            new = len([chunk for chunk in record if chunk[0] not in held])
            if len(record) <= room and (not new or all_new + new <= new_names):
                chosen.append(job)
                records.append(record)
                room, all_new = room - len(record), all_new + new
        return chosen, records, all_new

    def _record_of(self, job: Job) -> Record:
        return tuple([Metric(name, body, self._label) for name, body in self._jobs.chunks(job)])

    def _in_chunks(self, start: str, record: Record, end: str) -> Iterator[Draft]:
        """For Job Monarch's archiver, each body moves one chunk further on at each poll."""
        steps = self._polls if self._rotates else 0
        for number, chunk in enumerate(record):
            source = (number - steps) % len(record)
            yield start, chunk._replace(value=record[source].value), "" if source else end

    def _node_strings(self, nodes: Sequence[Node], now: float, room: float) -> list[Metric]:
        metrics = []
        down = [node.name for node in nodes if node.state == "down"]
        offline = [node.name for node in nodes if node.drained or node.state == "offline"]
        for measure, names in (catalogue.MONARCH_DOWN, down), (catalogue.MONARCH_OFFLINE, offline):
            if self.owns_monarch and names:
                value = node_records.monarch_list(names, self.domain, now)
                metrics.append(self._monarch(measure, value))
        self._node_item.next_poll()
        notes = list(filter(None, map(node_records.node_note, nodes)))
        items = list(map(self._node_item, nodes))
        for number, chunk in enumerate(node_records.node_chunks(items, notes, self.domain, now)):
            measure = measures.NODE_RECORDS._replace(name=f"nodes_{number}")
            metrics.append(self.metric(measure, chunk))
        return metrics if len(metrics) <= room else metrics[: max(int(room), 0)]

    def _overview_strings(self, poll: Poll, room: float) -> list[Metric]:
        gpu_weight = self.backend.config[verdict_settings.GPU_WEIGHT]  # for the page's legend
        return [
            self.metric(measures.OVERVIEW._replace(name=f"overview_{number}"), chunk)
            for number, chunk in enumerate(overview.chunks(poll, gpu_weight, room))
            if number + 1 <= room
        ]

    def _monarch(self, measure: Measure, value: str | float) -> Metric:
        label = catalogue.label(self.backend.name, measure)
        return Metric(catalogue.MONARCH + measure.name, value, label)
