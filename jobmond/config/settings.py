"""Every setting of jobmond itself. The manual's reference is written from these.

A backend declares its own, and may read those in `__all__`:

>>> from jobmond.config.setting import Config
>>> Config()[TIMEOUT]
20
"""

from __future__ import annotations

import re
from typing import Any

from jobmond.config import alert_settings, notify_settings, verdict_settings
from jobmond.config.setting import (
    PATH,
    SWITCH,
    TEXT,
    WORDS,
    Kind,
    Setting,
    declared_in,
    list_of,
    matching,
    one_of,
    optional,
    unquote,
    whole_number,
)
from jobmond.toolkit.network import address_kind

__all__ = [
    "HIDE_JOB_NAMES",
    "HIDE_OWNERS",
    "HISTORY",
    "MAX_REPLY_MB",
    "POLL_INTERVAL",
    "QUEUE",
    "TIMEOUT",
]

GMOND_PORT = 8649
GMETAD_PORT = 8652
USUAL_CLEANUP_SECONDS = 300
UNICAST_STRINGS = 12_000
MULTICAST_STRINGS = 2_000
FACILITIES = ("kern", "user", "mail", "daemon", "auth", "lpr", "news", "uucp", "cron", "syslog")
Rule = tuple[re.Pattern[str], str]


def _rules(text: str) -> list[Rule]:
    # The slashes delimit a rule, so that a comma may stand inside one, as in {1,3}.
    rule = re.compile(r"""\s*(["']?)/([^/]*)/([^/]*)/\1\s*(?:,\s*|$)""", re.M)
    if text.count('"') + text.count("'") == 2:  # around the whole list, or its only rule
        text = unquote(text)
    if rule.sub("", text).strip("'\" \t\n"):
        raise ValueError(text)
    try:
        rules = [(re.compile(pattern), new) for _, pattern, new in rule.findall(text)]
        for pattern, new in rules:
            pattern.sub(new, "")  # finds a reference to a group that is not there
    except (re.error, IndexError) as error:
        raise ValueError(text) from error
    return rules


def _absolute_path(text: str) -> str:
    if unquote(text)[:1] not in ("", "/"):  # the daemon may leave its working directory
        raise ValueError(text)
    return unquote(text)


def _prom_path(text: str) -> str:
    if unquote(text) and not unquote(text).endswith(".prom"):  # node_exporter reads no other
        raise ValueError(text)
    return _absolute_path(text)


_FOLDERS = list_of(Kind("folders", str))
_ABSOLUTE_PATH = Kind("an absolute path", _absolute_path)
_SECONDS = whole_number(1, 86400)

BATCH_API = Setting(
    "BATCH_API",
    WORDS,
    "",
    "The backends to poll: bundled ones, or your own. "
    "If empty, the scheduler whose commands are on the PATH.",
)
POLL_INTERVAL = Setting(
    "BATCH_POLL_INTERVAL", _SECONDS, "30", "Seconds between polls.", ("TORQUE_POLL_INTERVAL",)
)
TIMEOUT = Setting("BATCH_TIMEOUT", _SECONDS, "20", "Seconds that one command or server may take.")
BATCH_PATH = Setting(
    "BATCH_PATH", _FOLDERS, "", "Where to look for the schedulers' commands, before the PATH."
)
PLUGIN_PATH = Setting("PLUGIN_PATH", _FOLDERS, "", "Where to look for your own backends.")
MAX_REPLY_MB = Setting(
    "MAX_REPLY_MB", whole_number(1, 65536), "256", "A longer reply or input, in MiB, is refused."
)
QUEUE = Setting("QUEUE", WORDS, "", "Report only the jobs of these queues or partitions.")
HOST_TRANSLATE = Setting(
    "BATCH_HOST_TRANSLATE",
    Kind("a list, with commas, of /regex/replacement/", _rules),
    "",
    "Rules that turn the scheduler's host names into Ganglia's, applied in turn, "
    "after this host's own domain has been taken off. "
    r"For example, /^n(\d+)$/node\1/ turns n07 into node07.",
)
DETECT_TIME_DIFFS = Setting(
    "DETECT_TIME_DIFFS",
    SWITCH,
    "0",
    "If a job started in this host's future, by up to a day, add the difference to reported times.",
)

GANGLIA = Setting(
    "GANGLIA",
    SWITCH,
    "1",
    "Send to Ganglia. With 0, the daemon needs no gmond to keep a history or PROMETHEUS_FILE.",
)
GMOND_CONF = Setting(
    "GMOND_CONF", PATH, "/etc/ganglia/gmond.conf", "Its send channels are where jobmond sends."
)
GMETRIC_TARGET = Setting(
    "GMETRIC_TARGET",
    list_of(address_kind(GMOND_PORT)),
    "",
    "Where to send, only if GMOND_CONF is missing or has no send channel.",
)
GMOND_XML = Setting(
    "GMOND_XML",
    optional(address_kind(GMOND_PORT)),
    "",
    "The gmond to read back, for checks, verdicts and lost packets. "
    "If empty, the first target, or this host under multicast.",
)
GMETAD = Setting(
    "GMETAD",
    optional(address_kind(GMETAD_PORT)),
    "",
    "The gmetad that --from-ganglia reads, at its interactive_port. "
    "If empty, the one on this host, or else the gmond of GMOND_XML.",
)
GANGLIA_CLUSTER = Setting(
    "GANGLIA_CLUSTER",
    TEXT,
    "",
    "The cluster that --from-ganglia asks gmetad for; if empty, all. "
    "Also its name in the messages of alerts; if empty, that in GMOND_CONF, or this host's.",
)
GANGLIA_COPY = Setting(
    "GANGLIA_COPY",
    _ABSOLUTE_PATH,
    "/run/jobmond/ganglia.json",
    "Where a daemon with --from-ganglia keeps what it has read, for all users' commands.",
)
GMETRIC_BINARY = Setting("GMETRIC_BINARY", TEXT, "", "Accepted from Job Monarch's files; unused.")
MAX_STRING_METRICS = Setting(
    "MAX_STRING_METRICS",
    optional(whole_number(0, 10_000_000)),
    "",
    "The most strings (about one a job) in a poll; long-running jobs go first. With those of jobs "
    "that have gone, gmond holds at most twice as many. 0 lifts the cap. "
    f"If empty, {UNICAST_STRINGS}, or {MULTICAST_STRINGS} with a multicast target.",
)
GMOND_CLEANUP_SECONDS = Setting(
    "GMOND_CLEANUP_SECONDS",
    optional(whole_number(0, 86400)),
    "",
    "The cleanup_threshold of the gmond that gets the packets, for MAX_STRING_METRICS. "
    f"If empty, the one in GMOND_CONF, or else {USUAL_CLEANUP_SECONDS}.",
)
MAX_QUEUES = Setting(
    "MAX_QUEUES", whole_number(0, 1000), "16", "How many queues of a scheduler get graphs."
)
MAX_ACCOUNTS = Setting(
    "MAX_ACCOUNTS",
    whole_number(0, 1000),
    "16",
    "How many accounts get graphs: the first to hold cores, and of those the largest.",
)
GRAPH_ACCOUNTS = Setting("GRAPH_ACCOUNTS", WORDS, "", "Give graphs only to these accounts.")
MAX_GPU_TYPES = Setting("MAX_GPU_TYPES", whole_number(0, 1000), "8", "How many get graphs.")
MAX_LICENCES = Setting("MAX_LICENCES", whole_number(0, 1000), "8", "How many get graphs.")
SEND_RATE = Setting(
    "SEND_RATE",
    whole_number(100, 10_000_000),
    "10000",
    "Packets a second to each target; a metric takes two. gmond drops what comes too fast.",
)
RESEND_LOST = Setting(
    "RESEND_LOST",
    SWITCH,
    "1",
    "After each poll, read a gmond on another host back, send again what it lacks, and graph what "
    "arrived. Under multicast, only if GMOND_XML is set.",
)
VERIFY_DELIVERY = Setting(
    "VERIFY_DELIVERY",
    SWITCH,
    "0",
    "As RESEND_LOST, but for any gmond: on this host or under multicast too.",
)
MONARCH_ARCHIVER = Setting(
    "MONARCH_ARCHIVER",
    SWITCH,
    "0",
    "For Job Monarch's archiver, which reads one chunk of a record: move a wide job's chunks round "
    "at each poll, so that it stores all of the job's nodes.",
)

PROMETHEUS_FILE = Setting(
    "PROMETHEUS_FILE",
    Kind("an absolute path that ends in .prom", _prom_path),
    "",
    "Where the daemon keeps its figures for node_exporter's textfile collector. If empty, nowhere.",
)
PROMETHEUS_MAX_USERS = Setting(
    "PROMETHEUS_MAX_USERS",
    whole_number(0, 1000),
    "0",
    "How many users get series of their own: at each poll, those who hold the most cores.",
)

HIDE_JOB_NAMES = Setting(
    "HIDE_JOB_NAMES", SWITCH, "0", "Keep job, project and category names out of job records."
)
HIDE_OWNERS = Setting(
    "HIDE_OWNERS",
    SWITCH,
    "0",
    "Keep the names of owners and accounts out of Ganglia and Prometheus.",
)


def _rate(text: str) -> float:
    if not 0 <= (rate := float(unquote(text))) <= 1e9:
        raise ValueError(text)
    return rate


_RATE = Kind("a number from 0, such as 0.25", _rate)

HISTORY = Setting(
    "HISTORY", SWITCH, "1", "Keep a history of the batch jobs, where there is a file for it."
)
HISTORY_FILE = Setting(
    "HISTORY_FILE",
    _ABSOLUTE_PATH,
    "",
    "The history, on a local disk. If empty, history.sqlite in the state folder.",
)
HISTORY_DAYS = Setting(
    "HISTORY_DAYS", whole_number(1, 36500), "400", "The daemon removes runs that ended earlier."
)
HISTORY_TOTALS_DAYS = Setting(
    "HISTORY_TOTALS_DAYS",
    whole_number(0, 36500),
    "3660",
    "Removed runs leave totals by month, which go at this age. With 0, they leave none.",
)
HISTORY_MAX_MB = Setting(
    "HISTORY_MAX_MB",
    whole_number(1, 1 << 20),
    "1900",
    "Past this size, in MiB, the oldest runs are removed. A million runs take 250 to 500.",
)
HISTORY_SOCKET = Setting(
    "HISTORY_SOCKET",
    _ABSOLUTE_PATH,
    "/run/jobmond-history.socket",
    "Where a command asks if its account may not read the history.",
)
HISTORY_HOST = Setting(
    "HISTORY_HOST",
    matching(r"[A-Za-z0-9][A-Za-z0-9._:-]*", "a host's name"),
    "",
    "On a login node: the host that a command then asks, through ssh, if this one has no socket.",
)
HISTORY_WEB_USERS = Setting(
    "HISTORY_WEB_USERS",
    WORDS,
    "",
    "The accounts that may put the jobs page's questions to the socket, such as apache.",
)

BILLING_CORE = Setting(
    "BILLING_CORE",
    _RATE,
    "0",
    "Billing units for a core-hour. With any of these three, the scheduler's own are not used.",
)
BILLING_GPU = Setting("BILLING_GPU", _RATE, "0", "Likewise, for a GPU-hour.")
BILLING_MEMORY_GIB = Setting("BILLING_MEMORY_GIB", _RATE, "0", "And for a GiB held for an hour.")
BILLING_RATES = BILLING_CORE, BILLING_GPU, BILLING_MEMORY_GIB

STATE_DIRECTORY = Setting(
    "STATE_DIRECTORY",
    _ABSOLUTE_PATH,
    "",
    "The folder for what should outlive a restart. If empty, the one that systemd gives the "
    "services, which is /var/lib/jobmond; outside a service, none.",
)
DAEMONIZE = Setting("DAEMONIZE", SWITCH, "0", "Go into the background. Ignored under systemd.")
DEBUG_LEVEL = Setting(
    "DEBUG_LEVEL",
    whole_number(0, 100),
    "0",
    "Detail on standard error: 0 logs faults as they begin and end; 1 or more, also every poll.",
)
USE_SYSLOG = Setting("USE_SYSLOG", SWITCH, "1", "Log to syslog once in the background.")
SYSLOG_LEVEL = Setting("SYSLOG_LEVEL", whole_number(0, 100), "0", "As DEBUG_LEVEL, for syslog.")
SYSLOG_FACILITY = Setting(
    "SYSLOG_FACILITY",
    one_of(*FACILITIES, *(f"local{number}" for number in range(8))),
    "daemon",
    "The syslog facility.",
)


def _from_to(first: Setting[Any], last: Setting[Any]) -> tuple[Setting[Any], ...]:
    declared = declared_in(globals())
    return declared[declared.index(first) : declared.index(last) + 1]


SECTIONS = {
    "Schedulers": _from_to(BATCH_API, DETECT_TIME_DIFFS),
    "Ganglia": _from_to(GANGLIA, MONARCH_ARCHIVER),
    "Prometheus": _from_to(PROMETHEUS_FILE, PROMETHEUS_MAX_USERS),
    "Privacy": _from_to(HIDE_JOB_NAMES, HIDE_OWNERS),
    "Verdicts": verdict_settings.ALL,
    "Notifying users": notify_settings.ALL,
    "Alerts": alert_settings.ALL,
    "History": _from_to(HISTORY, HISTORY_WEB_USERS),
    "Billing": BILLING_RATES,
    "The daemon": _from_to(STATE_DIRECTORY, SYSLOG_FACILITY),
}
ALL = tuple(setting for section in SECTIONS.values() for setting in section)
