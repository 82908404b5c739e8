"""Prints made-up jobs and nodes as squeue and sinfo would."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from jobmond.backend import Answer
from jobmond.demo import example
from jobmond.model import Job, Node
from jobmond.toolkit import hostlist
from jobmond_slurm import columns

_STATES = {"queued": "PENDING", "held": "PENDING"}
_REASONS = {
    "resources": "Resources",
    "priority": "Priority",
    "limit": "QOSMaxCpuPerUserLimit",
    "dependency": "Dependency",
}
_NODE_STATES = {"down": "down+not_responding", "offline": "idle+drain"}
_PARTITION = {"Available": "up", "Root": "no", "Time": "2-00:00:00", "Size": "1-infinite"}
_SDIAG = """
Server thread count:  4
Agent queue size:     0
DBD Agent queue size: 6214
Main schedule statistics (microseconds):
    Last cycle:   31204
    Total cycles: 902
Backfilling stats
    Total cycles: 455
    Last cycle: 1480311
    Last depth cycle: 54
Remote Procedure Call statistics by user
    user07 ( 1007) count:48211 ave_time:2270 total_time:109438970
    root   (    0) count:20930 ave_time:912  total_time:19088160
    user02 ( 1002) count:1204  ave_time:1733 total_time:2086532
"""


def answers(now: float) -> Sequence[Answer]:
    return listings(*_cluster(now))


def _cluster(now: float) -> tuple[list[Job], list[Node]]:
    jobs, nodes = example.cluster(now, "cn", 64, 48210, example.USUAL + example.WASTEFUL)
    jobs, nodes = example.with_troubles(jobs, nodes, now)
    array = next(job for job in jobs if job.state == "queued" and job.cores == 4)
    limited = array._replace(reason_class="limit", estimated_start=None, depends_on=None)
    jobs[jobs.index(array)] = limited._replace(id=f"{array.id}_[1-40%8]", node_side_id=array.id)
    return jobs, nodes


def listings(jobs: Iterable[Job], nodes: Iterable[Node]) -> Sequence[Answer]:
    token = columns.fresh_token()

    def printed(fields: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
        lines = ("".join(f"{row.get(field, 'N/A')}{token}" for field in fields) for row in rows)
        return "".join(line + "\n" for line in lines).encode()

    return [
        Answer("squeue", printed(columns.SQUEUE, map(_job_row, jobs))),
        Answer("sinfo", printed(columns.SINFO, map(_node_row, nodes))),
    ]


def further_output(collector: str, now: float) -> str:
    if collector == "limits":
        return _limits(_cluster(now)[0])
    morning = int(now) // 86400 * 86400 + 3 * 86400 + 6 * 3600
    return {
        "sdiag": _SDIAG,
        "sshare": "\n".join(["Account|User|NormShares|EffectvUsage|FairShare", *_shares()]),
        "licences": "LicenseName=matlab Total=20 Used=20 Free=0\n"
        "LicenseName=comsol Total=4 Used=1 Free=3",
        "reservations": f"ReservationName=firmware StartTime={morning} EndTime={morning + 14400} "
        "Nodes=cn[01-16] NodeCnt=16 TRES=cpu=512",
    }[collector]


def _limits(jobs: Sequence[Job]) -> str:
    """The owner of the array that waits holds as many cores as the QOS allows a user."""
    owner = next(job.owner for job in jobs if "[" in job.id)
    cores = sum(job.cores or 0 for job in jobs if job.owner == owner and job.state == "running")
    return (
        "QOS=normal(1) UsageRaw=0 Account Limits=No Accounts "
        f"User Limits= {owner}(1009)={{MaxJobsPU=N(0) MaxTRESPU=cpu={cores}({cores})}}"
    )


def _shares() -> Iterator[str]:
    shares = (0.25, 0.2, 0.2, 0.15, 0.1, 0.1)
    usages = (0.19, 0.34, 0.12, 0.14, 0.16, 0.05)
    for number, (account, share, usage) in enumerate(zip(example.ACCOUNTS, shares, usages)):
        yield f"{account}||{share}|{usage}|"
        for user in (number or 12, number + 6):
            yield f" {account}|user{user:02}|0.5|0.5|{2 ** (-usage / share) + user / 200:.6f}"


def _job_row(job: Job) -> Mapping[str, object]:
    minutes = (job.time_limit_seconds or 0) // 60
    reason = _REASONS.get(job.reason_class, "None")
    megabytes = (job.memory_bytes or 0) >> 20
    tasks = 1 if job.nodes == 1 else job.cores
    billing = (job.cores or 0) + 8 * (job.gpus or 0)
    tres = f"cpu={job.cores},mem={megabytes}M,node={job.nodes},billing={billing}"
    return {
        "JobID": job.node_side_id or job.id,
        "JobArrayID": job.id,
        "State": _STATES.get(job.state, job.outcome or job.state).upper(),
        "RestartCnt": job.restarts or "N/A",
        "Reason": "JobHeldUser" if job.state == "held" else reason,
        "Partition": job.queue,
        "UserName": job.owner,
        "Account": job.account,
        "QOS": job.qos,
        "PriorityLong": job.priority,
        "NumNodes": job.nodes,
        "NumCPUs": job.cores,
        "NumTasks": tasks,
        "cpus-per-task": (job.cores or 1) // (tasks or 1),
        "MinMemory": f"{megabytes // (job.nodes or 1)}M",
        "tres-alloc": tres + (f",gres/gpu={job.gpus}" if job.gpus else ""),
        "SubmitTime": job.submit_time,
        "StartTime": job.start_time or job.estimated_start,
        "Dependency": job.depends_on or "(null)",
        "tres-per-job": f"gres/gpu:{job.gpu_type}:{job.gpus}" if job.gpu_type else "N/A",
        "EndTime": job.end_time,
        "TimeLimit": f"{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00",
        "NodeList": hostlist.fold(job.hosts),
        "exit_code": f"{job.exit_code or 0}:{job.signal or 0}",
        "Name": job.name,
    }


def _node_row(node: Node) -> Mapping[str, object]:
    used, cores = node.cores_used or 0, node.cores or 0
    model = node.gpu_types[0].name if node.gpu_types else "a100"
    return {
        "NodeList": node.name,
        "StateComplete": _NODE_STATES.get(node.state, node.state),
        "CPUsState": f"{used}/{cores - used}/0/{cores}",
        "Memory": (node.memory_bytes or 0) >> 20,
        "AllocMem": (node.memory_used_bytes or 0) >> 20,
        "Gres": f"gpu:{model}:{node.gpus}(S:0-1)" if node.gpus else "(null)",
        "GresUsed": f"gpu:{model}:{node.gpus_used}",
        "Reason": node.reason or "none",
        "Timestamp": node.since,
        "PartitionName": ",".join(node.queues),
        **_PARTITION,
    }
