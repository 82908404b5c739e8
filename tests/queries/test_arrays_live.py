"""Real schedulers take an array's flags for its failed tasks, and run exactly those."""

import json
import random
import shlex

import pytest

from jobmond.model import Job
from tests import labs
from tests.standins import backend
from tests.support import eventually, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]


def summary(lab, settings, number, outcomes):
    """Once its tasks have those outcomes."""

    def ask():
        done = jobmond("jobs", number, "-c", settings, "--format=json", **lab.env)
        found = json.loads(done.stdout).get("arrays", [])
        return [array for array in found if array["outcomes"] == outcomes]

    return eventually(ask, 120)[0]


def test_slurm(conf):
    with labs.slurm(SLURM_LAB_EXTRA="MaxArraySize=10001\nMaxJobCount=30000") as lab:
        script = "case $SLURM_ARRAY_TASK_ID in 1|3|5|6) exit 2; esac"
        number = lab.submit("--array=1-6", "--mem=10", command=script)
        array = summary(lab, conf(), number, {"failed": 4, "completed": 2})

        def submitted(submissions):
            ids = ",".join(lab.submit("--hold", flags) for flags in submissions)
            return sorted(map(int, lab.run("squeue", "-h", "-r", "-j", ids, "-o", "%K").split()))

        assert submitted(array["resubmit"]) == [1, 3, 5, 6]
        many = sorted(random.Random(1).sample(range(10_000), 3000))
        assert submitted(backend("slurm").flags_for_tasks(Job("1_1", "failed"), many)) == many


def test_grid_engine(conf):
    with labs.grid_engine() as lab:
        script = "case $SGE_TASK_ID in 1|3|5|6) exit 2; esac"
        number = lab.submit("-t", "1-6", "/bin/sh", "-c", script).partition(".")[0]
        eventually(lambda: not lab.run("qstat", "-u", "*"), 120)
        array = summary(lab, conf(BATCH_API="sge"), number, {"failed": 4, "completed": 2})
        for flags in array["resubmit"]:
            lab.submit("-h", *shlex.split(flags), "/bin/true")
        lines = lab.run("qstat", "-u", "*", "-g", "d").splitlines()[2:]
        assert sorted(int(line.split()[-1]) for line in lines) == [1, 3, 5, 6]


def test_tasks_that_have_left_the_queue_are_told_while_others_wait(conf):
    with labs.slurm_with_accounting("MinJobAge=2") as lab:
        number = lab.submit("--hold", "--array=1-5", "--mem=10", command="false")
        lab.run("scontrol", "release", f"{number}_1,{number}_2")
        eventually(
            lambda: lab.run("squeue", "-h", "-t", "all", "-o", "%i") == f"{number}_[3-5]", 120
        )
        for asked in (number, f"{number}[]"):
            array = summary(lab, conf(), asked, {"held": 3, "failed": 2})
            assert array["resubmit"] == ["--array=1-2"]
