"""A real Slurm with slurmdbd holds jobs at its limits."""

import re

import pytest

from tests import labs
from tests.slurm.limit_cases import CASES, SETTINGS, fill, set_limit
from tests.support import dry_run, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]

LEVELS = {  # the first that a limit's name has tells whose limit it is
    "its partition's QOS": "partition",
    "its QOS": "qos",
    "above its own": "parent",
    "its owner": "owner",
    "for one job in its account": "owner",
    "its account": "account",
}


def test_a_job_starts_once_the_limit_that_is_named_is_raised(conf):
    with labs.slurm_with_accounting(*SETTINGS) as slurm:
        waiting = fill(slurm)
        result = dry_run("-c", conf(BATCH_API="slurm"), **slurm.env)
        jobs = {name: result["job"][job_id] for name, job_id in waiting.items()}
        assert result["problems"] == []
        assert {
            name: (job["limit_name"], job["limit_value"], job["limit_used"])
            for name, job in jobs.items()
        } == {name: (case.name, case.value, case.used) for name, case in CASES.items()}

        text = jobmond(
            "jobs", waiting["account"], "-c", conf(BATCH_API="slurm"), **slurm.env
        ).stdout
        job = jobs["account"]
        assert f"of its account is {job['limit_value']}, with {job['limit_used']} in use." in text
        question = "-nP", "show", "assoc", "account=account", "user=", "format=GrpTRES"
        assert slurm.run("sacctmgr", *question) == f"cpu={job['limit_value']}"
        held = slurm.run("squeue", "-h", "-t", "R", "-A", "account", "-o", "%C")
        assert held == str(job["limit_used"])

        for name, job in jobs.items():
            level = next(level for words, level in LEVELS.items() if words in job["limit_name"])
            tenfold = re.sub(r"=(\d+)$", r"=\g<1>0", CASES[name].limits[level].split()[0])
            set_limit(slurm, name, level, tenfold)
        for job_id in waiting.values():
            slurm.await_state(job_id, "RUNNING")
