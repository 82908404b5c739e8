"""Work Queue and TaskVine managers, from the site's catalog or asked directly."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from typing import Any

from jobmond.backend import Answer, Backend, Finding
from jobmond.config import settings as core
from jobmond.config.setting import Config
from jobmond.errors import ReadError, UsageError, excerpt
from jobmond.model import Snapshot
from jobmond.toolkit.listing import add_jobs
from jobmond.toolkit.network import Address, parse_address
from jobmond.toolkit.runner import Runner
from jobmond_workqueue import ask, demo, figures, foremen, formats, settings
from jobmond_workqueue.manager import Manager, is_manager


class WorkQueue(Backend):
    title = "Work Queue"
    kind = "workflow"
    settings = settings.ALL
    measures = figures.MEASURES
    list_details = ("workers_blocked",)
    how_to_save = "'curl http://CATALOG:9097/query.json' (Work Queue)"

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        super().__init__(name, config, runner)
        self._rates = figures.Rates()
        self._stale_seconds = config[settings.STALE_SECONDS]
        self._filters = ("project", config[settings.PROJECTS]), ("owner", config[settings.OWNERS])

    def prepare(self) -> None:
        if not self.config[settings.MANAGERS]:
            self._catalogs()

    def fetch(self) -> Sequence[Answer]:
        seconds, max_bytes = self.config[core.TIMEOUT], self.runner.max_bytes
        managers = self.config[settings.MANAGERS]
        if managers:
            return ask.managers(managers, seconds, max_bytes)
        return [ask.catalog(self._catalogs(), seconds, max_bytes)]

    def recognise(self, text: str) -> Sequence[str]:
        kind = formats.recognise(text)
        return [kind] if kind else []

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        records = formats.read_all(answers, snapshot)
        listed = [Manager(record, now) for record in records if self._is_wanted(record, now)]
        managers = _with_unique_ids(listed, snapshot)
        add_jobs(snapshot, managers, Manager.job)
        asked_directly = all(answer.kind in ("status", "failure") for answer in answers)
        if asked_directly and snapshot.skipped >= len(answers):
            raise ReadError(snapshot.problems[0].removeprefix("skipped "))
        counted, under_others = foremen.split(managers)
        snapshot.figures = {
            **figures.totals(counted, under_others),
            **self._rates.figures(counted),
            **figures.by_project(managers, self.config[settings.GRAPH_PROJECTS]),
            **figures.by_category(counted, self.config[settings.GRAPH_CATEGORIES]),
        }
        if now is None:
            snapshot.time = max((manager.heard or 0 for manager in managers), default=None)
        return snapshot

    def demo(self, now: float) -> Sequence[Answer]:
        self._rates.figures([Manager(record, now - 60) for record in demo.records(now, 60)])
        return demo.answers(now)

    def save_state(self) -> Any:
        return self._rates.save()

    def restore_state(self, saved: Any) -> None:
        self._rates.restore(saved, heard_since=time.time() - self._stale_seconds)

    def check(self) -> Iterable[Finding]:
        managers = self.config[settings.MANAGERS]
        kind = "managers" if managers else "catalog"
        yield Finding("ok", kind, ", ".join(map(str, managers or self._catalogs())))

    def _catalogs(self) -> Sequence[Address]:
        """From the settings or the environment; never cctools' default, a public server."""
        if catalogs := self.config[settings.CATALOG]:
            return catalogs
        hosts = os.environ.get("CATALOG_HOST", "").split(",")
        try:
            port = int(os.environ.get("CATALOG_PORT") or settings.CATALOG_PORT)
            catalogs = [parse_address(host, port) for host in hosts if host.strip()]
        except ValueError as error:
            cause = excerpt(str(error))
            raise UsageError(f"CATALOG_HOST must be a list of HOST:PORT, not {cause}") from None
        if not catalogs:
            raise UsageError(
                "no Work Queue catalog is set; name the site's own in WORKQUEUE_CATALOG or "
                "CATALOG_HOST, or list the managers in WORKQUEUE_MANAGERS"
            )
        return catalogs

    def _is_wanted(self, record: formats.Record, now: float | None) -> bool:
        """A manager that has ended stays in the catalog for half an hour, and is not marked."""
        heard = record.get("lastheardfrom")
        is_stale = now and isinstance(heard, (int, float)) and heard < now - self._stale_seconds
        if is_stale or not is_manager(record):
            return False
        return all(settings.matches(patterns, record.get(key)) for key, patterns in self._filters)


def _with_unique_ids(listed: list[Manager], snapshot: Snapshot) -> list[Manager]:
    """Adds the address to ids that clash. Of two at one address, the last heard from is kept."""
    addresses: dict[str, set[str]] = {}
    for manager in listed:
        addresses.setdefault(manager.id, set()).update(filter(None, [manager.address]))
    managers: dict[str, Manager] = {}
    for manager in listed:
        if len(addresses[manager.id]) > 1:
            manager.id += f"@{manager.address}"
        other = managers.get(manager.id, manager)
        if other.numbers.get("starttime") != manager.numbers.get("starttime"):
            snapshot.problems.append(f"{manager.id} has two runs listed; the later one counts")
        managers[manager.id] = max(manager, other, key=lambda run: run.heard or 0)
    return list(managers.values())
