"""What LSF's output does not say about the memory that jobs ask for."""

from jobmond.config.setting import Setting, one_of, optional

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
ALL = (UNIT, MEMORY_PER)
