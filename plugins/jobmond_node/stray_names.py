"""The users' processes that belong to no job, by name, with login sessions told apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jobmond_node.membership import JobKey, Member
from jobmond_node.procfs import TICKS_PER_SECOND, Proc

MOST_PER_USER = 3  # that come before any further ones, so that one user pushes out no other
LOGIN_CPU_SECONDS = 60  # a process that has used more is work, however it was started
SESSIONS = ("sshd", "sshd-session", "login", "systemd", "(sd-pam)", "tmux: server", "screen")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish")


class Kind(NamedTuple):
    uid: int | None
    command: str  # without its arguments, which may hold secrets
    job: JobKey | None  # that its environment names
    is_login: bool


class Named(NamedTuple):
    kind: Kind
    processes: int
    age_seconds: int  # of the oldest


def of(strays: Sequence[Member], others: Sequence[Member], proc: Proc, now: float) -> list[Named]:
    """`others` are all processes outside jobs, parents first. The result has the worst first."""
    in_session: set[int] = set()
    for member in others if strays else ():
        stat = member.stat
        is_login_shell = stat.name in SHELLS and proc.command(stat.pid).startswith("-")
        begins_one = is_login_shell or (stat.name in SESSIONS and stat.pid != 1)
        if begins_one or stat.parent in in_session:
            in_session.add(stat.pid)
    groups: dict[Kind, list[Member]] = {}
    for member in strays:
        stat, job = member.stat, member.claims.job
        is_light = stat.own_ticks < LOGIN_CPU_SECONDS * TICKS_PER_SECOND
        is_login = stat.pid in in_session and is_light and not job
        groups.setdefault(Kind(member.claims.uid, stat.name, job, is_login), []).append(member)

    def badness(kind: Kind) -> tuple[bool, int]:
        return not kind.is_login, sum(one.stat.own_ticks for one in groups[kind])

    found = []
    turns: Counter[int | None] = Counter()
    for kind in sorted(groups, key=badness, reverse=True):
        turns[kind.uid] += 1
        oldest = min(one.stat.start_tick for one in groups[kind]) / TICKS_PER_SECOND
        found.append(
            (
                turns[kind.uid] > MOST_PER_USER,
                Named(kind, len(groups[kind]), max(int(now - oldest), 0)),
            )
        )
    return [named for _, named in sorted(found, key=lambda one: one[0])]
