"""Jobs that wait at limits, for a lab with slurmdbd. The fixtures `limits*` are of these.

Each case has an account with a parent, a QOS and a partition with a QOS, all of its own.
"""

from typing import NamedTuple, Optional

from tests.support import eventually

# Minutes in use then stay as they are while a test runs.
SETTINGS = ("AccountingStorageEnforce=limits,qos,safe", "PriorityCalcPeriod=600")
OWNER = "daemon"  # whom every Debian has


class Case(NamedTuple):
    limits: dict  # sacctmgr's words, by the level that has them
    running: Optional[str]  # sbatch's options
    waiting: str
    name: str
    value: int
    used: Optional[int]


# fmt: off
CASES = {
    "account": Case({"owner": "GrpTRES=cpu=9", "account": "GrpTRES=cpu=4"},
        "-n3", "-n2", "cores of its account", 4, 3),
    "parent": Case({"account": "GrpTRES=mem=900", "parent": "GrpTRES=mem=500"},
        "--mem=300", "--mem=400", "MiB of memory of an account above its own", 500, 300),
    "owner": Case({"owner": "GrpJobs=1", "account": "GrpJobs=2"},
        "", "", "running jobs of its owner in its account", 1, 1),
    "maxjobs": Case({"owner": "MaxJobs=1"},
        "", "", "running jobs of its owner in its account", 1, 1),
    "nodes": Case({"account": "GrpTRES=node=2"},
        "-w n1", "-N2 -x n1", "nodes of its account", 2, 1),
    "typed": Case({"account": "GrpTRES=gres/gpu=5,gres/gpu:a100=1"},
        "--gres=gpu:a100:1", "--gres=gpu:a100:1", "a100 GPUs of its account", 1, 1),
    "billing": Case({"account": "GrpTRES=billing=25"},
        "-n1", "-n2", "billing units of its account", 25, 10),
    "shards": Case({"qos": "GrpTRES=gres/shard=3"},
        "--gres=shard:2", "--gres=shard:2", "shard units of its QOS", 3, 2),
    "factor": Case({"account": "GrpTRES=cpu=1", "qos": "LimitFactor=2"},
        "-n2", "-n1", "cores of its account", 2, 2),
    "peruser": Case({"qos": "MaxJobsPerUser=1"},
        "", "", "running jobs of its owner in its QOS", 1, 1),
    "peraccount": Case({"qos": "MaxTRESPerAccount=gres/gpu=1"},
        "--gpus=1", "--gpus=1", "GPUs of its account in its QOS", 1, 1),
    "partition": Case({"qos": "MaxTRESPerUser=cpu=9", "partition": "MaxTRESPerUser=cpu=2"},
        "-n1", "-n2", "cores of its owner in its partition's QOS", 2, 1),
    "override": Case({"qos": "GrpTRES=cpu=2 Flags=OverPartQOS", "partition": "GrpTRES=cpu=1"},
        "-n2", "-n1", "cores of its QOS", 2, 2),
    "wall": Case({"qos": "MaxWall=30"},
        None, "-t 40", "minutes for one job in its QOS", 30, None),
    "perjob": Case({"owner": "MaxTRES=cpu=1"},
        None, "-n2", "cores for one job in its account", 1, None),
    "pernode": Case({"qos": "MaxTRESPerNode=cpu=1"},
        None, "-N2 -n4", "cores on each node for one job in its QOS", 1, None),
    "grant": Case({"account": "GrpTRESMins=cpu=30"},
        None, "-n2 -t 20", "core-minutes granted to its account", 30, 0),
    "runmins": Case({"account": "GrpTRESRunMins=cpu=100"},
        "-t 60", "-t 50", "core-minutes left to the running jobs of its account", 100, 60),
}
# fmt: on


def set_limit(slurm, name, level, words):
    entity = {
        "owner": ("user", OWNER, f"account={name}"),
        "account": ("account", name),
        "parent": ("account", f"{name}-parent"),
        "qos": ("qos", name),
        "partition": ("qos", f"{name}-partition"),
    }[level]
    slurm.run("sacctmgr", "-i", "modify", *entity, "set", *words.split())


def fill(slurm):
    """Gives the id of each case's waiting job, which has the case's name."""

    def add(*words):
        slurm.run("sacctmgr", "-i", "add", *words)

    def submit(name, job_name, options):
        where = f"--uid={OWNER}", "-D/tmp", "-A", name, "-q", name, "-p", name, "--mem=10", "-t25"
        return slurm.submit(*where, "-J", job_name, *options.split())

    add("qos", ",".join(f"{name},{name}-partition" for name in CASES))
    add("account", ",".join(f"{name}-parent" for name in CASES))
    for name in CASES:
        add("account", name, f"parent={name}-parent")
    add("user", OWNER, f"account={','.join(CASES)}", f"qos=normal,{','.join(CASES)}")
    for name, case in CASES.items():
        for level, words in case.limits.items():
            set_limit(slurm, name, level, words)
    add("qos", "last")  # the controller hears of changes in their order
    eventually(lambda: "QOS=last" in slurm.run("scontrol", "show", "assoc_mgr", "flags=qos"))
    for name, case in CASES.items():
        partition = f"PartitionName={name}", "Nodes=n[1-2],g[1-2]", f"QOS={name}-partition"
        slurm.run("scontrol", "create", *partition, "TRESBillingWeights=CPU=10")
        if case.running is not None:
            submit(name, "running", case.running)
    eventually(lambda: not slurm.run("squeue", "-h", "-t", "PD"), 90)
    waiting = {name: submit(name, name, case.waiting) for name, case in CASES.items()}

    def reasons():
        return slurm.run("squeue", "-h", "-t", "PD", "-o", "%r").split()

    eventually(lambda: sum("Grp" in word or "Max" in word for word in reasons()) == len(CASES), 90)
    return waiting
