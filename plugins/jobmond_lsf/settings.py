"""What LSF's output does not say about the memory that jobs ask for, and where it accounts."""

from jobmond.config.setting import PATH, Setting, one_of, optional

UNIT = Setting(
    "LSF_UNIT_FOR_LIMITS",
    optional(one_of("kb", "mb", "gb", "tb", "k", "m", "g", "t")),
    "",
    "The unit of rusage[mem=...], as in lsf.conf; MB where that does not set it. "
    "If empty, the memory that a job asks for is unknown, unless the job names a unit.",
)
MEMORY_PER = Setting(
    "LSF_MEMORY_PER",
    one_of("host", "task", "job"),
    "host",
    "What rusage[mem=...] counts for: task if lsb.params has RESOURCE_RESERVE_PER_TASK. "
    "GPUs then count for each task too.",
)
ACCOUNTING_FILE = Setting(
    "LSF_ACCOUNTING_FILE",
    PATH,
    "",
    "LSF's lsb.acct, which tells of ended jobs. If empty, the cluster's own below the "
    "LSB_SHAREDIR of $LSF_ENVDIR/lsf.conf.",
)
ALL = (UNIT, MEMORY_PER, ACCOUNTING_FILE)
