"""Grid Engine runs each job under a sge_shepherd, whose working folder describes the job."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from jobmond_node.detectors.detector import Anchor, Detector, Process
from jobmond_node.procfs import Proc, Stat, number_in

_SHEPHERD = "sge_shepherd"
_ID = r"(?P<id>[0-9]{1,20}(?:\.[0-9]{1,20})?)"
# Of Open Cluster Scheduler, whose installer asks the site for the name.
_JOBS_SLICE = r"/(?P<name>[^/]+)\.slice/(?P=name)-jobs\.slice"


class GridEngine(Detector):
    scheduler = "sge"
    cgroup_layouts = (
        rf"{_JOBS_SLICE}/[^/]+-jobs-{_ID}\.slice",
        rf"{_JOBS_SLICE}/[^/.]+\.{_ID}\.scope",
    )
    variables = ("JOB_ID", "SGE_TASK_ID", "NSLOTS", "NHOSTS", "PE_HOSTFILE", "SGE_HGR_gpu")

    def anchor_at(self, process: Process, parent: Process | None, proc: Proc) -> Anchor | None:
        if not process.is_daemon(_SHEPHERD):
            return None
        # Its title has the job's number too, but not which task of an array it runs.
        config = proc.users_file(f"{proc.root}/{process.stat.pid}/cwd/config")
        job, task = (re.search(rf"(?m)^{key}=(.*)", config) for key in ("job_id", "ja_task_id"))
        job_id = _job_id(job[1], task[1]) if job and task else None
        return Anchor(self.scheduler, job_id, f"process {process.stat.pid}")

    def is_helper(self, process: Process, parent: Process | None, anchor: Anchor) -> bool:
        if process.stat.name == "qrsh_starter":  # it starts a parallel job's task
            return parent is not None and parent.is_daemon(_SHEPHERD)
        return process.is_daemon(_SHEPHERD)

    def id_in_environment(self, variables: Mapping[str, str]) -> str | None:
        if "SGE_TASK_ID" not in variables:  # many other programs set JOB_ID
            return None
        return _job_id(variables.get("JOB_ID", ""), variables["SGE_TASK_ID"])

    def cores(self, variables: Mapping[str, str], stat: Stat, proc: Proc) -> int | None:
        """NSLOTS counts all hosts' slots, except in a task on another host, which gets its own."""
        if "SGE_TASK_ID" not in variables:
            return None
        if variables.get("NHOSTS") == "1":
            return number_in(variables.get("NSLOTS"))
        path = variables.get("PE_HOSTFILE", "")
        text = proc.users_file(path) if re.fullmatch(r"/.*/pe_hostfile", path) else ""
        lines = re.findall(r"(?m)^(\S+) ([0-9]{1,6}) ", text[:100_000])
        return sum(int(slots) for host, slots in lines if host == lines[0][0])

    def gpus(self, variables: Mapping[str, str], proc: Proc) -> Sequence[str]:
        """Only a resource map (RSMAP), which newer releases have, says which GPUs a job holds."""
        return re.findall(r"(?<!\S)(?:gpu)?([0-9]{1,3})(?!\S)", variables.get("SGE_HGR_gpu", ""))


def _job_id(number: str, task: str) -> str | None:
    job, index = number_in(number), number_in(task)
    if not job:
        return None
    return f"{job}.{index}" if index else str(job)
