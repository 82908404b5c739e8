"""The main loop: a fixed schedule on the monotonic clock, reloads, and a quick end."""

from __future__ import annotations

import logging
import signal
import time
from collections.abc import Sequence
from typing import Callable, NamedTuple

from jobmond import __version__
from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.daemon import life, logs
from jobmond.daemon.logs import log
from jobmond.daemon.schedule import Watch
from jobmond.errors import explain
from jobmond.feed import Feed
from jobmond.outputs.ganglia.sender import Sender


class Plan(NamedTuple):
    """All that follows from the settings, and that a reload replaces."""

    config: Config
    feeds: Sequence[Feed]
    sender: Sender
    warnings: Sequence[str]


def _basis(plan: Plan) -> object:
    feeds = [(feed.backend.name, feed.reporter.domain) for feed in plan.feeds]
    return plan.config.entries, plan.sender.route, feeds


class Daemon:
    def __init__(self, make_plan: Callable[[], Plan], pid_path: str | None) -> None:
        self._make_plan = make_plan
        self._plan = make_plan()
        self._pid_path = pid_path
        self._in_background = self._plan.config[settings.DAEMONIZE] and not life.under_systemd()
        self._watches: dict[str, Watch] = {}

    def run(self) -> int:
        signals = life.Signals(signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
        pid_file = life.PidFile(self._pid_path) if self._pid_path else None
        if self._in_background:
            life.go_into_background(pid_file)
        elif pid_file:
            pid_file.write()
        try:
            self._adopt(self._plan, f"version {__version__} started")
            self._loop(signals)
        finally:
            life.notify("STOPPING=1")
            for watch in self._watches.values():
                watch.stop()
            if pid_file:
                pid_file.remove()
        log.info("stopped")
        logging.disable()  # a thread that writes while Python shuts down would abort it
        return 0

    def _loop(self, signals: life.Signals) -> None:
        due = time.monotonic()
        while True:
            interval = self._plan.config[settings.POLL_INTERVAL]
            late = time.monotonic() - due
            if late >= 0:
                for feed in self._plan.feeds:
                    self._watches[feed.backend.name].tick(feed, self._plan.sender)
                due += (late // interval + 1) * interval  # polls that were missed are not made up
            life.notify("WATCHDOG=1")
            arrived = signals.wait(min(due - time.monotonic(), life.watchdog_seconds()))
            if arrived - {signal.SIGHUP}:
                return
            if arrived and self._reload():
                due = time.monotonic()

    def _reload(self) -> bool:
        try:
            plan = self._make_plan()
        except Exception as error:
            log.error("the old settings stay in force: %s", explain(error))
            return False
        # Backends hold running totals, which are worth keeping if nothing has changed.
        unchanged = plan.feeds[0].source.live and _basis(plan) == _basis(self._plan)
        self._adopt(self._plan if unchanged else plan, "reloaded")
        for watch in self._watches.values():
            watch.wake()
        return True

    def _adopt(self, plan: Plan, event: str) -> None:
        """A backend keeps its watch through a reload, so that its polls cannot overlap."""
        self._plan = plan
        names = [feed.backend.name for feed in plan.feeds]
        for name in self._watches.keys() - names:
            self._watches.pop(name).stop()
        self._watches = {name: self._watches.get(name) or Watch(name) for name in names}
        logs.configure(plan.config, self._in_background)
        for warning in plan.warnings:
            log.warning("%s", warning)
        targets = ", ".join(str(target.address) for target in plan.sender.route.targets)
        interval = plan.config[settings.POLL_INTERVAL]
        status = f"polling {', '.join(names)} every {interval} s, sending to {targets}"
        log.info("%s: %s", event, status)
        life.notify(f"READY=1\nSTATUS={status}")
