"""What only Slurm can say of an ended job."""

from __future__ import annotations

import pwd
import re

from jobmond.model import FAILED_NODE, Job
from jobmond_slurm import states

NOT_LAUNCHED = 53  # no signal, but the low bits of Slurm's error 4021, "could not connect IO"
_NEVER_SATISFIED = "DependencyNeverSatisfied"
_WHY = {
    "BOOT_FAIL": "One of its nodes failed to boot.",
    "DEADLINE": "It could not finish before its deadline.",
    "RESIZING": "It changed its size, and went on as another run.",
}


def why_it_ended(job: Job) -> str | None:
    if job.outcome == "failed" and job.signal == NOT_LAUNCHED:
        return (
            f"Slurm could not start its script ({job.reason or 'signal 53'}). That usually means "
            "that its output or error file could not be opened: see that the folder exists on the "
            "nodes, and that its owner may write there."
        )
    state = job.scheduler_state or ""
    if state == "NODE_FAIL":
        # A job keeps the name from an earlier run, which may have been on other nodes.
        if (node := (job.reason or "").removeprefix(FAILED_NODE)) in job.hosts:
            return f"Its node {node} failed."
        if "+" in job.id:  # the parts of a heterogeneous job fail together
            return "One of the whole job's nodes failed."
    if not state.startswith("CANCELLED"):
        return _WHY.get(state)
    user = _canceller(state)
    by = f" by {user}" if user else ""
    if job.start_time:
        return f"It was cancelled{by} while it ran."
    cancelled = f"It was cancelled{by} before it started."
    if job.reason == _NEVER_SATISFIED:
        return f"{cancelled} A job that it depended on did not end as required ({job.reason})."
    if states.can_never_start(job.reason):
        return f"{cancelled} It could not have started as it was submitted ({job.reason})."
    if user or job.reason:
        return cancelled
    return (
        f"{cancelled} The record names nobody, as when Slurm itself removes a job whose dependency "
        "can never be met."
    )


def _canceller(state: str) -> str | None:
    if not (uid := re.fullmatch(r"CANCELLED by ([0-9]{1,10})", state)):
        return None
    try:
        return pwd.getpwuid(int(uid[1])).pw_name
    except KeyError:
        return f"uid {uid[1]}"
