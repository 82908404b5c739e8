"""Why LSF has ended a job. lsb.acct gives the number, and bjobs the name with words of its own."""

from __future__ import annotations

from typing import NamedTuple


class Cause(NamedTuple):
    name: str
    sentence: str


CAUSES = {
    1: Cause("TERM_PREEMPT", "It was killed to make room for another job"),
    2: Cause("TERM_WINDOW", "It was killed as its queue's run window closed"),
    3: Cause("TERM_LOAD", "It was killed as its host's load passed a threshold"),
    4: Cause("TERM_OTHER", "It was taken out of its chunk, and requeued"),
    5: Cause("TERM_RUNLIMIT", "It was killed at its limit of run time"),
    6: Cause("TERM_DEADLINE", "It was killed at its deadline"),
    7: Cause("TERM_PROCESSLIMIT", "It was killed at its limit of processes"),
    8: Cause("TERM_FORCE_OWNER", "Its owner removed it by force"),
    9: Cause("TERM_FORCE_ADMIN", "An administrator removed it by force"),
    10: Cause("TERM_REQUEUE_OWNER", "Its owner requeued it"),
    11: Cause("TERM_REQUEUE_ADMIN", "An administrator requeued it"),
    12: Cause("TERM_CPULIMIT", "It was killed at its limit of CPU time"),
    13: Cause("TERM_CHKPNT", "It was killed after a checkpoint"),
    14: Cause("TERM_OWNER", "Its owner killed it"),
    15: Cause("TERM_ADMIN", "An administrator killed it"),
    16: Cause("TERM_MEMLIMIT", "It was killed at its limit of memory"),
    17: Cause("TERM_EXTERNAL_SIGNAL", "It was killed by a signal from outside LSF"),
    18: Cause("TERM_RMS", "It ended with an error of RMS"),
    19: Cause("TERM_ZOMBIE", "It ended while its host was out of reach, as after a crash"),
    20: Cause("TERM_SWAP", "It was killed at its limit of swap"),
    21: Cause("TERM_THREADLIMIT", "It was killed at its limit of threads"),
    23: Cause("TERM_BUCKET_KILL", "It was killed with bkill -b"),
    25: Cause("TERM_CWD_NOTEXIST", "Its working directory could not be entered on its host"),
    26: Cause("TERM_REMOVE_HUNG_JOB", "LSF removed it, as it hung"),
    27: Cause("TERM_ORPHAN_SYSTEM", "LSF removed it, as its dependency could never be met"),
    28: Cause("TERM_PRE_EXEC_FAIL", "Its pre-execution command failed too often"),
    29: Cause("TERM_DATA", "Its data could not be staged"),
    30: Cause("TERM_MC_RECALL", "It was recalled from another cluster"),
    31: Cause("TERM_REQUEUE_RC", "It was requeued, as a cloud took its host back"),
    32: Cause("TERM_CSM_ALLOC", "CSM could not allocate its hosts"),
    33: Cause("TERM_KUBE", "LSF killed it on behalf of Kubernetes"),
    34: Cause("TERM_RC", "It was killed, as a cloud took its host back"),
}
SENTENCES = dict(CAUSES.values())
REQUEUES = ("TERM_OTHER", "TERM_REQUEUE_OWNER", "TERM_REQUEUE_ADMIN", "TERM_REQUEUE_RC")
