"""Prints made-up jobs and nodes as Torque's qstat and pbsnodes would."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from jobmond.backend import Answer
from jobmond.demo import example
from jobmond.model import Job, Node
from jobmond.toolkit.terminal import duration

_LETTERS = {"running": "R", "queued": "Q", "held": "H", "completed": "C", "failed": "C"}
_NODE_STATES = {"idle": "free", "mixed": "free", "allocated": "job-exclusive"}


def answers(now: float) -> Sequence[Answer]:
    jobs, nodes = example.cluster(now, "old", 16, 9140, example.USUAL[2:] + example.WASTEFUL[1:2])
    return listings(jobs, nodes, now)


def listings(jobs: Iterable[Job], nodes: Iterable[Node], now: float) -> Sequence[Answer]:
    taken: dict[str, list[str]] = {}  # each host's entries of `jobs`, filled as jobs are printed
    next_slot: dict[str, int] = {}

    def slots(job: Job, host: str) -> str:
        first = next_slot.get(host, 0) if job.state == "running" else 0
        span = f"{first}-{first + (job.cores or 1) // len(job.hosts) - 1}"
        if job.state == "running":
            next_slot[host] = first + (job.cores or 1) // len(job.hosts)
            taken.setdefault(host, []).append(f"{span}/{job.id}.head")
        return f"{host}/{span}"

    job_records = [_job(job, "+".join(slots(job, host) for host in job.hosts), now) for job in jobs]
    node_records = [_node(node, taken.get(node.name, [])) for node in nodes]
    jobs_xml, nodes_xml = _document("Job", job_records), _document("Node", node_records)
    return [Answer("jobs-xml", jobs_xml), Answer("nodes-xml", nodes_xml)]


def _job(job: Job, exec_host: str, now: float) -> Mapping[str, object]:
    nodes = job.nodes or 1
    gpus = f":gpus={job.gpus // nodes}" if job.gpus else ""
    seconds = job.run_seconds or (job.start_time and int(now) - job.start_time)
    until = (job.start_time or 0) + (seconds or 0)
    parts = example.seen_on_nodes("", job._replace(state="running"), until).values()
    used = {
        "cput": duration(sum(part.cpu_seconds or 0 for part in parts)),
        "mem": f"{sum(part.peak_memory_bytes or 0 for part in parts) >> 10}kb",
        "walltime": duration(seconds),
    }
    return {
        "Job_Id": f"{job.id}.head",
        "Job_Name": job.name,
        "Job_Owner": f"{job.owner}@head",
        "resources_used": used if seconds else None,
        "job_state": _LETTERS[job.state],
        "queue": job.queue,
        "Account_Name": job.account,
        "exec_host": exec_host or None,
        "qtime": job.submit_time,
        "Resource_List": {
            "nodes": f"{nodes}:ppn={(job.cores or 1) // nodes}{gpus}",
            "mem": f"{(job.memory_bytes or 0) >> 20}mb",
            "walltime": duration(job.time_limit_seconds),
        },
        "Variable_List": f"PBS_O_HOME=/home/{job.owner},PBS_O_QUEUE={job.queue},PBS_O_HOST=head",
        "exit_status": 256 + job.signal if job.signal else job.exit_code,
        "start_time": job.start_time,
        "comp_time": job.end_time,
    }


def _node(node: Node, jobs: Sequence[str]) -> Mapping[str, object]:
    return {
        "name": node.name,
        "state": _NODE_STATES.get(node.state, node.state),
        "np": node.cores,
        "jobs": ",".join(jobs) or None,
        "status": f"opsys=linux,physmem={(node.memory_bytes or 0) >> 10}kb",
        "note": node.reason,
        "gpus": node.gpus or None,
    }


def _document(tag: str, records: Iterable[Mapping[str, object]]) -> bytes:
    return f"<Data>{''.join(_element(tag, record) for record in records)}</Data>\n".encode()


def _element(tag: str, content: object) -> str:
    if isinstance(content, Mapping):
        inner = "".join(_element(key, part) for key, part in content.items() if part is not None)
        return f"<{tag}>{inner}</{tag}>"
    return f"<{tag}>{escape(str(content))}</{tag}>"
