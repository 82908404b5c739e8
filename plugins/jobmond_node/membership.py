"""Sorts the node's processes into jobs, without asking any scheduler.

The evidence, strongest first: the cgroup, an ancestor that a detector knows, and the environment,
which users can change.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond_node.cgroups import JobCgroup, job_cgroup
from jobmond_node.detectors import DETECTORS
from jobmond_node.detectors.detector import Anchor, Process
from jobmond_node.procfs import TICKS_PER_SECOND, Identity, Proc, Stat

SETTLING_TICKS = 5 * TICKS_PER_SECOND  # a new process may yet change its user and program
MAX_CORES = 1 << 16
VARIABLES = tuple(name for detector in DETECTORS.values() for name in detector.variables)


class JobKey(NamedTuple):
    scheduler: str
    id: str


class Claims(NamedTuple):
    """Whose a process is, and what its environment says."""

    uid: int | None
    job: JobKey | None
    cores: int | None
    restarts: int


class Member(NamedTuple):
    stat: Stat
    claims: Claims
    cgroup: JobCgroup | None
    ancestor: Anchor | None
    is_helper: bool  # the scheduler's own process, which only collects ended children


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

    def _learn_id(self, scheduler: str, members: list[Member]) -> str | None:
        for member in members:
            if member.ancestor and member.ancestor.scheduler == scheduler and member.ancestor.id:
                return member.ancestor.id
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
        for scheduler, detector in DETECTORS.items():
            if job_id := detector.id_in_environment(variables):
                job = job or JobKey(scheduler, job_id)
            cores = cores or detector.cores(variables, stat, self.proc)
            restarts = restarts or detector.restarts(variables)
        return Claims(
            uid=self.proc.status(stat.pid).uid,
            job=job,
            cores=cores if cores and cores <= MAX_CORES else None,
            restarts=restarts or 0,
        )


def owner_uid(members: Iterable[Member]) -> int | None:
    uids = [
        member.cgroup.uid if member.cgroup and member.cgroup.uid else member.claims.uid
        for member in members
        if not member.is_helper or (member.cgroup and member.cgroup.uid)
    ]
    # Root's processes in a user's job are the likes of sshd.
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


def _claimed_job(
    member: Member, owners: dict[JobKey, int | None], once_anchored: Container[JobKey]
) -> JobKey | None:
    """The job that a process's environment names, unless that has ended or is another user's."""
    key = member.claims.job
    if not key or (key in once_anchored and key not in owners):
        return None
    return key if owners.setdefault(key, member.claims.uid) in (None, member.claims.uid) else None
