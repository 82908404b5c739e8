"""Sorts the node's processes into jobs, without asking any scheduler.

A job is known by its cgroup, or by an ancestor that a detector knows. Users can change their
environment, so it never makes a job. It only adds a process to a job of the same user on this node.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond_node.cgroups import JobCgroup, is_abandoned, job_cgroup
from jobmond_node.detectors import DETECTORS
from jobmond_node.detectors.detector import SERVICES, SHARED_GPU, Anchor, Process
from jobmond_node.procfs import TICKS_PER_SECOND, Identity, Proc, Stat

SETTLING_TICKS = 5 * TICKS_PER_SECOND  # a new process may yet change its user and program
# Its numbers restart at 0 in each job, so only UUIDs in it say which GPU is meant.
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
VARIABLES = (VISIBLE_GPUS, *(name for kind in DETECTORS.values() for name in kind.variables))


class JobKey(NamedTuple):
    scheduler: str
    id: str
    uid: int | None = None  # set if nothing but that user's own processes gives the id


class Claims(NamedTuple):
    """Whose a process is, and what its environment says."""

    uid: int | None
    job: JobKey | None
    cores: int | None
    restarts: int
    gpus: tuple[str, ...] = ()
    gpu_count: int = 0


class Member(NamedTuple):
    stat: Stat
    claims: Claims
    cgroup: JobCgroup | None
    ancestor: Anchor | None
    is_helper: bool  # the scheduler's own process, which only collects ended children


@dataclass
class Census:
    jobs: dict[JobKey, list[Member]] = field(default_factory=dict)  # each with parents first
    others: list[Member] = field(default_factory=list)
    # Those of the others whose environment names a job, and their children; by that job and uid.
    claimed: dict[tuple[JobKey, int | None], list[Member]] = field(default_factory=dict)
    nameless: list[Anchor] = field(default_factory=list)  # jobs whose id we may not read


class Finder:
    def __init__(self, proc: Proc) -> None:
        self.proc = proc
        self._claims: dict[tuple[Identity, str], Claims] = {}

    def census(self) -> Census:
        census = Census()
        groups: dict[Anchor, list[Member]] = defaultdict(list)
        loose = []
        for member in self._members():
            if cgroup := member.cgroup:
                groups[Anchor(cgroup.scheduler, cgroup.id, cgroup.name)].append(member)
            elif not member.ancestor:
                loose.append(member)
            elif member.ancestor.place != SERVICES:
                groups[member.ancestor].append(member)

        for anchor in sorted(groups, key=lambda anchor: not anchor.id):  # sure ids first
            self._add_group(census, anchor, groups[anchor])
        _add_loose(census, loose)
        for members in census.jobs.values():
            members.sort(key=lambda member: (member.stat.start_tick, member.stat.pid))
        return census

    def _add_group(self, census: Census, anchor: Anchor, members: list[Member]) -> None:
        sure_id = anchor.id or _id_of_ancestors(anchor.scheduler, members)
        if not sure_id and all(member.is_helper and member.claims.uid == 0 for member in members):
            return  # a daemon's fork for one job, whose children are groups of their own
        job_id = sure_id or self._claimed_id(anchor.scheduler, members)
        if not job_id:
            if any(member.claims.uid and not member.stat.has_ended for member in members):
                census.nameless.append(anchor)  # root alone would be a prologue or health check
            return
        key, owner = JobKey(anchor.scheduler, job_id), owner_uid(members)
        if not sure_id and (key not in census.jobs or owner_uid(census.jobs[key]) != owner):
            key = key._replace(uid=owner or None)
        census.jobs.setdefault(key, []).extend(members)

    def _members(self) -> list[Member]:
        settled_tick = self.proc.uptime() * TICKS_PER_SECOND - SETTLING_TICKS
        known, self._claims = self._claims, {}
        members: dict[int, Member] = {}
        for stat in _parents_first(self.proc.processes()):
            program = stat.identity, stat.name
            claims = known.get(program) or self._read_claims(stat)
            # While any read hangs, new claims are not kept: their own read may have been skipped.
            is_complete = program in known or not self.proc.watchdog.hung
            if stat.start_tick < settled_tick and is_complete:
                self._claims[program] = claims
            listing = self.proc.cgroups(stat.pid)
            if is_abandoned(listing):  # of no job, even if the scheduler's daemon is its parent
                members[stat.pid] = Member(stat, claims, None, None, is_helper=False)
                continue
            ancestor, is_helper = self._ancestry(stat, claims, members.get(stat.parent))
            members[stat.pid] = Member(stat, claims, job_cgroup(listing), ancestor, is_helper)
        return list(members.values())

    def _ancestry(
        self, stat: Stat, claims: Claims, parent: Member | None
    ) -> tuple[Anchor | None, bool]:
        """The anchor that the process is or descends from, and whether it is a helper."""
        process = Process(stat, claims.uid)
        above = Process(parent.stat, parent.claims.uid) if parent else None
        anchor = parent.ancestor if parent else None
        for detector in DETECTORS.values():
            may_start_here = not (anchor and detector.runs_inside_jobs)
            if may_start_here and (own := detector.anchor_at(process, above, self.proc)):
                anchor = own
                break
        if not anchor:
            return None, False
        return anchor, DETECTORS[anchor.scheduler].is_helper(process, above, anchor)

    def _claimed_id(self, scheduler: str, members: list[Member]) -> str | None:
        for member in members:
            if member.claims.job and member.claims.job.scheduler == scheduler:
                return member.claims.job.id
            # Unlike the environment, a command line can be read without privileges.
            if job_id := DETECTORS[scheduler].id_in_command(self.proc.command(member.stat.pid)):
                return job_id
        return None

    def _read_claims(self, stat: Stat) -> Claims:
        variables = self.proc.variables(stat.pid, VARIABLES)
        job = cores = restarts = None
        gpus = re.findall(r"(?:GPU|MIG)-[0-9a-f-]{36}", variables.get(VISIBLE_GPUS, ""))
        for scheduler, detector in DETECTORS.items():
            if job_id := detector.id_in_environment(variables):
                job = job or JobKey(scheduler, job_id)
            cores = cores or detector.cores(variables, stat, self.proc)
            restarts = restarts or detector.restarts(variables)
            named = detector.gpus(variables, self.proc)
            gpus = list(named) if SHARED_GPU in named or not gpus else gpus
        gpu_count = max(detector.gpu_count(variables) for detector in DETECTORS.values())
        uid = self.proc.status(stat.pid).uid
        return Claims(uid, job, cores or None, restarts or 0, tuple(gpus), gpu_count)


def _id_of_ancestors(scheduler: str, members: list[Member]) -> str | None:
    anchors = (member.ancestor for member in members if member.ancestor)
    ids = (anchor.id for anchor in anchors if anchor.scheduler == scheduler)
    return next(filter(None, ids), None)


def owner_uid(members: Iterable[Member]) -> int | None:
    uids = [
        member.cgroup.uid if member.cgroup and member.cgroup.uid else member.claims.uid
        for member in members
        if not member.is_helper or (member.cgroup and member.cgroup.uid)
    ]
    # Root is the owner only if no user is: a user's job may hold root's processes, such as sshd.
    return next(filter(None, uids), 0 if 0 in uids else None)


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


def _add_loose(census: Census, loose: list[Member]) -> None:
    """Sorts in the processes that have no job's cgroup or ancestor. `loose` has parents first."""
    jobs = {(key._replace(uid=None), owner_uid(job)): job for key, job in census.jobs.items()}
    claim_of: dict[int, tuple[JobKey, int | None]] = {}
    for member in loose:
        job, uid = member.claims.job, member.claims.uid
        claim = (job, uid) if job else claim_of.get(member.stat.parent)
        if claim:
            claim_of[member.stat.pid] = claim
        if claim and claim[1] is not None and claim in jobs:
            unproven = member.claims._replace(cores=None, restarts=0, gpus=(), gpu_count=0)
            jobs[claim].append(member._replace(claims=unproven))
        else:
            census.others.append(member)
            if claim:
                census.claimed.setdefault(claim, []).append(member)
