"""The main loop: a fixed schedule on the monotonic clock, reloads, and a quick end."""

from __future__ import annotations

import logging
import math
import os
import signal
import time
from typing import TYPE_CHECKING

from jobmond import __version__
from jobmond.config import settings
from jobmond.config.options import Options
from jobmond.daemon import life, logs
from jobmond.daemon.logs import log
from jobmond.daemon.plan import Plan
from jobmond.daemon.schedule import Schedule
from jobmond.errors import explain

if TYPE_CHECKING:
    from jobmond.daemon.telling import Teller


class Daemon:
    def __init__(self, options: Options, pid_path: str | None) -> None:
        # The background leaves the working directory, and a reload has to find the files again.
        self._options = options._replace(
            config_path=options.config_path and os.path.abspath(options.config_path),
            history_path=options.history_path and os.path.abspath(options.history_path),
            inputs=[path if path == "-" else os.path.abspath(path) for path in options.inputs],
        )
        self._pid_path = pid_path and os.path.abspath(pid_path)
        self._plan = Plan(self._options)
        wants_background = self._plan.site.config[settings.DAEMONIZE]
        self._in_background = wants_background and not life.under_systemd()
        self._schedules: dict[str, Schedule] = {}
        self._teller: Teller | None = None

    def own_files(self) -> dict[str, str]:
        return self._plan.site.own_files()

    def run(self) -> int:
        life.tune_memory()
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
            for schedule in self._schedules.values():
                schedule.stop()
            if self._teller:
                self._teller.stop()
            for pipeline in self._plan.pipelines:
                pipeline.close(is_reload=False)
                for line in pipeline.parting_losses():
                    log.error("%s", line)
            if pid_file:
                pid_file.remove()
        log.info("stopped")
        logging.disable()  # a thread that writes while Python shuts down would abort it
        return 0

    def _loop(self, signals: life.Signals) -> None:
        due, halfway = time.monotonic(), math.inf
        while True:
            interval = self._plan.site.config[settings.POLL_INTERVAL]
            late = time.monotonic() - due
            if late >= 0:
                for pipeline in self._plan.pipelines:
                    self._schedules[pipeline.backend.name].tick(pipeline)
                due += (late // interval + 1) * interval  # polls that were missed are not made up
                halfway = due - interval / 2
            elif time.monotonic() >= halfway:
                for pipeline in self._plan.pipelines:
                    self._schedules[pipeline.backend.name].remind(pipeline)
                halfway = math.inf
            life.notify("WATCHDOG=1")
            seconds = min(due, halfway) - time.monotonic()
            arrived = signals.wait(min(seconds, life.watchdog_seconds()))
            if arrived - {signal.SIGHUP}:
                return
            if arrived and self._reload():
                due = time.monotonic()

    def _reload(self) -> bool:
        try:
            plan = Plan(self._options, self._plan)
        except Exception as error:
            log.error("the old settings stay in force: %s", explain(error))
            return False
        if plan.means_the_same_as(self._plan):  # keep the backends, with all that they hold
            plan.pipelines = self._plan.pipelines
        else:
            for pipeline in self._plan.pipelines:
                pipeline.close(is_reload=True)
        self._adopt(plan, "reloaded")
        for schedule in self._schedules.values():
            schedule.wake()
        return True

    def _adopt(self, plan: Plan, event: str) -> None:
        """A backend keeps its schedule through a reload, so that its polls cannot overlap."""
        self._plan = plan
        names = plan.names
        for name in self._schedules.keys() - names:
            self._schedules.pop(name).stop()
        self._schedules = {name: self._schedules.get(name) or Schedule(name) for name in names}
        logs.configure(plan.site.config, self._in_background)
        for warning in plan.notices.warnings:
            log.warning("%s", warning)
        self._arrange_telling(plan)
        targets = ", ".join(str(target.address) for target in plan.route.targets)
        interval = plan.site.config[settings.POLL_INTERVAL]
        way = f"sending to {targets}" if targets else "sending nothing"
        if path := plan.site.prometheus_path:
            way = f"{way} and writing {path}" if targets else f"writing {path}"
        if self._options.from_ganglia:
            way = "from Ganglia"
        status = f"polling {', '.join(names)} every {interval} s, {way}"
        log.info("%s: %s", event, status)
        life.notify(f"READY=1\nSTATUS={status}")

    def _arrange_telling(self, plan: Plan) -> None:
        """There is one teller for all backends, and it outlives reloads."""
        backends = [line.backend for line in plan.pipelines if not line.backend.on_every_node]
        if backends and not self._teller:
            # Imported here, so that the daemon on each compute node does without mail.
            from jobmond.daemon.telling import Teller

            self._teller = Teller()
        if self._teller:
            self._teller.adopt(plan.site, backends)
        for backend in backends:
            self._schedules[backend.name].teller = self._teller
