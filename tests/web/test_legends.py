"""The graphs of a real Slurm, through gmond, gmetad and the frontend, against its own figures."""

import re
import time
from collections import Counter
from datetime import datetime

import pytest

from tests import labs
from tests.support import eventually, need
from tests.web import sites
from tests.web.pictures import axis, fills, legend

pytestmark = [pytest.mark.live, pytest.mark.slow]
ACCOUNTS = [f"account{number}" for number in range(11)]
QUEUES = ["batch", "big", "closed", "gpu", "secret"]
# Slurm schedules only when a job comes or goes, so no reason changes between two questions.
SETTINGS = """Licenses=matlab:10
MinJobAge=900
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=3600"""


def fill(slurm):
    """With a job in two partitions, GPUs of any type, and jobs whose account has no graph."""
    slurm.run("scontrol", "update", "NodeName=ghost001", "State=DOWN", "Reason=dead")
    slurm.submit("--hold")
    running = [
        *(
            slurm.submit("-A", account, "-c", 1 + number % 3, f"-wn{1 + number // 7}")
            for number, account in enumerate(ACCOUNTS)
        ),
        slurm.submit("-pgpu", "--gres=gpu:a100:4", "-Lmatlab:3"),
        slurm.submit("-pgpu", "--gres=gpu:v100:2"),
    ]
    slurm.await_state(slurm.submit(command="exit 3"), "FAILED")
    for job in running:
        slurm.await_state(job, "RUNNING")
    slurm.submit("-pgpu", "--gres=gpu:a100:3")
    slurm.submit("-pgpu", "--gres=gpu:4", "-Anewcomer")
    slurm.submit("-pgpu", "--gres=gpu:4", "-Anewcomer")
    slurm.submit("-pbatch,gpu", "-N2", "-n32", "-A", ACCOUNTS[1])
    eventually(lambda: "None" not in slurm.run("squeue", "-htPD", "-o%r"), 90)


def queued(slurm, fields):
    """A row for each job that waits and is not held."""
    lines = slurm.run("squeue", "-htPD", f"-o%r {fields}").splitlines()
    return [rest for reason, *rest in map(str.split, lines) if reason != "JobHeldUser"]


def summed(rows, names, rest=None):
    """Rows of names and a number. With `rest`, that label gets what none of `names` does."""
    sums = dict.fromkeys([*names, rest] if rest else names, 0)
    for listed, number in rows:
        for name in listed.split(","):
            sums[name if name in names else rest] += int(number)
    return sums


def according_to(slurm):
    """By graph, the figures in its legend that are not 0."""

    def rows(*command):
        return list(map(str.split, slurm.run(*command).splitlines()))

    states = Counter(slurm.run("squeue", "-h", "-tall", "-o%T").split())
    cores = {name: list(map(int, four.split("/"))) for name, four in rows("sinfo", "-aho%R %C")}
    used, free, _, total = map(int, slurm.run("sinfo", "-aho%C").split("/"))
    nodes = dict(rows("sinfo", "-aNho%N %t"))
    node_states = Counter(
        state.rstrip("~") if "down" in state else state for state in nodes.values()
    )
    held_gpus, all_gpus = (
        re.findall(r"gpu:(\w+):(\d+)", slurm.run("sinfo", "-Nhpgpu", f"-O{field}:200"))
        for field in ("GresUsed", "Gres")
    )
    wanted_gpus = re.findall(r"gpu:(?:(\w+):)?(\d+)", slurm.run("squeue", "-htPD", "-o%b"))
    waiting = queued(slurm, "%P %C")
    cores_waiting = sum(int(count) for _, count in waiting)
    return {
        "jobs": {
            "Running": states["RUNNING"],
            "Queued": len(waiting),
            "Held": states["PENDING"] - len(waiting),
            "Just failed": states["FAILED"],
        },
        "cores": {"Used": used, "Free": free, "Waited for": cores_waiting, "Total": total},
        "gpus": {
            label: sum(int(count) for _, count in gpus)
            for label, gpus in {
                "Used": held_gpus,
                "Waited for": wanted_gpus,
                "Total": all_gpus,
            }.items()
        },
        "nodes": {
            "Mixed": node_states["mix"],
            "Powered down": node_states["idle~"],
            "Down": node_states["down"],
        },
        "reasons": Counter(reason for [reason] in queued(slurm, "%r")),
        "queue_use": summed(rows("squeue", "-htR", "-o%P %C"), QUEUES),
        "queue_demand": {**summed(waiting, QUEUES), "all, each job once": cores_waiting},
        "queue_room": {name: counts[1] for name, counts in cores.items()},
        "queue_size": {name: counts[3] for name, counts in cores.items()},
        "account_use": summed(rows("squeue", "-htR", "-o%a %C"), ACCOUNTS, "all others"),
        "account_demand": summed(queued(slurm, "%a %C"), ACCOUNTS, "all others"),
        "gpu_use": summed(held_gpus, ["a100", "v100"]),
        "gpu_demand": summed(wanted_gpus, ["a100", "v100"], "any or other type"),
        "licence_use": {
            "matlab": int(re.search(r"Used=(\d+)", slurm.run("scontrol", "show", "licenses"))[1])
        },
    }


def without_zeros(figures):
    return {label: figure for label, figure in figures.items() if figure}


def test_each_legend_says_what_slurm_says():
    need("pdftotext")
    lab = labs.slurm(SLURM_LAB_GHOSTS="4", SLURM_LAB_EXTRA=SETTINGS)
    with sites.site(STEP="2") as site, lab as slurm:
        fill(slurm)
        since = time.time()
        site.send_once("--backend", "slurm", env=slurm.env)
        polled = time.time()
        expected = according_to(slurm)
        submitted = min(datetime.fromisoformat(at).timestamp() for [at] in queued(slurm, "%V"))
        site.enable()

        def shown(subject):
            return without_zeros(legend(site, f"slurm_{subject}", since, "Last"))

        eventually(lambda: shown("health") == {"Good poll": 1})
        whole = time.time()
        last = site.folder / "rrds/lab/__SummaryInfo__/jobmond_slurm_up.rrd"
        eventually(lambda: last.stat().st_mtime > whole + 4)  # each file has a step of its own
        assert {subject: shown(subject) for subject in expected} == {
            subject: without_zeros(figures) for subject, figures in expected.items()
        }
        assert expected["gpu_demand"] == {"a100": 3, "v100": 0, "any or other type": 8}
        for minutes in (shown("wait").get("Longest", 0), shown("queue_wait").get("gpu", 0)):
            assert since - submitted - 4 <= 60 * minutes <= polled - submitted + 4

        # Stacked, the job that waits in both queues would take the axis up to their sum.
        demand = expected["queue_demand"]
        top = max(map(float, axis(site, "slurm_queue_demand", since)))
        assert demand["all, each job once"] <= top < demand["batch"] + demand["gpu"]
        many, few = (fills(site, f"slurm_{name}_use", since) for name in ("account", "gpu"))
        assert len(many - few) == len(ACCOUNTS) - len(expected["gpu_use"])
        assert not site.our_warnings()
