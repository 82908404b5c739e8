"""Whether slurmdbd hides other users' jobs. It has a PrivateData of its own, and sacct then lists
nothing and exits with 0, just as on an idle cluster."""

from __future__ import annotations

import os
import pwd
import re

from jobmond.toolkit.runner import Runner
from jobmond_slurm import client, scontrol

HOW_TO_SEE_ALL = (
    "make this account an operator: sacctmgr add user jobmond Account=ACCOUNT AdminLevel=Operator"
)
HIDDEN_IN_ACCOUNTING = (
    "PrivateData=jobs in slurmdbd.conf hides other users' jobs from sacct, "
    f"so the history waits for them; {HOW_TO_SEE_ALL}"
)


def accounting_hides_jobs(runner: Runner) -> bool:
    """Asks only slurmdbd, and root does not ask at all. Raises ReadError if it cannot tell."""
    if os.geteuid() == 0:
        return False
    both = client.ask_if_offered(runner, "sacctmgr", "show", "config").decode(errors="replace")
    config = both.partition("SlurmDBD configuration")[2]  # slurm.conf's settings come first
    if not hides_jobs(config) or scontrol.is_privileged(config):
        return False
    question = ("--noheader", "--parsable2", "show", "user", _own_name(), "format=AdminLevel")
    level = client.ask(runner, "sacctmgr", *question)
    return not re.search(rb"Operator|Administrator", level)


def hides_jobs(config: str) -> bool:
    return bool(re.search(r"^PrivateData\s*=.*jobs", config, re.M | re.I))


def _own_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())
