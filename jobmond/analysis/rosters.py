"""Graphs for each queue, account, type of GPU and licence, up to a cap for each kind."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jobmond.analysis.overview import Overview
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.model import Figures, Measure
from jobmond.toolkit import measures

ACCOUNT = "account"  # the kind of subject, and the group, of an account's figures


class Roster:
    """The first names to appear. A graph costs disk for ever, so a name keeps its place."""

    def __init__(
        self, kind: str, each_has: Sequence[Measure], limit: int, wanted: Sequence[str] = ()
    ) -> None:
        self._kind, self._each_has = kind, each_has
        self.limit, self.wanted = limit, wanted
        self.names: list[str] = []

    def save_state(self) -> list[str]:
        return self.names

    def restore_state(self, saved: Any) -> None:
        if not isinstance(saved, list) or not all(isinstance(name, str) for name in saved):
            raise ValueError("it is no list of names")
        self.names = []
        # A queue that QUEUE now leaves out would be drawn as empty, though it may be full.
        self.add(name for name in saved if name in self.wanted or not self.wanted)

    def add(self, names: Iterable[str | None]) -> None:
        self.names = list(dict.fromkeys([*self.names, *filter(None, names)]))[: self.limit]

    def figures(
        self, rows: Mapping[Any, Sequence[int | None]], if_absent: Sequence[int | None] = ()
    ) -> Figures:
        """`rows` has a value for each measure, by name."""
        return {
            measure.about(self._kind, name): value
            for name in self.names
            for measure, value in zip(self._each_has, rows.get(name, if_absent))
        }


class Rosters:
    def __init__(self, config: Config) -> None:
        queues, max_queues = config[settings.QUEUE], config[settings.MAX_QUEUES]
        accounts, max_accounts = config[settings.GRAPH_ACCOUNTS], config[settings.MAX_ACCOUNTS]
        self._queues = Roster("queue", measures.PER_QUEUE, max_queues, queues)
        self._accounts = Roster(ACCOUNT, measures.PER_ACCOUNT, max_accounts, accounts)
        self._gpus = Roster("gpu", measures.PER_GPU_TYPE, config[settings.MAX_GPU_TYPES])
        self._licences = Roster("licence", measures.PER_LICENCE, config[settings.MAX_LICENCES])
        self.by_part_of_state = {
            "queues": self._queues,
            "accounts": self._accounts,
            "gpu_types": self._gpus,
            "licences": self._licences,
        }

    def figures(self, overview: Overview) -> Figures:
        queues = {
            row.name: [getattr(row, measure.name) for measure in measures.PER_QUEUE]
            for row in overview.queues
        }
        in_use = [row.name for row in overview.queues if row.jobs_running or row.jobs_queued]
        self._queues.add(sorted(in_use))
        if len({*self._queues.names, *queues}) <= self._queues.limit:  # room for the empty ones
            self._queues.add(sorted(queues))
        # Where users name their accounts freely, it takes cores to get a place.
        holding = [row.name for row in overview.accounts if row.cores_used]
        self._accounts.add(self._accounts.wanted or holding)
        self._gpus.add(row.name for row in overview.gpus if row.total)
        self._licences.add(row.name for row in overview.licences)
        accounts = {row.name: (row.cores_used, row.cores_waiting) for row in overview.accounts}
        return {
            **self._queues.figures(queues, if_absent=(0, 0, 0, 0, 0, None, None)),
            **self._accounts.figures(accounts, if_absent=(0, 0)),
            **self._gpus.figures({row.name: row[1:] for row in overview.gpus}),
            **self._licences.figures({row.name: row[1:] for row in overview.licences}),
        }
