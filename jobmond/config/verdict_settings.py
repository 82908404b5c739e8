"""The settings of the verdicts."""

from __future__ import annotations

from jobmond.config.setting import SWITCH, WORDS, Setting, declared_in, whole_number

_PERCENT, _SECONDS = whole_number(0, 1000), whole_number(1, 86400)

IS_ON = Setting(
    "VERDICTS",
    SWITCH,
    "0",
    "Read the node backend's figures from gmond at each poll, and add verdicts to job records.",
)
MIN_SECONDS = Setting(
    "VERDICT_MIN_SECONDS",
    _SECONDS,
    "300",
    "A younger job gets no verdict. It has to be twice as old to be called oversubscribed.",
)
IDLE_PERCENT = Setting(
    "VERDICT_IDLE_PERCENT", _PERCENT, "2", "A job or node is idle below this share of one core."
)
SERIAL_PERCENT = Setting(
    "VERDICT_SERIAL_PERCENT",
    _PERCENT,
    "85",
    "A job on several cores is serial if it uses from this share of one core up to one core.",
)
LOAD_PERCENT = Setting(
    "VERDICT_LOAD_PERCENT",
    _PERCENT,
    "120",
    "A job is oversubscribed if its runnable threads exceed this share of its cores.",
)
MEMORY_PERCENT = Setting(
    "VERDICT_MEMORY_PERCENT",
    _PERCENT,
    "70",
    "A job wastes memory if its peak is below this share of its request.",
)
MEMORY_MB = Setting(
    "VERDICT_MEMORY_MB",
    whole_number(0, 1 << 30),
    "16384",
    "Less unused memory than this, in MiB, is not worth a verdict.",
)
EFFICIENCY_PERCENT = Setting(
    "VERDICT_EFFICIENCY_PERCENT",
    _PERCENT,
    "40",
    "A job has low efficiency below this share of its cores. With hardware threads, 50 is normal.",
)
STALLED_SECONDS = Setting(
    "VERDICT_STALLED_SECONDS",
    whole_number(1, 10**8),
    "1800",
    "A job has stalled after so long without work.",
)
GPU_PERCENT = Setting(
    "VERDICT_GPU_PERCENT", _PERCENT, "25", "A job's use of its GPUs is low below this share."
)
GPU_SAMPLES = Setting(
    "VERDICT_GPU_SAMPLES", whole_number(2, 10**6), "10", "GPUs get no verdict from fewer polls."
)
GPU_WEIGHT = Setting(
    "VERDICT_GPU_WEIGHT",
    whole_number(0, 10**6),
    "16",
    "In ranking waste, a GPU-hour counts as so many core-hours.",
)
TIME_PERCENT = Setting(
    "VERDICT_TIME_PERCENT",
    _PERCENT,
    "20",
    "A time limit was far too long if the job completed within this share of it.",
)
TIME_SECONDS = Setting(
    "VERDICT_TIME_SECONDS",
    whole_number(0, 10**8),
    "14400",
    "Less unused time than this is not worth a verdict.",
)
EXEMPT_USERS = Setting("VERDICT_EXEMPT_USERS", WORDS, "", "Their jobs get no verdict.")
EXEMPT_ACCOUNTS = Setting("VERDICT_EXEMPT_ACCOUNTS", WORDS, "", "Their jobs get no verdict.")
EXEMPT_QUEUES = Setting("VERDICT_EXEMPT_QUEUES", WORDS, "", "Their jobs get no verdict.")

ALL = declared_in(globals())
