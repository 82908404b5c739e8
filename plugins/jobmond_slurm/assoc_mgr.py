"""The limits of associations and QOS with their use, and what else decides which of them apply.

`scontrol show assoc_mgr` has the limits, with or without -o. It lacks the partitions' QOS, and the
flags of each QOS.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jobmond.errors import excerpt
from jobmond.model import OwnFact, Snapshot
from jobmond_slurm.resources import EMPTY

QOS_COLUMNS = "Name,Flags,LimitFactor"
MARK = re.compile(
    r"^ *(Current Association Manager state|ClusterName=\S+ Account=.* UserName="
    r"|QOS=.*\(\d+\)\s+UsageRaw=|PartitionName=\S+\s+(Allow|Deny)Groups=|No partitions in"
    r"|(?i:Name\|Flags\|LimitFactor))",
    re.M,
)

_RECORD = re.compile(r"(?m)^ *(?=ClusterName=|QOS=|PartitionName=|(?i:Name\|Flags\|LimitFactor))")
_ASSOCIATION = re.compile(
    r"ClusterName=\S* Account=(.{1,255}?) UserName=(?:(.{1,255}?)\((\d+)\))? Partition=(\S*) "
)
_PARENT = re.compile(r"\sParentAccount=(?:(.{1,255}?)\(\d+\))? (?:Lft|Lineage)=")
_QOS = re.compile(r"QOS=(.{1,255}?)\(\d+\)\s+UsageRaw=")
# An account or a user within a QOS. Up to 22.05 a user is a bare uid, and later `name(uid)`.
_MEMBER = re.compile(r"(?m)(?:^|[}=]) *([^={}\s][^={}\n]{0,255}?)(?:=\{| *\n\s*)(?=MaxJobsP[AU]=)")
_PARTITION = re.compile(r"PartitionName=(\S+)\s.*?\sQoS=(\S*)", re.S)
_QOS_ROW = re.compile(r"([^|]+)\|([\w,]*)\|([0-9]{1,20}(?:\.[0-9]{1,20})?)?(?:\|.*)?", re.A)
_SETTING = re.compile(r"\b((?:Grp|Max)\w+)=(\S+)")
_AMOUNT = re.compile(r"(?:^|(?<==))([0-9]{1,20})(?:\(([0-9]{1,20})[.0-9]*\)\}?)?$")
_ANY_AMOUNT = re.compile(r"=[0-9]")
_USE = re.compile(r"(?:^|,)([^,=]+)=\w+\(([0-9]{1,20})\)")


class Limit(NamedTuple):
    value: int
    used: int | None  # None for a limit on one job
    booked: int = 0  # of granted minutes: what the running jobs may still spend


# By Slurm's name for the setting and then by TRES, as ["GrpTRES"]["cpu"] or ["GrpJobs"][""].
Limits = dict[str, dict[str, Limit]]


class Qos(NamedTuple):
    limits: Limits
    of_account: dict[str, Limits]
    of_user: dict[str, Limits]  # by name, or by uid where Slurm prints no name


class QosFlags(NamedTuple):
    overrides_partition: bool = False
    scales_time: bool = False  # UsageFactorSafe: time limits count with the QOS's usage factor
    limit_factor: float | None = None


@dataclass
class Tables(OwnFact):
    """What one answer tells. A name that is missing is unknown."""

    # By account, user and partition. The last two may be empty.
    associations: dict[tuple[str, str, str], Limits] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)
    uids: dict[str, str] = field(default_factory=dict)
    qos: dict[str, Qos] = field(default_factory=dict)
    qos_flags: dict[str, QosFlags] = field(default_factory=dict)
    qos_of_partition: dict[str, str | None] = field(default_factory=dict)
    requests: dict[str, str] = field(default_factory=dict)  # waiting jobs' TRES, by unique id

    def update(self, other: Tables) -> None:
        for name, table in vars(other).items():
            getattr(self, name).update(table)


def add(snapshot: Snapshot, text: str) -> None:
    tables = Tables()
    for record in _RECORD.split(text)[1:]:
        if record[:5].lower() == "name|":  # sacctmgr's table
            rows = [line.strip() for line in record.split("\n")[1:] if "|" in line]
            bad = [row for row in rows if not _add_flags(tables, row)]
        else:
            bad = [] if _add_record(tables, record) else [record]
        snapshot.problems += [f"skipped the limits of {excerpt(part)}" for part in bad]
    snapshot.facts.append(tables)


def _add_record(tables: Tables, record: str) -> bool:
    """False if it cannot be read, or is cut off before its last limit."""
    if record.startswith("ClusterName="):
        return _add_association(tables, record)
    if record.startswith("QOS="):
        return _add_qos(tables, record)
    if match := _PARTITION.match(record):
        tables.qos_of_partition[match[1]] = None if match[2] in EMPTY else match[2]
    return bool(match)


def _add_flags(tables: Tables, row: str) -> bool:
    if match := _QOS_ROW.fullmatch(row):
        flags, factor = match[2].lower(), float(match[3]) if match[3] else None
        tables.qos_flags[match[1]] = QosFlags(
            "overpartqos" in flags, "usagefactorsafe" in flags, factor
        )
    return bool(match)


def _add_association(tables: Tables, record: str) -> bool:
    body, is_whole, _ = record.partition("MinPrioThresh=")  # free text follows that
    names, parent = _ASSOCIATION.match(body), _PARENT.search(body)
    if not (names and parent and is_whole):
        return False
    account, user, uid, partition = names.groups("")
    tables.associations[account, user, partition] = _limits(body[parent.end() :])
    if user:
        tables.uids[user] = uid
    elif parent[1]:
        tables.parents[account] = parent[1]
    return True


def _add_qos(tables: Tables, record: str) -> bool:
    own, _, members = record.partition("Account Limits")
    accounts, is_whole, users = members.partition("User Limits")
    name = _QOS.match(own)
    if not (name and is_whole):
        return False
    of_user = {user.partition("(")[0]: limits for user, limits in _members(users)}
    tables.qos[name[1]] = Qos(_limits(own), dict(_members(accounts)), of_user)
    return True


def _members(text: str) -> Iterator[tuple[str, Limits]]:
    _, *parts = _MEMBER.split(text)
    return zip(parts[::2], map(_limits, parts[1::2]))


def _limits(text: str) -> Limits:
    """Those that are set. Slurm prints `10(4)` for a limit and its use, and `N(4)` for none."""
    if not _ANY_AMOUNT.search(text):  # as in most records
        return {}
    settings = dict(_SETTING.findall(text))
    found: Limits = {}
    for setting, amounts in settings.items():
        is_grant = setting == "GrpTRESMins"
        booked = dict(_USE.findall(settings.get("GrpTRESRunMins", ""))) if is_grant else {}
        for item in amounts.split(","):
            if amount := _AMOUNT.search(item):
                tres, used = item.rpartition("=")[0], int(amount[2]) if amount[2] else None
                limit = Limit(int(amount[1]), used, int(booked.get(tres, 0)))
                found.setdefault(setting, {})[tres] = limit
    return found
