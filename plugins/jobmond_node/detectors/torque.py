"""Torque and PBS Pro run each job as a child of pbs_mom, which does not name the job."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping, Sequence

from jobmond_node.detectors.detector import Anchor, Detector, Process
from jobmond_node.procfs import Proc, Stat, number_in

_MOM = "pbs_mom"
_ID = r"(?P<id>[0-9]{1,20}(?:\[[0-9]{1,10}\])?)"
_SCRIPT = re.compile(rf"/mom_priv/jobs/{_ID}(?:-(?P<task>[0-9]{{1,20}}))?\.[^\s/]*SC\b")
_SIZES = ("PBS_NP", "PBS_NUM_NODES", "PBS_NUM_PPN")


class Torque(Detector):
    scheduler = "torque"
    cgroup_layouts = (
        rf"/(?:torque|pbspro|pbs\w*\.service/jobid)/{_ID}(?:\.[^/]*)?",
        r"/pbspro\.slice/pbspro-(?P<id>[0-9]{1,20}(?:\\x5b[0-9]+\\x5d)?)\.[^/]*slice",
        # Under version 2, or a site's own cgroup_prefix, the folder's name need not be the id.
        r"^/[\w-]+\.service/job(?:id|s)/(?P<opaque>[^/]+)",
        r"^/[\w-]+/(?P<opaque>[0-9]+(?:\[[0-9]+\])?\.[A-Za-z][^/]*)",
        r"^/([\w-]+)\.slice/\1-(?P<opaque>[0-9][^/.]*\.[^/]+\.slice)",
    )
    # OpenPBS's hook renames the cgroup of a job that is gone, and removes it once it is empty.
    abandoned_layouts = (r"/[^/]+(?:/jobid)?/[^/]+[.-]orphan",)
    variables = ("PBS_JOBID", "PBS_GPUFILE", *_SIZES)

    def id_in_cgroup(self, text: str) -> str:
        return text.replace(r"\x5b", "[").replace(r"\x5d", "]")  # as systemd escapes them

    def anchor_at(self, process: Process, parent: Process | None, proc: Proc) -> Anchor | None:
        if parent and parent.is_daemon(_MOM):
            return Anchor(self.scheduler, None, f"process {process.stat.pid}")
        return None

    def is_helper(self, process: Process, parent: Process | None, anchor: Anchor) -> bool:
        return process.stat.name == _MOM and parent is not None and parent.is_daemon(_MOM)

    def id_in_environment(self, variables: Mapping[str, str]) -> str | None:
        match = re.fullmatch(rf"{_ID}(?:\..*)?", variables.get("PBS_JOBID", ""))
        return match["id"] if match else None

    def id_in_command(self, command: str) -> str | None:
        script = _SCRIPT.search(command)
        if not script:
            return None
        return f"{script['id']}[{script['task']}]" if script["task"] else script["id"]

    def cores(self, variables: Mapping[str, str], stat: Stat, proc: Proc) -> int | None:
        total, nodes, per_node = (number_in(variables.get(name)) or 0 for name in _SIZES)
        if nodes == 1:
            return total
        # PBS_NUM_PPN describes only the first part of a request, so it has to fit the total.
        return per_node if per_node * nodes == total else None

    def gpus(self, variables: Mapping[str, str], proc: Proc) -> Sequence[str]:
        """Torque's file lists the GPUs of all the job's hosts. PBS Pro names them by UUID."""
        path = variables.get("PBS_GPUFILE", "")
        text = proc.users_file(path) if re.fullmatch(r"/.*gpu", path) else ""
        lines = re.findall(r"(?m)^([\w-]+)(?:\.\S*)?-gpu([0-9]{1,3})$", text[:100_000])
        hosts, here = {host for host, _ in lines}, socket.gethostname().partition(".")[0]
        return [number for host, number in lines if host == here or len(hosts) == 1]
