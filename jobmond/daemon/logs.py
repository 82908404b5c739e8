"""The daemon's log. A fault is logged when it begins and when it ends, not at every poll."""

from __future__ import annotations

import contextlib
import logging
import os
import queue
import re
import syslog
import time
from collections.abc import Sequence

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.toolkit import threads
from jobmond.toolkit.terminal import first_few, printable

MOST_WAITING = 1000  # lines
FLUSH_SECONDS = 1

log = logging.getLogger("jobmond")
_PRIORITIES = {
    logging.DEBUG: syslog.LOG_DEBUG,
    logging.INFO: syslog.LOG_INFO,
    logging.WARNING: syslog.LOG_WARNING,
}


class _Writer(logging.Handler):
    """Writes in a thread of its own, so that a full pipe or a stuck syslog stops nothing else."""

    def __init__(self) -> None:
        super().__init__()
        self.facility: int | None = None  # of syslog; None for standard error
        self._lines: queue.Queue[tuple[int, str]] = queue.Queue(MOST_WAITING)
        self._dropped = 0
        threads.start(self._write_for_ever)

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            if self._dropped:
                lost = f"{self._dropped} lines of the log were lost while it was blocked"
                self._lines.put_nowait((logging.WARNING, lost))
                self._dropped = 0
        try:
            self._lines.put_nowait((record.levelno, printable(record.getMessage())))
        except queue.Full:
            self._dropped += 1

    def flush(self) -> None:
        """Called at exit."""
        deadline = time.monotonic() + FLUSH_SECONDS
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.01)

    def _write_for_ever(self) -> None:
        # The journal names the program itself.
        name = "" if "JOURNAL_STREAM" in os.environ else "jobmond: "
        while True:
            level, line = self._lines.get()
            with contextlib.suppress(OSError):  # such as a closed terminal, or a full disk
                if (facility := self.facility) is not None:
                    syslog.openlog("jobmond", syslog.LOG_PID, facility)
                    syslog.syslog(_PRIORITIES.get(level, syslog.LOG_ERR), line)
                else:  # not through sys.stderr, whose lock would hold up Python's exit
                    os.write(2, f"{name}{line}\n".encode())
            self._lines.task_done()


def configure(config: Config, in_background: bool) -> None:
    detail = config[settings.SYSLOG_LEVEL if in_background else settings.DEBUG_LEVEL]
    log.setLevel(logging.DEBUG if detail else logging.INFO)
    log.propagate = False
    earlier = [handler for handler in log.handlers if isinstance(handler, _Writer)]
    writer = earlier[0] if earlier else _Writer()
    log.handlers = [writer]
    facility = getattr(syslog, f"LOG_{config[settings.SYSLOG_FACILITY].upper()}")
    writer.facility = facility if in_background and config[settings.USE_SYSLOG] else None


class Faults:
    """One kind of trouble. Lines that differ only in their numbers are the same fault."""

    def __init__(self, level: int, ending: str) -> None:
        self.level = level
        self.ending = ending
        self._current: set[str] = set()

    def update(self, lines: Sequence[str]) -> None:
        faults = {re.sub(r"\d+|~\w+~", "", line): line for line in lines}
        for line in first_few([faults[key] for key in faults if key not in self._current]):
            log.log(self.level, "%s", line)
        if self._current and not faults:
            log.info("%s", self.ending)
        self._current = set(faults)
