"""The settings of the alerts: which rules apply, their thresholds, and who is told."""

from __future__ import annotations

import re
import shlex

from jobmond.config.setting import WORDS, Kind, Setting, declared_in, matching, one_of, whole_number

RULE_NAMES = (
    "stale", "nodes_down", "black_hole", "idle_while_waiting", "long_wait", "strays", "scheduler",
    "history", "gpu_missing", "node_drained", "node_flapping", "collector",
)  # fmt: skip
_COUNT, _PERCENT = whole_number(1, 10**9), whole_number(1, 100)
_MINUTES = whole_number(0, 10**6)
_RULE = one_of(*RULE_NAMES)
_RULES = Kind(
    f"a list, with commas, of {', '.join(RULE_NAMES)}",
    lambda text: list(map(_RULE.convert, WORDS.convert(text))),
)
_ADDRESS = matching(r"(?a:\w[\w.+=-]*(?:@[\w-]+(?:\.[\w-]+)*)?)", "a mail address")
_ADDRESSES = Kind(
    "a list, with commas, of mail addresses",
    lambda text: list(map(_ADDRESS.convert, WORDS.convert(text))),
)


def _command(text: str) -> list[str]:
    words = shlex.split(text)
    if any(re.fullmatch(r"[|&;]+|\d?>>?(?:[/&]\S*)?|<", word) for word in words):
        raise ValueError(text)
    return words


RULES = Setting("ALERT_RULES", _RULES, "", "The rules to apply. If empty, all of them.")
RULES_OFF = Setting("ALERT_RULES_OFF", _RULES, "", "Rules to leave out.")
NODES_DOWN = Setting("ALERT_NODES_DOWN", _COUNT, "1", "So many nodes down are a warning.")
NODES_DOWN_PERCENT = Setting(
    "ALERT_NODES_DOWN_PERCENT", _PERCENT, "10", "Several nodes down are critical from this share."
)
DRAINED_MINUTES = Setting(
    "ALERT_DRAINED_MINUTES",
    whole_number(1, 10**6),
    "1440",
    "A node that was drained or closed is a warning for so long.",
)
KNOWN_REASONS = Setting(
    "ALERT_KNOWN_REASONS",
    WORDS,
    "known, planned",
    "A closed node whose reason begins with one of these is not told of as drained or flapping.",
)
FLAPPING_TIMES = Setting(
    "ALERT_FLAPPING_TIMES", whole_number(2, 20), "3", "A node flaps if it goes out so many times."
)
FLAPPING_MINUTES = Setting(
    "ALERT_FLAPPING_MINUTES", whole_number(1, 10**6), "1440", "Those are counted over so long."
)
COLLECTOR_FAILURES = Setting(
    "ALERT_COLLECTOR_FAILURES",
    whole_number(1, 100),
    "2",
    "Accounting or a collector is a warning once so many questions in a row have failed.",
)
BLACK_HOLE_JOBS = Setting(
    "ALERT_BLACK_HOLE_JOBS", _COUNT, "5", "A black hole has failed so many jobs in a row."
)
BLACK_HOLE_USERS = Setting(
    "ALERT_BLACK_HOLE_USERS", whole_number(2, 1000), "2", "Those are the jobs of so many users."
)
IDLE_MINUTES = Setting(
    "ALERT_IDLE_MINUTES", _MINUTES, "30", "A job that fits idle cores may wait so long."
)
IDLE_PERCENT = Setting(
    "ALERT_IDLE_PERCENT",
    _PERCENT,
    "10",
    "Such jobs are a warning if they would fill this share of their queue's cores.",
)
WAIT_MINUTES = Setting("ALERT_WAIT_MINUTES", _MINUTES, "2880", "A longer wait is a warning.")
STRAYS = Setting("ALERT_STRAYS", _COUNT, "1", "So many stray processes on a node are a warning.")
SLOW_SECONDS = Setting(
    "ALERT_SLOW_SECONDS", _COUNT, "10", "The scheduler struggles if a cycle or a poll takes this."
)
THREADS = Setting("ALERT_THREADS", _COUNT, "200", "It also does with so many server threads.")
MESSAGES = Setting(
    "ALERT_MESSAGES", _COUNT, "1000", "Or with so many messages queued for nodes or accounting."
)
MAIL = Setting(
    "ALERT_MAIL",
    _ADDRESSES,
    "",
    "The daemon mails alerts to these addresses, with NOTIFY_SENDMAIL and NOTIFY_FROM.",
)
COMMAND = Setting(
    "ALERT_COMMAND",
    Kind("a program and its arguments, without a shell's pipes, redirections, & or ;", _command),
    "",
    "The daemon gives alerts to this program, as JSON on standard input. No shell runs it; "
    "put an argument in quotes if it has a blank or begins with #.",
)

ALL = declared_in(globals())
