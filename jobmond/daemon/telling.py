"""Tells of the alerts that open and close: the log, the history, a mail address and a command.

A poll only changes what is in memory. Each destination has a thread of its own, as has the state's
file, so that none of them waits for another.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

from jobmond.analysis.alert_events import Event
from jobmond.analysis.alert_tracker import Tracker
from jobmond.analysis.alerts import rules_in_force
from jobmond.analysis.poll import Poll
from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.daemon.logs import Faults, log
from jobmond.daemon.outbox import Outbox
from jobmond.errors import ReadError, explain
from jobmond.mail import channels
from jobmond.mail.alert_message import Message, merged
from jobmond.site import Site
from jobmond.state import StateFolder
from jobmond.toolkit import threads
from jobmond.toolkit.terminal import counted

STATE_NAME = "told-alerts"  # which no backend can have
HISTORY = "history"
MOST_TRIES = 20
HANG_TIMEOUTS = 10  # of BATCH_TIMEOUT, after which a poll that goes on counts as failed
PARTING_SECONDS = 0.5  # for a message that is on its way, and again for the state's file
_LEVELS = {"warning": logging.WARNING, "critical": logging.ERROR}


class Teller:
    """`adopt` comes before all else."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # never held while anything is written or sent
        self._trackers: dict[str, Tracker] = {}
        self._channels = {key: channels.Channel(key) for key in (channels.MAIL, channels.COMMAND)}
        self._outboxes = {key: Outbox(True, MOST_TRIES) for key in self._channels}
        self._outboxes[HISTORY] = Outbox(False, None)
        self._faults = {key: Faults(logging.ERROR, f"{key} works again") for key in self._channels}
        self._threads: dict[str, threading.Thread] = {}
        self._is_restored = self._is_stopped = self._has_state = False
        self._saving = threading.Lock()

    def adopt(self, site: Site, backends: Sequence[Backend]) -> None:
        # Made-up jobs wake nobody, and the daemon on a login node leaves that to the head node's.
        may_send = site.options.live and not site.options.from_ganglia
        in_use = channels.chosen(site) if may_send else []
        if site.keeps_history and any(backend.batch for backend in backends):
            in_use.append(HISTORY)
        self._in_use = in_use  # in one step, since a poll empties the outboxes of the others
        self._site, self._state = site, StateFolder(site.state_folder)
        self._interval = site.config[settings.POLL_INTERVAL]
        self._rules = rules_in_force(site.config)
        self._names = {backend.name for backend in backends}
        for outbox in self._outboxes.values():
            outbox.forgive()

    def take(self, poll: Poll) -> None:
        """Never raises."""
        try:
            with self._lock:
                self._restore()
                self._observe(poll)
                self._start_what_is_due()
        except Exception as error:
            log.error("%s: its alerts are not told: %s", poll.backend, explain(error))

    def take_delay(self, backend: str, seconds: float) -> None:
        """For each interval through which a poll goes on. It may never end, as on a dead mount."""
        longest = max(HANG_TIMEOUTS * self._site.config[settings.TIMEOUT], 3 * self._interval)
        if self._is_restored and seconds > longest:
            now = time.time()
            self.take(Poll(backend, now, now, error=ReadError(f"a poll hangs for {seconds:.0f} s")))

    def stop(self) -> None:
        """What is not sent stays in the state's file, for the next start."""
        self._is_stopped, deadline = True, time.monotonic() + PARTING_SECONDS
        for thread in list(self._threads.values()):
            thread.join(max(deadline - time.monotonic(), 0))
        for channel in self._channels.values():
            channel.close()
        if self._has_state:
            threads.start(self._save).join(PARTING_SECONDS)

    def save_state(self) -> Any:
        with self._lock:
            return {
                "backends": {name: it.save_state() for name, it in self._trackers.items()},
                "outboxes": {key: outbox.save_state() for key, outbox in self._outboxes.items()},
            }

    def restore_state(self, saved: Any) -> None:
        for name, cases in saved["backends"].items():
            self._trackers.setdefault(name, Tracker(name)).restore_state(cases)
        for key, outbox in self._outboxes.items():
            outbox.restore_state(saved["outboxes"][key])

    def _restore(self) -> None:
        if not self._is_restored:
            for warning in self._state.restore(STATE_NAME, {"alerts": self}):
                log.warning("%s", warning)
            self._is_restored, self._has_state = True, bool(self._trackers)

    def _observe(self, poll: Poll) -> None:
        is_telling = any(key in self._channels for key in self._in_use)
        tracker = self._trackers.setdefault(poll.backend, Tracker(poll.backend))
        if self._site.options.from_ganglia and poll.error:  # which says nothing of the scheduler
            return
        changes = tracker.observe(poll, self._rules, self._interval, is_telling)
        for event in changes.kept:
            level = logging.INFO if event.event == "closed" else _LEVELS[event.level]
            what = f"alert {event.event}, {event.level} {event.rule}"
            # A failed command has been logged already.
            log.log(level, "%s: %s: %s", event.backend, what, event.without_cause().sentence)
        for key, outbox in self._outboxes.items():
            if key in self._in_use:
                outbox.add(changes.kept if key == HISTORY else changes.told, time.monotonic())
            else:
                outbox.clear()
        self._has_state = self._has_state or bool(changes.kept)

    def _start_what_is_due(self) -> None:
        for key in self._in_use:
            if events := self._outboxes[key].due(time.monotonic(), self._interval):
                self._start(key, self._hand_over, key, events)
        self._start(STATE_NAME, self._save)

    def _start(self, name: str, *work: Any) -> None:
        earlier = self._threads.get(name)
        if not (self._is_stopped or (earlier and earlier.is_alive())):
            self._threads[name] = threads.start(*work)

    def _hand_over(self, key: str, events: Sequence[Event]) -> None:
        outbox, failure = self._outboxes[key], None
        try:
            if key == HISTORY:
                self._keep(events)
            else:
                self._channels[key].send(self._site, self._message(events, outbox.given_up))
        except Exception as error:
            failure = explain(error)
        if failure and self._is_stopped:  # we ended it ourselves
            return
        with self._lock:
            lost = outbox.fail(events, time.monotonic()) if failure else 0
            if not failure:
                outbox.succeed(events, time.monotonic())
        self._save()
        if key in self._faults:  # the history's own output tells of its faults
            self._faults[key].update([f"{key}: {failure}; it is tried again"] if failure else [])
            if lost:
                what = counted(lost, "change")
                log.error("%s: %s of alerts given up after %d tries", key, what, MOST_TRIES)
            elif not failure:
                log.info("%s has taken a message", key)

    def _message(self, events: Sequence[Event], given_up: int) -> Message:
        with self._lock:
            trackers = [it for name, it in self._trackers.items() if name in self._names]
            still_open = [alert for tracker in trackers for alert in tracker.still_open()]
        if self._site.config[settings.HIDE_OWNERS] or self._site.config[settings.HIDE_JOB_NAMES]:
            events = [event.without_cause() for event in events]
        return Message(channels.cluster_name(self._site), merged(events), still_open, given_up)

    def _keep(self, events: Sequence[Event]) -> None:
        # Imported here, so that a daemon without a history does without SQLite.
        from jobmond.history import alerts, file

        path = self._site.history_path
        with file.writing(path, tell=lambda line: log.info("%s", line)) as history:  # noqa: SIM117
            with file.transaction(history):
                alerts.add(history, events)

    def _save(self) -> None:
        if self._has_state:
            with self._saving:  # each backend warns of a folder that cannot be written
                self._state.save(STATE_NAME, {"alerts": self})
