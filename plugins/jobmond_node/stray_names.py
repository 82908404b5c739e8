"""The users' processes that belong to no job, by name, with login sessions told apart."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from jobmond_node.membership import JobKey, Member
from jobmond_node.procfs import TICKS_PER_SECOND, Proc, Stat

MAX_PER_USER = 3  # a user's further groups go last, so that no user pushes the others off the list
LOGIN_CPU_SECONDS = 60  # a process that has used more is work, however it was started
SESSIONS = ("sshd", "sshd-session", "login", "systemd", "(sd-pam)", "tmux: server", "screen")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish")


class Kind(NamedTuple):
    uid: int | None
    command: str  # without its arguments, which may hold secrets
    job: JobKey | None  # that its environment names
    is_login: bool


class Group(NamedTuple):
    kind: Kind
    processes: int
    age_seconds: int  # of the oldest


def groups(strays: list[Member], others: list[Member], proc: Proc, now: float) -> list[Group]:
    """The strays by kind, worst first. `others` are all processes outside jobs, parents first."""
    in_session = _in_login_sessions(others, proc) if strays else set()
    by_kind: dict[Kind, list[Stat]] = {}
    for member in strays:
        stat, job = member.stat, member.claims.job
        is_light = stat.own_ticks < LOGIN_CPU_SECONDS * TICKS_PER_SECOND
        is_login = stat.pid in in_session and is_light and not job
        by_kind.setdefault(Kind(member.claims.uid, stat.name, job, is_login), []).append(stat)

    def badness(kind: Kind) -> tuple[bool, int]:
        return not kind.is_login, sum(stat.own_ticks for stat in by_kind[kind])

    first: list[Group] = []
    last: list[Group] = []
    per_user: Counter[int | None] = Counter()
    for kind in sorted(by_kind, key=badness, reverse=True):
        started = min(stat.start_tick for stat in by_kind[kind]) / TICKS_PER_SECOND
        per_user[kind.uid] += 1
        place = first if per_user[kind.uid] <= MAX_PER_USER else last
        place.append(Group(kind, len(by_kind[kind]), max(int(now - started), 0)))
    return first + last


def _in_login_sessions(members: list[Member], proc: Proc) -> set[int]:
    """The pids of the processes that start a session, and of their descendants."""
    pids: set[int] = set()
    for member in members:
        stat = member.stat
        is_login_shell = stat.name in SHELLS and proc.command(stat.pid).startswith("-")
        starts_session = is_login_shell or (stat.name in SESSIONS and stat.pid != 1)
        if starts_session or stat.parent in pids:
            pids.add(stat.pid)
    return pids
