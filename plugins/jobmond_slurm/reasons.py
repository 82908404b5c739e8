"""Slurm's reasons to wait, in plain words: the cause, and what to do."""

from __future__ import annotations

import re

from jobmond.model import Job

_SMALLER = "Cancel it, and submit it with a smaller request or elsewhere."
_ASK = "Ask the administrator."
# The first pattern that is found decides. ID stands for the job's id.
_CAUSE_AND_ADVICE = {
    "^JobHeldUser": ("Its owner has put it on hold.", "Release it: scontrol release ID"),
    "^JobHeldAdmin": ("An administrator has put it on hold.", _ASK),
    "(?i)requeued.*held|JobHoldMaxRequeue": (
        "It was requeued and then held.",
        "Find out why its run ended, then: scontrol release ID",
    ),
    "^DependencyNeverSatisfied": (
        "A job that it depends on ended the wrong way.",
        "Cancel it, or drop the dependency: scontrol update job=ID dependency=",
    ),
    "^Licenses": ("The licences that it needs are all in use.", "Wait; jobmond status shows them."),
    "^Nodes.required": (
        "The nodes that would suit it are busy, out of service, or kept for another partition.",
        "Wait; jobmond nodes shows what is out.",
    ),
    "^ReqNodeNotAvail,.May.be": (
        "The nodes that would suit it are busy, or reserved before it would end.",
        "Wait. With a shorter time limit, it may fit in before the reservation.",
    ),
    "^JobArrayTaskLimit": (
        "Its array runs as many tasks at once as it allows itself.",
        "Wait, or allow more: scontrol update job=ID arraytaskthrottle=N",
    ),
    "^BeginTime": (
        "It is not to start before a set time.",
        "Wait, or start it now: scontrol update job=ID starttime=now",
    ),
    "^PartitionTimeLimit|(Assoc|QOS)MaxWall": (
        "Its time limit is longer than is allowed.",
        "Lower it: scontrol update job=ID timelimit=TIME",
    ),
    "^Partition(Config|NodeLimit)": (
        "It asks for more than its partition has or allows.",
        _SMALLER,
    ),
    "^Partition(Down|Inactive)": (
        "Its partition is closed.",
        "Wait until it opens, or move it: scontrol update job=ID partition=NAME",
    ),
    "^BadConstraints": ("No nodes have the features that it asks for.", _SMALLER),
    "^Invalid(Account|QOS)|NotAllowed": (
        "Its account or QOS may not be used there.",
        f"Submit it with another. {_ASK}",
    ),
    r"^(Assoc|QOS)Max\w*Per(Job|Node)|^MaxMemPerLimit": (
        "It asks for more than one job may have.",
        _SMALLER,
    ),
    "^(Assoc|QOS)Min": (
        "It asks for less than its QOS demands.",
        "Submit it with a larger request, or with another QOS.",
    ),
    r"^(Assoc|QOS)Grp(?!\w*Run)\w*(Minutes|Wall)": (
        "Too little is left of the time that its account or QOS was granted.",
        "Ask the administrator. If some is left, a shorter time limit may do.",
    ),
    r"PerUser|^AssocMaxJobs": (
        "Its owner is at a limit for each user.",
        "Wait for the owner's other jobs to end.",
    ),
    "^(Assoc|QOS)Grp|PerAccount": (
        "A limit of its account or QOS leaves no room for it.",
        "Wait for the other jobs under that limit to end.",
    ),
    "^MaxPoweredUpNodes": ("No more nodes may be powered up.", "Wait for other jobs to end."),
    "^QOSUsageThreshold": ("Its fair share is too low for its QOS.", "Wait, or use another QOS."),
    "(?i)reserved.for.maintenance": (
        "It would still be running when maintenance begins.",
        "Wait until afterwards, or shorten it: scontrol update job=ID timelimit=TIME",
    ),
    "^Reservation": (
        "Its reservation has not begun, or has no room.",
        "Wait; jobmond status shows the reservations.",
    ),
}


def why_it_waits(job: Job) -> tuple[str, str] | None:
    if job.can_never_start and job.limit_used == 0:
        return "It asks for more than a limit allows, even with no other job.", _SMALLER
    job_id = job.id.partition("_[")[0]
    for pattern, (cause, advice) in _CAUSE_AND_ADVICE.items():
        if re.search(pattern, job.reason or ""):
            return cause, advice.replace("ID", job_id)
    return None
