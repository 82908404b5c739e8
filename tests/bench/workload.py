"""Jobs that vary as real ones do, for each backend. `churn()` changes a twentieth of them."""

import contextlib
import json
import pwd
import random
import subprocess
import time

import jobmond_lsf.demo
import jobmond_sge.demo
import jobmond_slurm.demo
import jobmond_torque.demo
import jobmond_workqueue.demo
from jobmond.model import Job, Node
from tests import labs
from tests.standins import server
from tests.support import eventually

WORDS = ("align", "relax", "md", "train", "fit", "sweep", "mesh", "call", "scan", "sim")
CHURN = 20
NODE_STATES = ("down", "offline", *["mixed"] * 6)


def varied(chance):
    """A name, nodes, cores and MiB for each node, and minutes. A fifth are on several nodes."""
    name = f"{chance.choice(WORDS)}_{chance.choice(WORDS)}-{chance.randrange(10**5)}"
    nodes = chance.choice([2, 3, 4, 8]) if chance.random() < 0.2 else 1
    return (
        name,
        nodes,
        chance.choice([1, 1, 2, 4]),
        250 * chance.randint(1, 16),
        30 * chance.randint(1, 96),
    )


@contextlib.contextmanager
def live_slurm(size):
    """A real controller. Its running jobs hold nodes that are only declared, and so cost nothing.

    Submitting takes too long to do for each job, so they come as small arrays, whose tasks are
    then split into records of their own and renamed.
    """
    chance, tasks = random.Random(size), max(size // 2000, 5)
    users = [account.pw_uid for account in pwd.getpwall()][:20]
    tuning = (
        "SchedulerParameters=default_queue_depth=100000,sched_interval=2,max_sched_time=5,defer\n"
        "SchedulerType=sched/builtin\nMessageTimeout=60"
    )
    ghosts = {
        "SLURM_LAB_GHOSTS": str(size // 50),
        "SLURM_LAB_GHOST_SIZE": "CoresPerSocket=48 RealMemory=256000",
    }
    with labs.slurm(**ghosts, SLURM_LAB_EXTRA=tuning) as slurm:
        waiting = []
        for number in range(size // tasks):
            name, nodes, cores, memory, minutes = varied(chance)
            array = slurm.submit(
                *("-p", "closed" if number % 3 else "big", "-a", f"1-{tasks}", "-J", name),
                *("-N", min(nodes, 2) if number % 3 else nodes, "-c", cores, "--mem", memory),
                *("-t", minutes, "--uid", chance.choice(users), "-A", chance.choice(WORDS)),
            )
            if number % 3:
                waiting.append(array)

        def update(changes):
            lines = "".join(f"update jobid={change}\n" for change in changes)
            subprocess.run(["scontrol"], input=lines.encode(), env=slurm.env, capture_output=True)

        def listed():
            return slurm.run("squeue", "-h", "-o", "%i").split()

        def rename(ids):
            update(f"{job_id} name={varied(chance)[0]}" for job_id in ids)

        update(f"{array}_[1-{tasks - 1}] nice=1" for array in waiting)
        eventually(lambda: time.sleep(2) or len(listed()) == size, 1800)
        ids = listed()
        rename(chance.sample(ids, min(size, 10_000)))
        yield {"BATCH_API": "slurm"}, slurm.env, lambda: rename(chance.sample(ids, size // CHURN))


def made_up_jobs(numbers, hosts, chance, all_differ=False):
    now = int(time.time())
    for number in numbers:
        name, nodes, cores, memory, minutes = varied(chance)
        runs = all_differ or number % 3 == 0
        if all_differ:
            nodes, memory = chance.randint(2, 8), 1000 + number
        yield Job(
            *(str(number), "running" if runs else "queued", name, f"user{chance.randrange(300)}"),
            queue=chance.choice(WORDS[:6]),
            nodes=nodes,
            cores=nodes * cores,
            gpus=0,
            memory_bytes=nodes * memory << 20,
            time_limit_seconds=60 * minutes,
            submit_time=now - chance.randrange(10**5, 10**6),
            start_time=now - chance.randrange(1, 10**5) if runs else None,
            hosts=tuple(
                f"n{number:05}" for number in sorted(chance.sample(range(hosts), nodes * runs))
            ),
        )


# For each backend: its listings, in which every running job's usage has moved on, and the files
# that they go into. A command prints the file of its name.
REPLAYS = {
    "slurm": (lambda jobs, nodes, _: jobmond_slurm.demo.listings(jobs, nodes), ["squeue", "sinfo"]),
    "torque": (jobmond_torque.demo.listings, ["qstat", "pbsnodes"]),
    "sge": (jobmond_sge.demo.listings, ["qconf", "qstat", "qhost", "accounting"]),
    "lsf": (jobmond_lsf.demo.listings, ["bjobs", "bhosts", "lshosts"]),
}
REPLAY = '#!/bin/sh\ncase "$*" in --version | *"-s ha"*) ;; *) exec cat "$0.out" ;; esac\n'


@contextlib.contextmanager
def replayed(backend, size, all_differ=False, with_outages=False):
    """Commands that print a listing which is made here, since no such scheduler can be run."""
    chance, hosts = random.Random(size), size // 50 + 10
    jobs = list(made_up_jobs(range(1, size + 1), hosts, chance, all_differ))
    nodes = [Node(f"n{number:05}", "mixed", 64, 1, 0, 0, 1 << 38, 0) for number in range(hosts)]
    listings, commands = REPLAYS[backend]
    with labs.scratch_folder() as folder:

        def churn():
            leaving = size if all_differ else size // CHURN
            first = int(jobs[-1].id) + 1
            jobs[:] = [
                *jobs[leaving:],
                *made_up_jobs(range(first, first + leaving), hosts, chance, all_differ),
            ]
            if with_outages and chance.random() < 0.2:
                number, state = chance.randrange(hosts), chance.choice(NODE_STATES)
                reason = None if state == "mixed" else f"ticket {first}"
                nodes[number] = nodes[number]._replace(state=state, reason=reason)
            for command, answer in zip(commands, listings(jobs, nodes, time.time())):
                (folder / f"{command}.out").write_bytes(answer.data())

        for command in commands:
            (folder / command).write_text(REPLAY)
            (folder / command).chmod(0o755)
        churn()
        collectors = ("SDIAG", "SSHARE", "LICENCES", "RESERVATIONS", "LIMITS", "SACCT")
        settings = {f"SLURM_{name}": 0 for name in collectors}  # there is no controller to ask
        settings["SGE_ACCOUNTING_FILE"] = folder / "accounting.out"
        yield {"BATCH_API": backend, "BATCH_PATH": folder, **settings}, {}, churn


@contextlib.contextmanager
def catalog(size):
    """A stand-in catalog in which each job is a manager, and half have reported since last time."""
    chance, now = random.Random(size), int(time.time())
    model = jobmond_workqueue.demo.records(now, 0)[1]
    records = [
        {**model, "name": f"host{number}", "project": varied(chance)[0], "tasks_waiting": number}
        for number in range(size)
    ]
    reply = []

    def churn():
        for record in chance.sample(records, size // 2):
            record["lastheardfrom"] += 1
            record["tasks_done"] += 1
        lines = ",\n".join(json.dumps(record, separators=(",", ":")) for record in records)
        reply[:] = [f"HTTP/1.1 200 OK\n\n[\n{lines}\n]\n".encode()]

    churn()
    with server(lambda _: reply[0]) as address:
        settings = {"WORKQUEUE_CATALOG": address, "WORKQUEUE_STALE_SECONDS": 86400}
        yield {"BATCH_API": "workqueue", **settings}, {}, churn
