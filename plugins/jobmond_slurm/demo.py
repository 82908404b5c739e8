"""Prints made-up jobs and nodes as squeue and sinfo would."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from jobmond.backend import Answer
from jobmond.model import Job, Node
from jobmond.toolkit import example
from jobmond_slurm import columns

_STATES = {"queued": "PENDING", "held": "PENDING"}
_REASONS = {
    "resources": "Resources",
    "priority": "Priority",
    "limit": "QOSMaxCpuPerUserLimit",
    "dependency": "Dependency",
}
_NODE_STATES = {"down": "down+not_responding", "offline": "idle+drain"}


def answers(now: float) -> Sequence[Answer]:
    jobs, nodes = example.cluster(now, "cn", 64, 48210, example.USUAL + example.WASTEFUL)
    array = next(job for job in jobs if job.state == "queued" and job.cores == 4)
    jobs[jobs.index(array)] = array._replace(
        id=f"{array.id}_[1-40%8]", node_side_id=array.id, reason_class="limit"
    )
    return listings(jobs, nodes)


def listings(jobs: Iterable[Job], nodes: Iterable[Node]) -> Sequence[Answer]:
    token = columns.fresh_token()

    def printed(fields: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
        lines = ("".join(f"{row.get(field, 'N/A')}{token}" for field in fields) for row in rows)
        return "".join(line + "\n" for line in lines).encode()

    return [
        Answer("squeue", printed(columns.SQUEUE, map(_job_row, jobs))),
        Answer("sinfo", printed(columns.SINFO, map(_node_row, nodes))),
    ]


def _job_row(job: Job) -> Mapping[str, object]:
    minutes = (job.time_limit_seconds or 0) // 60
    reason = _REASONS.get(job.reason_class, "None")
    tres = (
        f"cpu={job.cores},mem={(job.memory_bytes or 0) >> 20}M,node={job.nodes},billing={job.cores}"
    )
    return {
        "JobID": job.node_side_id or job.id,
        "JobArrayID": job.id,
        "State": _STATES.get(job.state, job.outcome or job.state).upper(),
        "Reason": "JobHeldUser" if job.state == "held" else reason,
        "Partition": job.queue,
        "UserName": job.owner,
        "Account": job.account,
        "QOS": job.qos,
        "PriorityLong": job.priority,
        "NumNodes": job.nodes,
        "NumCPUs": job.cores,
        "tres-alloc": tres + (f",gres/gpu={job.gpus}" if job.gpus else ""),
        "SubmitTime": job.submit_time,
        "StartTime": job.start_time,
        "EndTime": job.end_time,
        "TimeLimit": f"{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00",
        "NodeList": _host_list(job.hosts),
        "exit_code": f"{job.exit_code or 0}:{job.signal or 0}",
        "Name": job.name,
    }


def _host_list(hosts: Sequence[str]) -> str:
    if len(hosts) < 2:
        return "".join(hosts)
    prefix = re.sub(r"\d+$", "", hosts[0])
    return f"{prefix}[{','.join(host.removeprefix(prefix) for host in hosts)}]"


def _node_row(node: Node) -> Mapping[str, object]:
    used, cores = node.cores_used or 0, node.cores or 0
    return {
        "NodeList": node.name,
        "StateComplete": _NODE_STATES.get(node.state, node.state),
        "CPUsState": f"{used}/{cores - used}/0/{cores}",
        "Memory": (node.memory_bytes or 0) >> 20,
        "AllocMem": (node.memory_used_bytes or 0) >> 20,
        "Gres": f"gpu:a100:{node.gpus}(S:0-1)" if node.gpus else "(null)",
        "GresUsed": f"gpu:a100:{node.gpus_used}",
        "Reason": node.reason or "none",
    }
