"""Slurm runs each step of a job under a slurmstepd, whose title names the job."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from jobmond_node.detectors.detector import SHARED_GPU, Anchor, Detector, Process, gpu_numbers
from jobmond_node.procfs import Proc, Stat, number_in

MAX_GPUS = 64
_STEPD = "slurmstepd"
_ID = r"(?P<id>[0-9]{1,20})"
_JOB_FOLDER = rf"(?:job_{_ID}|(?P<opaque>s[0-9A-Z]{{13}}|[^/]+(?=/step_)))"
_STEP_TITLE = re.compile(rf"slurmstepd: \[{_ID}\.(?P<step>\w+)")


class Slurm(Detector):
    scheduler = "slurm"
    cgroup_layouts = (
        rf"/slurm(?:_[^/]+)?/uid_(?P<uid>[0-9]+)/{_JOB_FOLDER}",
        rf"/(?:[^/]+_)?slurmstepd\.scope/{_JOB_FOLDER}",
    )
    variables = (
        "SLURM_JOB_ID", "SLURM_CPUS_ON_NODE", "SLURM_RESTART_COUNT",
        "SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_SHARDS_ON_NODE",
    )  # fmt: skip

    def anchor_at(self, process: Process, parent: Process | None, proc: Proc) -> Anchor | None:
        title = process.is_daemon(_STEPD) and _STEP_TITLE.match(proc.command(process.stat.pid))
        return Anchor(self.scheduler, title["id"], title["step"]) if title else None

    def is_helper(self, process: Process, parent: Process | None, anchor: Anchor) -> bool:
        # Slurm holds the extern step open with a `sleep` of its own.
        if process.stat.name == "sleep" and anchor.place == "extern":
            return parent is not None and parent.is_daemon(_STEPD)
        return process.is_daemon(_STEPD)

    def id_in_environment(self, variables: Mapping[str, str]) -> str | None:
        match = re.fullmatch(_ID, variables.get("SLURM_JOB_ID", ""))
        return match["id"] if match else None

    def cores(self, variables: Mapping[str, str], stat: Stat, proc: Proc) -> int | None:
        return number_in(variables.get("SLURM_CPUS_ON_NODE"))

    def gpus(self, variables: Mapping[str, str], proc: Proc) -> Sequence[str]:
        if number_in(variables.get("SLURM_SHARDS_ON_NODE")):
            return [SHARED_GPU]
        # A step inherits SLURM_JOB_GPUS from its batch script, which may be on another node.
        return gpu_numbers(variables.get("SLURM_STEP_GPUS") or variables.get("SLURM_JOB_GPUS", ""))

    def gpu_count(self, variables: Mapping[str, str]) -> int:
        """Of the whole step, even where each task is told the numbers of only its own."""
        if number_in(variables.get("SLURM_SHARDS_ON_NODE")):
            return 0
        return min(number_in(variables.get("SLURM_GPUS_ON_NODE")) or 0, MAX_GPUS)

    def restarts(self, variables: Mapping[str, str]) -> int | None:
        return number_in(variables.get("SLURM_RESTART_COUNT"))
