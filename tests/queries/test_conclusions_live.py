"""Seeded random workloads on real Slurm. Each conclusion is held against what Slurm then does.

JOBMOND_WORKLOADS=40 runs more of them, and `-s` prints how many conclusions each has checked.
"""

import os
import random
import re
import time
from collections import Counter

import pytest

from tests import labs
from tests.support import as_json, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

SEEDS = range(int(os.environ.get("JOBMOND_WORKLOADS", "3")))
ACCOUNTS = {"physics": 70, "bio": 25, "capped": 5}  # with their shares
QUEUES = ("batch", "batch", "gpu", "quick", "batch,gpu", "batch,quick")
IN_LINE = re.compile("Resources|Priority|Licenses|None|Nodes required|ReqNodeNotAvail, May")
SMALLEST = {"cores": {"-c": 1, "-n": 1, "-N": 1}, "memory": {"--mem": 10}}


@pytest.fixture(scope="module")
def slurm():
    with labs.slurm_with_accounting(
        "SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_interval=1",
        "PriorityWeightPartition=5000",
        "PriorityCalcPeriod=600",
        "AccountingStorageEnforce=limits",
        "Licenses=matlab:2",
        "PartitionName=quick Nodes=n2,g[1-2] PriorityJobFactor=9 MaxTime=240 MaxNodes=2",
    ) as lab:
        for account, share in ACCOUNTS.items():
            lab.run("sacctmgr", "-i", "add", "account", account, f"fairshare={share}")
            lab.run("sacctmgr", "-i", "add", "user", "root", f"account={account}")
        lab.run("sacctmgr", "-i", "modify", "account", "capped", "set", "GrpTRES=cpu=8")
        eventually(lambda: "capped" in lab.run("sshare", "-a"))
        lab.run("scontrol", "update", "nodename=n1", "availablefeatures=ib", "activefeatures=ib")
        lab.run("scontrol", "update", "partition=gpu", "PriorityJobFactor=5")
        yield lab
        clear(lab)


def rows(slurm, *argv):
    return [line.split("|") for line in slurm.run(*argv).splitlines()]


def submit(slurm, request, *more):
    return slurm.submit(*[word for flag in request.items() for word in flag], *more)


def clear(slurm):
    slurm.run("scancel", "--user=root", "--state=PENDING")
    slurm.run("scancel", "--user=root")
    slurm.run("scontrol", "delete", "reservation=later", check=False)
    eventually(lambda: not slurm.run("squeue", "-h"), 60)


def await_backfill(slurm, cycles=2):
    def done():
        report = slurm.run("sdiag").partition("Backfilling")[2]
        return int(re.search(r"Total cycles: (\d+)", report)[1])

    first, began = done(), time.monotonic()
    # Backfill does not run while nothing changes, so a while has to do as well.
    eventually(lambda: done() >= first + cycles or time.monotonic() > began + 4)


def settle(slurm):
    def is_steady():
        listing = ("squeue", "-h", "-o", "%i %T %Y")
        before = slurm.run(*listing)
        await_backfill(slurm)
        return before == slurm.run(*listing) and "COMPLETING" not in before

    eventually(is_steady, 90)


def random_request(chance):
    queue = chance.choice(QUEUES)
    request = {
        "-p": queue,
        "-A": chance.choice([*ACCOUNTS, "physics", "bio"]),
        "-t": chance.choice([30, 60, 120, 200]),
        "--mem": 900 * chance.choice([1, 2, 9, 33, 66]),  # so that a node always has a little left
    }
    if chance.random() < 0.3:
        nodes = chance.choice([2, 4]) if queue == "batch" else 2
        request.update({"-N": nodes, "-n": nodes * chance.choice([2, 8, 16])})
    else:
        request.update({"-N": 1, "-n": 1, "-c": chance.choice([1, 2, 4, 8, 16])})
        extras = [{"--gres": f"gpu:{kind}"} for kind in ("1", "3", "a100:2", "v100:2")]
        extras += [{"-L": "matlab:2"}, {"-C": "ib"} if queue == "batch" else {}, {}, {}, {}]
        request.update(chance.choice(extras))
    return request


def fill(slurm, chance):
    """Gives the plain jobs' requests, by id."""
    if chance.random() < 0.5:
        when = f"starttime=now+{chance.choice([45, 100, 300])}minutes", "duration=60"
        nodes = f"nodes={chance.choice(['n1', 'n[1-2]', 'g1'])}"
        slurm.run("scontrol", "create", "reservation=later", "user=root", nodes, *when)
    if chance.random() < 0.7:
        slurm.submit("-a", "1-1000%2", "-t", "90", "--mem=900", "-A", "physics")
    requests = [random_request(chance) for _ in range(chance.randint(6, 15))]
    jobs = {submit(slurm, request): request for request in requests}
    settle(slurm)
    return jobs


def check_places(slurm, outlooks, checked):
    reasons = dict(rows(slurm, "squeue", "-h", "-t", "PD", "-o", "%A|%r"))
    # sprio has one row for an array, of which two tasks may run at once.
    running = rows(slurm, "squeue", "-h", "-t", "R", "-o", "%F|%K")
    tasks = {job: 2 for job, task in rows(slurm, "squeue", "-h", "-o", "%F|%K") if task != "N/A"}
    tasks = Counter(tasks) - Counter(job for job, _ in running)
    lines = {}
    for job, queue, _ in rows(slurm, "sprio", "-h", "-S", "-y,i", "-o", "%i|%r|%Y"):
        if IN_LINE.match(reasons[job]):
            lines.setdefault(queue, []).extend([job] * (1 if job in outlooks else tasks[job]))
    for job, outlook in outlooks.items():
        theirs = {queue: line.index(job) + 1 for queue, line in lines.items() if job in line}
        assert {place["queue"]: place["place"] for place in outlook["places"]} == theirs, (
            job,
            lines,
            reasons,
        )
        checked["places"] += len(theirs)


def starts(slurm, request, *more):
    job = submit(slurm, request, *more)
    try:
        slurm.await_state(job, "RUNNING", 15)
    except AssertionError:
        print(slurm.run("squeue", "-O", "JobID,Partition,State,Reason,StartTime,SchedNodes"))
        return False
    finally:
        slurm.run("scancel", job)
    eventually(lambda: not slurm.run("squeue", "-h", "-j", job), 60)
    return True


def check_openings(slurm, openings, checked):
    for opening in openings:
        request = {
            "-p": opening["queue"],
            "-N": opening["nodes"],
            "--ntasks-per-node": opening["cores"],
            "--mem": opening["memory_bytes"] >> 20,
            "-t": opening["seconds"] // 60,
            **({"--gres": f"gpu:{opening['gpus']}"} if opening["gpus"] else {}),
        }
        assert starts(slurm, request, "--nice=1000000"), opening
        checked["openings"] += 1


def without(request, items):
    """The request, with as little as can be of those things."""
    request = dict(request)
    for kind in (item.partition(":")[0] for item in items):
        request.update(SMALLEST.get(kind, {}))
        request.pop({"GPUs": "--gres", "licence": "-L", "feature": "-C"}.get(kind), None)
    return request


def asking_only_for(item, request, items):
    """GPUs have to be short whatever the cores and memory, and cores whatever the memory."""
    beside = {"GPUs": {"cores", "memory"}, "cores": {"memory"}}.get(item.partition(":")[0], ())
    return without(request, {*items, *beside} - {item})


def check_shortages(slurm, short_jobs, checked):
    """Ahead of all, and for a minute, only a lack can keep a job waiting."""
    ahead = "--priority=4000000000", "-t", "1", "-A", "physics"
    probes = {
        submit(slurm, asking_only_for(item, request, items), *ahead): (item, request)
        for request, items in short_jobs
        for item in items
    }
    await_backfill(slurm, 3)
    waiting = slurm.run("squeue", "-h", "-t", "PD", "-o", "%i").split()
    assert [probes[job] for job in probes if job not in waiting] == []
    slurm.run("scancel", *probes, check=bool(probes))
    checked["shortages"] += len(probes)
    for request, items in short_jobs:
        # No job can do without cores, and one in several pieces may lack more than is named.
        if request["-n"] == 1 and "cores" not in items:
            assert starts(slurm, without(request, items), *ahead), (request, items)
            checked["starts without it"] += 1


def test_conclusions(slurm, conf):
    path, checked = conf(BATCH_API="slurm"), Counter()
    for seed in SEEDS:
        clear(slurm)
        requests = fill(slurm, random.Random(seed))
        jobs = as_json("jobs", *requests, "-c", path, **slurm.env)["jobs"]
        waiting = [job for job in jobs if job["state"] == "queued"]
        check_places(slurm, {job["id"]: job["outlook"] for job in waiting}, checked)
        openings = as_json("status", "-c", path, **slurm.env)["openings"]
        check_openings(slurm, openings, checked)
        short = [job for job in waiting if job["short_of"]]
        short_jobs = [(requests[job["id"]], job["short_of"].split(",")) for job in short]
        check_shortages(slurm, short_jobs, checked)
        print(f"after seed {seed}: {dict(checked)}", [job["short_of"] for job in short])
    assert min(checked[kind] for kind in ("places", "openings", "shortages")) >= len(SEEDS)
