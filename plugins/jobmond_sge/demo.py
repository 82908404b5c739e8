"""Prints made-up jobs and nodes as Grid Engine's commands and accounting would."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

from jobmond.backend import Answer
from jobmond.demo import example
from jobmond.model import ENDED, WAITING, Job, Node
from jobmond_sge import collector, hosts, qstat, resources

RESOURCES = b"""\
#name   shortcut  type    relop  requestable  consumable  default  urgency
gpu     gpu       INT     <=     YES          HOST        0        0
h_vmem  h_vmem    MEMORY  <=     YES          YES         0        0
"""
_LETTERS = {"running": "r", "queued": "qw", "held": "hqw"}
_NODE_LETTERS = {"down": "u", "offline": "d"}
_ENDINGS = {"completed": "0:0", "failed": "0:1", "timeout": "37:137", "cancelled": "100:137"}


def answers(now: float) -> Sequence[Answer]:
    jobs, nodes = example.cluster(now, "grid", 16, 5200, example.USUAL + example.WASTEFUL[:2])
    return listings(jobs, nodes, now)


def listings(jobs: Sequence[Job], nodes: Iterable[Node], now: float) -> Sequence[Answer]:
    at_work: dict[str, list[Job]] = defaultdict(list)  # by queue instance
    for job in jobs:
        for host in job.hosts if job.state == "running" else ():
            at_work[f"{job.queue}@{host}"].append(job)
    instances = "".join(
        f"<Queue-List><name>{name}</name>"
        f"{''.join(_job(job, name, now) for job in held)}</Queue-List>"
        for name, held in at_work.items()
    )
    waiting = "".join(_job(job, "", now) for job in jobs if job.state in WAITING)
    listing = f"<queue_info>{instances}</queue_info><job_info>{waiting}</job_info>"
    lines = [_accounted(job) for job in jobs if job.state in ENDED]
    listed_hosts = "".join(_host(node, at_work) for node in nodes)
    return [
        Answer(resources.KIND, RESOURCES),
        Answer(qstat.JOBS, f"<job_info>{listing}</job_info>\n".encode()),
        Answer(hosts.KIND, f"<qhost>{listed_hosts}</qhost>\n".encode()),
        Answer(collector.KIND, "".join(lines).encode()),
    ]


def _requests(job: Job) -> dict[str, object]:
    return {
        "h_rt": job.time_limit_seconds,
        "h_vmem": f"{(job.memory_bytes or 0) // (job.cores or 1) >> 20}M",
        "gpu": (job.gpus or 0) // (job.nodes or 1),
    }


def _environment(job: Job) -> str:
    return "smp" if job.nodes == 1 else "mpi"


def _job(job: Job, instance: str, now: float) -> str:
    is_master = bool(job.hosts) and instance.endswith(f"@{job.hosts[0]}")
    cpu_seconds = sum(use.cpu_seconds or 0 for use in example.seen_on_nodes("", job, now).values())
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(job.start_time or job.submit_time))
    fields = {
        "JB_job_number": job.id,
        "JAT_prio": f"{(job.priority or 0) / 10_000:.5f}",
        "JB_name": job.name,
        "JB_owner": job.owner,
        "JB_project": job.account,
        "state": _LETTERS[job.state],
        "JAT_start_time" if instance else "JB_submission_time": stamp,
        "cpu_usage": f"{cpu_seconds:.5f}" if is_master else None,
        "slots": (job.cores or 1) // (len(job.hosts) or 1),
        "full_job_name": job.name,
        "hard_req_queue": job.queue,
    }
    elements = [f"<{key}>{escape(str(value))}</{key}>" for key, value in fields.items() if value]
    elements.append(f'<requested_pe name="{_environment(job)}">{job.cores}</requested_pe>')
    for name, amount in _requests(job).items():
        if amount:
            elements.append(f'<hard_request name="{name}">{amount}</hard_request>')
    return f"<job_list>{''.join(elements)}</job_list>\n"


def _host(node: Node, at_work: dict[str, list[Job]]) -> str:
    left = {
        "slots": (node.cores or 0) - (node.cores_used or 0),
        "h_vmem": (node.memory_bytes or 0) - (node.memory_used_bytes or 0),
        "gpu": (node.gpus or 0) - (node.gpus_used or 0),
    }
    elements = [
        f"<resourcevalue name='{name}' dominance='hc'>{amount}</resourcevalue>"
        for name, amount in left.items()
    ]
    for queue in ("gpu",) if node.gpus else ("batch", "long", "short"):
        held = at_work.get(f"{queue}@{node.name}", ())
        values = {
            "slots_used": sum((job.cores or 1) // len(job.hosts) for job in held),
            "slots": node.cores,
            "state_string": _NODE_LETTERS.get(node.state, ""),
        }
        inner = [f"<queuevalue name='{key}'>{value}</queuevalue>" for key, value in values.items()]
        elements.append(f"<queue name='{queue}'>{''.join(inner)}</queue>")
    return f"<host name='{node.name}'>{''.join(elements)}</host>\n"


def _accounted(job: Job) -> str:
    seen = example.seen_on_nodes("", job._replace(state="running"), job.end_time or 0).values()
    cpu_seconds = sum(use.cpu_seconds or 0 for use in seen)
    peak = sum(use.peak_memory_bytes or 0 for use in seen)
    asked = ",".join(f"{name}={amount}" for name, amount in _requests(job).items())
    fields = (
        job.queue, job.hosts[0], "users", job.owner, job.name, job.id, "sge", 0, job.submit_time,
        job.start_time, job.end_time, _ENDINGS[job.outcome or "completed"], job.run_seconds,
        *[0] * 17, job.account, "defaultdepartment", _environment(job), job.cores, 0,
        f"{cpu_seconds:f}", 0, 0, f"-l {asked}", 0, "NONE", peak, 0, 0,
    )  # fmt: skip
    return ":".join(map(str, fields)) + "\n"
