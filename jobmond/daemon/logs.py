"""The daemon's log. A fault is logged when it begins and when it ends, not at every poll."""

from __future__ import annotations

import logging
import os
import re
import sys
import syslog
from collections.abc import Sequence

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.toolkit.terminal import first_few, printable

log = logging.getLogger("jobmond")
_PRIORITIES = {
    logging.DEBUG: syslog.LOG_DEBUG,
    logging.INFO: syslog.LOG_INFO,
    logging.WARNING: syslog.LOG_WARNING,
}


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # The journal names the program itself.
            name = "" if "JOURNAL_STREAM" in os.environ else "jobmond: "
            sys.stderr.write(f"{name}{printable(record.getMessage())}\n")
        except OSError:  # a closed terminal or a full disk is no reason to stop reporting
            return


class _ToSyslog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        priority = _PRIORITIES.get(record.levelno, syslog.LOG_ERR)
        syslog.syslog(priority, printable(record.getMessage()))


def configure(config: Config, in_background: bool) -> None:
    detail = config[settings.SYSLOG_LEVEL if in_background else settings.DEBUG_LEVEL]
    log.setLevel(logging.DEBUG if detail else logging.INFO)
    log.propagate = False
    if in_background and config[settings.USE_SYSLOG]:
        facility = getattr(syslog, f"LOG_{config[settings.SYSLOG_FACILITY].upper()}")
        syslog.openlog("jobmond", syslog.LOG_PID, facility)
        log.handlers = [_ToSyslog()]
    else:
        log.handlers = [_ToStderr()]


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
