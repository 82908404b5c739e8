"""All the metrics of one poll of one backend, in the order in which they are sent."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond.analysis.cluster import by_state
from jobmond.analysis.poll import Poll
from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.model import STATES_IN_ORDER, Job, Measure, Node
from jobmond.outputs.ganglia import catalogue
from jobmond.outputs.ganglia.gate import Metric, sanitize
from jobmond.outputs.ganglia.records import encode_job
from jobmond.outputs.ganglia.records import nodes as node_records
from jobmond.toolkit import measures
from jobmond.toolkit.memo import Memo


class StringBudget:
    """Backends share the cap on strings. Each has an equal part, and what the others leave."""

    def __init__(self, cap: int | None, backends: Sequence[str]) -> None:
        self.cap = cap
        self.used = dict.fromkeys(backends, (cap or 0) // len(backends))

    def allowance(self, backend: str) -> float:
        if self.cap is None:
            return float("inf")
        others = sum(self.used.values()) - self.used[backend]
        return max(self.cap // len(self.used), self.cap - others)


class Encoder:
    def __init__(
        self, backend: Backend, owns_monarch: bool, domain: str, budget: StringBudget
    ) -> None:
        self.backend = backend
        self.owns_monarch = owns_monarch
        self.domain = domain
        self.budget = budget
        interval = backend.config[settings.POLL_INTERVAL]
        self._chunks = Memo(
            encode_job.JobEncoder(backend.name, owns_monarch, domain, interval).chunks
        )
        self._node_item = Memo(node_records.node_item)
        self.place_of_records = slice(0, 0)  # among the metrics of the last good poll

    def up(self, good: bool) -> list[Metric]:
        """All that a failed poll sends: the graphs get a gap, and no cluster looks idle."""
        return [catalogue.up(self.backend, good)]

    def metric(self, measure: Measure, value: str | float) -> Metric:
        return catalogue.metric(self.backend.name, measure, value)

    def encode(self, poll: Poll) -> list[Metric]:
        if poll.error:
            return self.up(False)
        now = poll.time
        # A site's figure that cannot be sent has to fail here, before half of the poll has left.
        metrics = sanitize(self.metric(one, value) for one, value in poll.figures.items())
        heartbeats = [self.metric(measures.HEARTBEAT, str(int(now)))]
        # Without the jobs, Job Monarch's heartbeat would tell its archiver that all have ended.
        if self.owns_monarch and poll.jobs is not None:
            heartbeats.append(self._monarch(measures.HEARTBEAT, str(int(now))))
            metrics.append(self._monarch(catalogue.MONARCH_RUNNING, poll.job_counts["running"]))
            metrics.append(self._monarch(catalogue.MONARCH_QUEUED, poll.job_counts["queued"]))

        room = self.budget.allowance(self.backend.name) - len(heartbeats)
        nodes = self._node_strings(poll.nodes or (), now, room / 2)
        jobs, omitted = self._job_strings(poll.jobs or (), now, room - len(nodes))
        self.budget.used[self.backend.name] = len(heartbeats) + len(nodes) + len(jobs)
        self.place_of_records = slice(len(metrics), len(metrics) + len(nodes) + len(jobs))
        metrics += nodes + jobs + self.up(True)

        if not self.backend.on_every_node:
            metrics.append(self.metric(measures.POLL_SECONDS, poll.seconds))
            metrics.append(self.metric(measures.RECORDS_SKIPPED, poll.skipped))
            metrics.append(self.metric(measures.RECORDS_OMITTED, omitted))
            metrics.append(
                self.metric(measures.PACKETS_SENT, 2 * (len(metrics) + 1 + len(heartbeats)))
            )
        return metrics + heartbeats  # last, so that a reader who sees them has the whole poll

    def _job_strings(
        self, jobs: Sequence[Job], now: float, room: float
    ) -> tuple[list[Metric], int]:
        """As many whole records as fit, and the number of those left out."""
        self._chunks.next_poll()
        label = catalogue.label(self.backend.name, measures.JOB_RECORD)
        metrics: list[Metric] = []
        groups, left = by_state(jobs), len(jobs)
        for state in STATES_IN_ORDER:
            start = encode_job.start(state, now)
            for job in groups[state]:
                if len(metrics) >= room:
                    return metrics, left
                chunks = self._chunks(job)
                if len(metrics) + len(chunks) <= room:
                    left -= 1
                    for name, body in chunks:
                        metrics.append(Metric(name, start + body, label))
        return metrics, left

    def _node_strings(self, nodes: Sequence[Node], now: float, room: float) -> list[Metric]:
        metrics = []
        for measure, names in (
            (catalogue.MONARCH_DOWN, [node.name for node in nodes if node.state == "down"]),
            (
                catalogue.MONARCH_OFFLINE,
                [n.name for n in nodes if n.drained or n.state == "offline"],
            ),
        ):
            if self.owns_monarch and names:
                value = node_records.monarch_list(names, self.domain, now)
                metrics.append(self._monarch(measure, value))
        self._node_item.next_poll()
        chunks = node_records.node_chunks(list(map(self._node_item, nodes)), self.domain, now)
        for number, chunk in enumerate(chunks):
            metrics.append(
                self.metric(measures.NODE_RECORDS._replace(name=f"nodes_{number}"), chunk)
            )
        return metrics if len(metrics) <= room else metrics[: max(int(room), 0)]

    def _monarch(self, measure: Measure, value: str | float) -> Metric:
        return Metric(
            catalogue.MONARCH + measure.name, value, catalogue.label(self.backend.name, measure)
        )
