"""What Grid Engine leaves to each site: its names for memory and GPUs, and where it accounts."""

from jobmond.config.setting import PATH, TEXT, WORDS, Setting

MEMORY = Setting(
    "SGE_MEMORY_RESOURCES",
    WORDS,
    "h_vmem, m_mem_free, mem_free, virtual_free, s_vmem",
    "The resources by which jobs ask for memory. The first that a job has counts, "
    "and consumables come before the others.",
)
GPUS = Setting(
    "SGE_GPU_RESOURCES", WORDS, "gpu", "The consumables that count GPUs. They are added up."
)
PER_JOB = Setting(
    "SGE_PER_JOB_RESOURCES",
    WORDS,
    "",
    "For imported and saved files only: those of the above that count once for a job, and not "
    "for each slot. The daemon asks qconf.",
)
ONE_HOST = Setting(
    "SGE_ONE_HOST_ENVIRONMENTS",
    WORDS,
    "smp",
    "The parallel environments that keep a job on one host. The accounting does not tell that, "
    "and only then is its CPU time sure to be the whole job's.",
)
ACCOUNTING_FILE = Setting(
    "SGE_ACCOUNTING_FILE",
    PATH,
    "",
    "The accounting file, which tells of ended jobs. If empty, that of $SGE_ROOT and $SGE_CELL.",
)
QSTAT_XML_FILE = Setting(
    "SGE_QSTAT_XML_FILE", TEXT, "", "Accepted from Job Monarch's files; unused."
)
ALL = (MEMORY, GPUS, PER_JOB, ONE_HOST, ACCOUNTING_FILE, QSTAT_XML_FILE)
