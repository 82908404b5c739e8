"""Prints made-up jobs and nodes as LSF's commands would."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Mapping, Sequence

from jobmond.backend import Answer
from jobmond.demo import example
from jobmond.model import WAITING, Job, Node
from jobmond_lsf.listing import HOSTS, JOBS, SIZES

_STATES = {"running": "RUN", "queued": "PEND", "held": "PSUSP", "completed": "DONE"}
_STATUSES = {"allocated": "closed_Full", "offline": "closed_Adm", "down": "unavail"}
_REASONS = {
    "resources": "Not enough job slot(s);",
    "priority": "New job is waiting for scheduling;",
    "limit": "User has reached the per-user job slot limit of the queue;",
    "dependency": "Job dependency condition not satisfied;",
}
_ENDINGS = {
    "timeout": "TERM_RUNLIMIT: job killed after reaching LSF run time limit",
    "cancelled": "TERM_OWNER: job killed by owner",
    "preempted": "TERM_PREEMPT: job killed after preemption",
    "node_failure": "TERM_ZOMBIE: job exited while LSF is not available",
}


def answers(now: float) -> Sequence[Answer]:
    jobs, nodes = example.cluster(now, "lsf", 16, 76400, example.USUAL + example.WASTEFUL[:2])
    return listings(example.with_incidents(jobs, nodes, now), nodes, now)


def listings(jobs: Iterable[Job], nodes: Sequence[Node], now: float) -> Sequence[Answer]:
    return [
        _answer(JOBS, [_job(job, now) for job in jobs]),
        _answer(HOSTS, list(map(_host, nodes))),
        _answer(SIZES, list(map(_size, nodes))),
    ]


def _job(job: Job, now: float) -> Mapping[str, object]:
    nodes, cores = job.nodes or 1, job.cores or 1
    until = job.end_time or now
    seen = example.seen_on_nodes("", job._replace(state="running"), until).values()
    gpus = f":ngpus_physical={job.gpus // nodes}.00" if job.gpus else ""
    usage = f"rusage[mem={(job.memory_bytes or 0) // nodes >> 20}MB{gpus}]"
    wanted = f"select[type == local] order[r15s:pg] {usage} span[ptile={cores // nodes}]"
    return {
        "JOBID": job.id,
        "JOBINDEX": 0,
        "STAT": _STATES.get(job.state, "EXIT"),
        "USER": job.owner,
        "QUEUE": job.queue,
        "JOB_NAME": job.name,
        "PROJ_NAME": job.account,
        "EXEC_HOST": ":".join(f"{cores // nodes}*{host}" for host in job.hosts),
        "NREQ_SLOT": cores,
        "SUBMIT_TIME": _time(job.submit_time),
        "START_TIME": _time(job.start_time),
        "FINISH_TIME": _time(job.end_time),
        "RUN_TIME": f"{int(until - (job.start_time or until))} second(s)",
        "RUNTIMELIMIT": f"{(job.time_limit_seconds or 0) / 60:.1f}",
        "CPU_USED": f"{sum(use.cpu_seconds or 0 for use in seen):.1f} second(s)",
        "MAX_MEM": f"{sum(use.peak_memory_bytes or 0 for use in seen) >> 20} Mbytes",
        "COMBINED_RESREQ": wanted,
        "EFFECTIVE_RESREQ": None if job.state in WAITING else wanted,
        "PEND_REASON": _REASONS.get(job.reason_class) if job.state == "queued" else None,
        "EXIT_CODE": 128 + job.signal if job.signal else job.exit_code or None,
        "EXIT_REASON": _ENDINGS.get(job.outcome or ""),
    }


def _host(node: Node) -> Mapping[str, object]:
    return {
        "HOST_NAME": node.name,
        "STATUS": _STATUSES.get(node.state, "ok"),
        "MAX": node.cores,
        "NJOBS": node.cores_used,
        "NGPUS": node.gpus,
        "NGPUS_ALLOC": node.gpus_used,
        "COMMENTS": node.reason if node.drained else None,
    }


def _size(node: Node) -> Mapping[str, object]:
    memory = f"{(node.memory_bytes or 0) >> 20}M"
    return {"HOST_NAME": node.name, "ncpus": node.cores, "maxmem": memory}


def _time(epoch: int | None) -> str | None:
    return time.strftime("%b %e %H:%M:%S %Y", time.localtime(epoch)) if epoch else None


def _answer(command: str, records: Sequence[Mapping[str, object]]) -> Answer:
    texts = [{key: "" if row[key] is None else str(row[key]) for key in row} for row in records]
    document = {"COMMAND": command, "JOBS" if command == JOBS else "HOSTS": len(texts)}
    printed = json.dumps({**document, "RECORDS": texts}, indent=2, separators=(",", ":"))
    return Answer(command, printed.encode())
