"""LSF runs each job under sbatchd, and a parallel job's further tasks under res."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping, Sequence

from jobmond_node.detectors.detector import SERVICES, Anchor, Detector, Process, gpu_numbers
from jobmond_node.procfs import Proc, Stat, number_in

_SCRIPT = re.compile(r"/\.lsbatch/[0-9]+\.(?P<id>[0-9]{1,20})(?:\.(?P<index>[0-9]{1,10}))?\b")
_HOST_AND_SLOTS = re.compile(r"(?<!\S)([\w-]+)(?:\.\S*)? ([0-9]{1,6})\b")
_AUTHENTICATOR = re.compile(r"(?:^|/)eauth -s *$")  # a site's own may be a script
_GPUS = "CUDA_VISIBLE_DEVICES_ORIG"  # by the node's numbers, where the usual one starts at 0


class Lsf(Detector):
    scheduler = "lsf"
    cgroup_layouts = (r"/lsf/[^/]+/job\.(?P<id>[0-9]{1,20}(?:\[[0-9]{1,10}\])?)\.[0-9]+\.[0-9]+",)
    variables = ("LSB_JOBID", "LSB_JOBINDEX", "LSB_MCPU_HOSTS", _GPUS)

    def anchor_at(self, process: Process, parent: Process | None, proc: Proc) -> Anchor | None:
        if not (parent and parent.is_daemon("sbatchd", "res", "lim")):
            return None
        place = SERVICES if _is_service(process, parent, proc) else f"process {process.stat.pid}"
        return Anchor(self.scheduler, None, place)

    def is_helper(self, process: Process, parent: Process | None, anchor: Anchor) -> bool:
        is_at_the_top = anchor.place == f"process {process.stat.pid}"
        is_starter = is_at_the_top and process.stat.name in ("sbatchd", "res")
        return is_starter or anchor.place == SERVICES

    def id_in_environment(self, variables: Mapping[str, str]) -> str | None:
        return _job_id(variables.get("LSB_JOBID"), variables.get("LSB_JOBINDEX"))

    def id_in_command(self, command: str) -> str | None:
        script = _SCRIPT.search(command)
        return script and _job_id(script["id"], script["index"])

    def cores(self, variables: Mapping[str, str], stat: Stat, proc: Proc) -> int | None:
        """From `a 2 b 1`, which lists the slots on each of the job's hosts."""
        pairs = _HOST_AND_SLOTS.findall(variables.get("LSB_MCPU_HOSTS", ""))
        here = pairs and socket.gethostname().partition(".")[0]
        return sum(int(slots) for host, slots in pairs if host == here or len(pairs) == 1)

    def gpus(self, variables: Mapping[str, str], proc: Proc) -> Sequence[str]:
        return gpu_numbers(variables.get(_GPUS, ""))


def _is_service(process: Process, daemon: Process, proc: Proc) -> bool:
    """These last, and may run as LSF's administrator, whose account looks like a user's.

    lim starts no jobs. On the management host, sbatchd also starts the scheduler itself.
    """
    if daemon.stat.name == "lim" or process.stat.name == "mbatchd":
        return True
    return bool(_AUTHENTICATOR.search(proc.command(process.stat.pid)))


def _job_id(number: str | None, index: str | None) -> str | None:
    job, element = number_in(number), number_in(index)
    if not job:
        return None
    return f"{job}[{element}]" if element else str(job)
