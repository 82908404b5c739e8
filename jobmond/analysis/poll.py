"""The result of one poll of one backend, which is all that an output gets."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from jobmond.analysis import cluster, shortage
from jobmond.analysis.alerts import Alert
from jobmond.analysis.overview import Overview
from jobmond.analysis.places import Places
from jobmond.errors import explain
from jobmond.model import Job, Measure, Node
from jobmond.polling.collectors import Accounted


class Poll(NamedTuple):
    """Complete and immutable: no output counts jobs or nodes, or changes what another one sees.

    `jobs` and `nodes` are None where they are not known, as after an error.
    """

    backend: str
    time: float  # when it is reported
    as_of: float  # the moment that it describes, which is earlier for saved output
    seconds: float = 0.0  # how long it took
    error: Exception | None = None
    jobs: tuple[Job, ...] | None = None
    nodes: tuple[Node, ...] | None = None
    figures: Mapping[Measure, float | str] = MappingProxyType({})  # only those that are known
    job_counts: Mapping[str, int] = MappingProxyType({})  # by state, with each task of an array
    problems: tuple[str, ...] = ()
    skipped: int = 0  # records that could not be read
    lacks_usage: bool = False  # the nodes' figures were wanted, and could not be read
    accounted: tuple[Accounted, ...] = ()  # what accounting has told since the poll before
    overview: Overview = Overview()
    places: Places = MappingProxyType({})
    alerts: tuple[Alert, ...] = ()
    knows_strays: bool = True  # false if it is known that no node reports
    age_seconds: int | None = None  # of a poll that was read back from Ganglia
    omitted: int = 0  # the job records that such a poll lacks
    has_watched_nodes: bool = True  # false if it is known that no earlier poll is remembered
    totals: Mapping[str, int] = MappingProxyType({})  # as Rates.totals
    answering: Mapping[str, bool] | None = None  # of each collector, as alerts name it
    reporting_nodes: Mapping[str, bool] | None = None  # as in Samples, if that is known

    def as_failed(self, error: Exception) -> Poll:
        return Poll(self.backend, self.time, self.time, self.seconds, error)

    @property
    def capacity(self) -> cluster.Capacity:
        capacity = cluster.capacity(self.nodes or ())
        # With a record missing, no job is marked as short. That is unknown, and not "none".
        return capacity if self.skipped else shortage.noted(capacity, self.jobs or ())

    @property
    def failure(self) -> str | None:
        """The error, as a line for people."""
        return f"{self.backend}: {explain(self.error)}" if self.error else None

    @property
    def warnings(self) -> list[str]:
        """The problems, as lines for people."""
        return [f"{self.backend}: {problem}" for problem in self.problems]
