"""Slurm's words for job states and for reasons to wait."""

from __future__ import annotations

import re

from jobmond.model import BLAMELESS, JobState, Outcome
from jobmond.toolkit.fields import Reasons

# In text, a flag such as COMPLETING is printed in place of the state that it modifies.
STATES: dict[str, tuple[JobState, Outcome | None]] = {
    "PENDING": ("queued", None),
    "REQUEUED": ("queued", None),
    "REQUEUE_FED": ("queued", None),
    "EXPEDITING": ("queued", None),
    "REQUEUE_HOLD": ("held", None),
    "RESV_DEL_HOLD": ("held", None),
    "SPECIAL_EXIT": ("held", None),
    "RUNNING": ("running", None),
    "CONFIGURING": ("running", None),
    "COMPLETING": ("running", None),
    "RESIZING": ("running", None),
    "SIGNALING": ("running", None),
    "STAGE_OUT": ("running", None),
    "STOPPED": ("running", None),  # unlike a suspended job, it keeps its cores
    "SUSPENDED": ("suspended", None),
    "COMPLETED": ("completed", "completed"),
    "FAILED": ("failed", "failed"),
    "NODE_FAIL": ("failed", "node_failure"),
    "BOOT_FAIL": ("failed", "node_failure"),
    "PREEMPTED": ("failed", "preempted"),
    "CANCELLED": ("failed", "cancelled"),
    "TIMEOUT": ("failed", "timeout"),
    "DEADLINE": ("failed", "timeout"),
    "OUT_OF_MEMORY": ("failed", "out_of_memory"),
}
# With these, the exit code is not the script's: Slurm makes it 1 if a node fails.
WITHOUT_AN_EXIT = (None, "requeued", *BLAMELESS)
ENDING = ("COMPLETING", "STAGE_OUT")

# Some reasons are sentences, and scontrol writes their blanks as underscores.
_HELD = re.compile(r"JobHeld|JobHold|.*requeued[ _](in[ _])?held", re.I)
# The request itself is at fault, so no other job's end will help.
_NEVER = re.compile(
    r"Partition(Config|NodeLimit|TimeLimit)|BadConstraints|DependencyNeverSatisfied"
    r"|(Assoc|QOS)(Max\w*Per(Job|Node)|Min)|MaxMemPerLimit|Invalid(Account|QOS)|\w+NotAllowed"
)
REASONS = Reasons(
    [
        ("resources", r"^(Resources|Licenses|BurstBufferResources)"),
        # Slurm says this whenever a job of another partition is ahead, also of nodes that are full.
        ("resources", r"^Nodes.required"),
        ("resources", r"^ReqNodeNotAvail,.May.be"),  # full too, and a reservation lies ahead
        ("priority", r"^Priority"),
        ("dependency", r"^Dependency"),
        ("begin_time", r"^BeginTime"),
        ("unavailable", r"^(ReqNodeNotAvail|NodeDown|Reservation)"),
        ("unavailable", r"^Partition(Down|Inactive)"),
        ("limit", r"^(Assoc|QOS)(?!NotAllowed)|^Max|Limit"),
    ]
)


def is_hold(reason: str) -> bool:
    return bool(_HELD.match(reason))


def can_never_start(reason: str | None) -> bool:
    return bool(reason and _NEVER.match(reason))


def is_partly_held(reason: str | None) -> bool:
    """From 23.02, squeue merges an array's waiting tasks, and lists all their reasons."""
    return bool(reason and "," in reason and len(set(map(is_hold, reason.split(",")))) == 2)


def of_a_run(word: str) -> tuple[JobState, Outcome | None]:
    """In accounting, a run is over once its job has been requeued or resized."""
    if word in ("REQUEUED", "RESIZING"):
        return "failed", "requeued"
    return STATES.get(word, ("unknown", None))
