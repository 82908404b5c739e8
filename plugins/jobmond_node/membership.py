"""Sorts the node's processes into jobs, without asking any scheduler.

The evidence, strongest first: the cgroup, a slurmstepd or pbs_mom ancestor, a Work Queue worker
ancestor, and the environment, which users can change.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond_node.cgroups import TORQUE_ID, JobCgroup, job_cgroup
from jobmond_node.procfs import TICKS_PER_SECOND, Identity, Proc, Stat, number_in

WORKERS = ("work_queue_work", "vine_worker")  # the kernel keeps 15 characters of a name
SETTLING_TICKS = 5 * TICKS_PER_SECOND  # a new process may yet change its user and program
VARIABLES = (
    "SLURM_JOB_ID", "SLURM_CPUS_ON_NODE", "SLURM_RESTART_COUNT",
    "PBS_JOBID", "PBS_NP", "PBS_NUM_NODES", "PBS_NUM_PPN",
)  # fmt: skip

_STEP_TITLE = re.compile(r"slurmstepd: \[(?P<id>[0-9]{1,20})\.(?P<step>\w+)")
_TORQUE_SCRIPT = re.compile(rf"/mom_priv/jobs/{TORQUE_ID}(?:-(?P<task>[0-9]{{1,20}}))?\.\S*SC\b")
_WORKER_CORES = re.compile(r" --cores[ =]([0-9]{1,6})\b")
_ID_VARIABLES = (
    ("slurm", "SLURM_JOB_ID", re.compile(r"(?P<id>[0-9]{1,20})")),
    ("torque", "PBS_JOBID", re.compile(rf"{TORQUE_ID}(?:\..*)?")),
)


class JobKey(NamedTuple):
    scheduler: str
    id: str


class Claims(NamedTuple):
    """Whose a process is, and what its environment says."""

    uid: int | None
    job: JobKey | None
    cores: int | None
    restarts: int


class Anchor(NamedTuple):
    """Ties processes together: a cgroup, or an ancestor that they share."""

    scheduler: str
    id: str | None  # None until one of the processes gives it away
    place: str = ""  # tells anchors without an id apart


class Member(NamedTuple):
    stat: Stat
    claims: Claims
    cgroup: JobCgroup | None
    ancestor: Anchor | None
    is_helper: bool  # the scheduler's own, such as slurmstepd: it only collects ended children


@dataclass
class Census:
    jobs: dict[JobKey, list[Member]] = field(default_factory=dict)  # each with parents first
    anchored: set[JobKey] = field(default_factory=set)  # those known by more than the environment
    others: list[Member] = field(default_factory=list)
    nameless: list[Anchor] = field(default_factory=list)  # jobs whose id we may not read


class Finder:
    def __init__(self, proc: Proc) -> None:
        self.proc = proc
        self._claims: dict[tuple[Identity, str], Claims] = {}

    def census(self, once_anchored: Container[JobKey] = ()) -> Census:
        """A job of `once_anchored` that has lost its anchors has ended: what it left is no job."""
        census = Census()
        groups: dict[Anchor, list[Member]] = defaultdict(list)
        loose = []
        for member in self._members():
            if cgroup := member.cgroup:
                groups[Anchor(cgroup.scheduler, cgroup.id, cgroup.name)].append(member)
            elif member.ancestor:
                groups[member.ancestor].append(member)
            else:
                loose.append(member)

        for anchor, members in groups.items():
            if job_id := anchor.id or self._learn_id(anchor.scheduler, members):
                census.jobs.setdefault(JobKey(anchor.scheduler, job_id), []).extend(members)
            elif any(member.claims.uid and not member.stat.has_ended for member in members):
                census.nameless.append(anchor)  # root's alone are prologues and health checks
        census.anchored = set(census.jobs)

        owners = {key: owner_uid(members) for key, members in census.jobs.items()}
        job_of: dict[int, JobKey] = {}
        for member in loose:
            claimed = _claimed_job(member, owners, once_anchored)
            if key := claimed or job_of.get(member.stat.parent):
                job_of[member.stat.pid] = key
                census.jobs.setdefault(key, []).append(member)
            else:
                census.others.append(member)
        for members in census.jobs.values():
            members.sort(key=lambda member: (member.stat.start_tick, member.stat.pid))
        return census

    def _members(self) -> list[Member]:
        settled_tick = self.proc.uptime() * TICKS_PER_SECOND - SETTLING_TICKS
        known, self._claims = self._claims, {}
        members: dict[int, Member] = {}
        for stat in _parents_first(self.proc.processes()):
            claims = known.get((stat.identity, stat.name)) or self._read_claims(stat)
            if stat.start_tick < settled_tick:
                self._claims[stat.identity, stat.name] = claims
            ancestor, is_helper = self._ancestry(stat, claims, members.get(stat.parent))
            cgroup = job_cgroup(self.proc.cgroups(stat.pid))
            members[stat.pid] = Member(stat, claims, cgroup, ancestor, is_helper)
        return list(members.values())

    def _ancestry(
        self, stat: Stat, claims: Claims, parent: Member | None
    ) -> tuple[Anchor | None, bool]:
        """The anchor that the process is or descends from, and whether it is a helper."""
        if stat.name == "slurmstepd" and _may_be_daemon(claims):
            if title := _STEP_TITLE.match(self.proc.command(stat.pid)):
                return Anchor("slurm", title["id"], title["step"]), True
        elif parent and parent.stat.name == "pbs_mom" and _may_be_daemon(parent.claims):
            return Anchor("torque", None, f"process {stat.pid}"), stat.name == "pbs_mom"
        if parent and parent.ancestor:
            # Slurm holds the extern step open with a `sleep` of its own.
            placeholder = parent.is_helper and parent.ancestor.place == "extern"
            return parent.ancestor, placeholder and stat.name == "sleep"
        if stat.name in WORKERS:
            return Anchor("workqueue", f"worker-{stat.pid}"), False
        return None, False

    def _learn_id(self, scheduler: str, members: list[Member]) -> str | None:
        for member in members:
            if member.ancestor and member.ancestor.scheduler == scheduler and member.ancestor.id:
                return member.ancestor.id
        for member in members:
            if member.claims.job and member.claims.job.scheduler == scheduler:
                return member.claims.job.id
            # Unlike the environment, a command line can be read without privileges.
            if script := _TORQUE_SCRIPT.search(self.proc.command(member.stat.pid)):
                return script["id"] + (f"[{script['task']}]" if script["task"] else "")
        return None

    def _read_claims(self, stat: Stat) -> Claims:
        variables = self.proc.variables(stat.pid, VARIABLES)
        jobs = [
            JobKey(scheduler, match["id"])
            for scheduler, name, pattern in _ID_VARIABLES
            if name in variables and (match := pattern.fullmatch(variables[name]))
        ]
        numbers = {name: number_in(text) or 0 for name, text in variables.items()}
        cores = _cores_on_node(numbers)
        if not cores and stat.name in WORKERS:
            option = _WORKER_CORES.search(self.proc.command(stat.pid))
            cores = int(option[1]) if option else 0
        return Claims(
            uid=self.proc.status(stat.pid).uid,
            job=jobs[0] if jobs else None,
            cores=cores if 0 < cores <= 1 << 16 else None,
            restarts=numbers.get("SLURM_RESTART_COUNT", 0),
        )


def owner_uid(members: Iterable[Member]) -> int | None:
    uids = [
        member.cgroup.uid if member.cgroup and member.cgroup.uid else member.claims.uid
        for member in members
        if not member.is_helper or (member.cgroup and member.cgroup.uid)
    ]
    # Root's processes in a user's job are the likes of sshd.
    return next(filter(None, uids), 0 if 0 in uids else None)


def _may_be_daemon(claims: Claims) -> bool:
    """Anybody can name a process slurmstepd. Our own account is trusted for private clusters."""
    return claims.uid in (0, os.getuid())


def _cores_on_node(numbers: dict[str, int]) -> int:
    total, nodes, each = (numbers.get(f"PBS_{name}", 0) for name in ("NP", "NUM_NODES", "NUM_PPN"))
    # PBS_NUM_PPN describes only the first part of a request, so it has to fit the total.
    torque = total if nodes == 1 else each if each * nodes == total else 0
    return numbers.get("SLURM_CPUS_ON_NODE") or torque


def _parents_first(stats: dict[int, Stat]) -> list[Stat]:
    ordered = []
    children = defaultdict(list)
    for stat in sorted(stats.values(), key=lambda stat: stat.start_tick):
        if stat.parent in stats and stats[stat.parent].start_tick <= stat.start_tick:
            children[stat.parent].append(stat)
        else:
            ordered.append(stat)
    for stat in ordered:  # which grows as we go
        ordered.extend(children.pop(stat.pid, ()))
    return ordered


def _claimed_job(
    member: Member, owners: dict[JobKey, int | None], once_anchored: Container[JobKey]
) -> JobKey | None:
    """The job that a process's environment names, unless that has ended or is another user's."""
    key = member.claims.job
    if not key or (key in once_anchored and key not in owners):
        return None
    return key if owners.setdefault(key, member.claims.uid) in (None, member.claims.uid) else None
