"""Saved output of `scontrol show job` and `show node`, with or without -d and -o.

Nothing in it is escaped: a job's name may hold `JobState=FAILED`, or a newline and `JobId=999`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobmond.backend import Answer
from jobmond.errors import excerpt
from jobmond.model import Job, Node, Placement
from jobmond.toolkit import hostlist
from jobmond.toolkit.listing import MAX_HOSTS_PER_JOB, cut_off, is_truncated
from jobmond.toolkit.numbers import parse_int
from jobmond_slurm import resources
from jobmond_slurm.jobs import to_job
from jobmond_slurm.nodes import to_node

Match = re.Match[str]
Start = tuple[Match, "Match | None"]  # a record's _HEADER, and its _AFTER_NAME if it has one

_HEADER = re.compile(r"(?<!\S)(JobId=\d+(?: \w{1,40}=\S{1,9999}){0,8}?) (?:Job)?Name=")
# What follows a job's name. A name can hold the first of these lines, but hardly all three.
# Before them, scontrol may add lines of its own. With -o, only known keys can be told from a name.
_AFTER_NAME = re.compile(
    r"(?:[ \t]{0,80}\n[ \t]{3,80}(?!UserId=)[A-Z]\w{1,40}=\S{0,300}"
    r"| \w{0,20}(?:SLUID|JobIdSet)=\S{1,300}){0,4}"
    r"(?:[ \t]{0,80}\n\s{0,80}| )UserId=(?P<owner>[^\s(]*)\(\d+[^()\n]{0,80}\) "
    r"GroupId=[^\n]{1,300}?(?:\s{1,80}Priority=\d+ [^\n]{0,1200}?)?\s{1,80}JobState=[A-Z_]+"
)
_NODE = re.compile(r"(?<!\S)NodeName=(?=\S{1,255}\s{1,80}(?:Arch|CoresPerSocket|CPU\w+|State)=)")
_PAIR = re.compile(r"(?<!\S)([A-Za-z][\w/:]{0,40})=(\S*)")
_ACCOUNT = re.compile(r" Account=(.{0,1024}?) (?=QOS=\S*(?: WCKey=.*)?\s+JobState=)")
_USERS_TEXT = re.compile(r"\s(?:Command|SubmitLine|WorkDir|Comment|AdminComment|SystemComment)=")
_PLACEMENT = re.compile(r"\sNodes=(\S+) CPU_IDs=(\S*) Mem=(\d+)(?: GRES(?:_IDX)?=(\S*))?")
# A path may hold blanks, so it ends with its line, or at the next key.
_PATHS = {
    field: re.compile(rf"\s{key}=(.{{0,4096}}?)(?=$| [A-Z]\w+=)", re.M)
    for field, key in (("WorkDir", "WorkDir"), ("STDERR", "StdErr"), ("STDOUT", "StdOut"))
}
EPOCH_DIGITS = (9, 10)
_SAME_IN_SQUEUE = (
    "Reason", "Partition", "QOS", "Dependency", "EligibleTime", "NumNodes", "NumCPUs", "NumTasks",
    "NodeList", "SubmitTime", "StartTime", "EndTime", "TimeLimit", "JOB_GRES", "MinMemoryNode",
    "MinMemoryCPU", "Licenses", "Reservation",
)  # fmt: skip
_KEY_OF_FIELD = {  # scontrol's key for each of squeue's fields
    "JobID": "JobId",
    "State": "JobState",
    "PriorityLong": "Priority",
    "TimeUsed": "RunTime",
    "RestartCnt": "Restarts",
    "exit_code": "ExitCode",
    "ReqNodes": "ReqNodeList",
    "Feature": "Features",
    "SchedNodes": "SchedNodeList",
    "cpus-per-task": "CPUs/Task",
    "mem-per-tres": "MemPerTres",
    **{f"tres-per-{unit}": f"TresPer{unit.title()}" for unit in ("job", "node", "task", "socket")},
    **{name: name for name in _SAME_IN_SQUEUE},
}


class JobText(NamedTuple):
    header: str  # from JobId= up to the name
    name: str
    owner: str
    body: str  # from UserId= on


def recognise(text: str) -> Sequence[str]:
    jobs = _HEADER.search(text) or re.fullmatch(r"(.*\n){0,3}\s*No jobs in the system\s*", text)
    nodes = _NODE.search(text) and "CPUTot=" in text  # slurm.conf has NodeName= lines too
    return [kind for kind, match in (("scontrol-jobs", jobs), ("scontrol-nodes", nodes)) if match]


def job_records(answer: Answer) -> list[JobText]:
    text = answer.text()
    headers = list(_HEADER.finditer(text))
    if headers and "GroupId=" not in text and "JobState=" in text:
        return _excerpts(text)
    starts = _record_starts(text, headers, answer.origin)
    ends = [header.start() for header, _ in starts[1:]] + [len(text)]
    records = [_job_text(text, header, anchor, end) for (header, anchor), end in zip(starts, ends)]
    whole = [_pairs(record.body) for record in records[-50:] if record.body]
    if whole and ("NumNodes" not in whole[-1] or is_truncated(whole, ("NumCPUs", "WorkDir"))):
        raise cut_off(answer.origin)
    return records


def _record_starts(text: str, headers: list[Match], origin: str) -> list[Start]:
    starts: list[Start] = []
    index = 0
    for anchor in _AFTER_NAME.finditer(text):
        candidates = []
        while index < len(headers) and headers[index].end() <= anchor.start():
            candidates.append(headers[index])
            index += 1
        if candidates:
            starts += _real_starts(text, candidates, anchor, is_first=not starts)
    if headers and (not starts or any(_begins_a_job(text, header) for header in headers[index:])):
        raise cut_off(origin)
    return starts


def _job_text(text: str, header: Match, anchor: Match | None, end: int) -> JobText:
    if not anchor:
        return JobText(header[1], "", "", "")
    name, body = text[header.end() : anchor.start()], text[anchor.start() : end]
    return JobText(header[1], name, anchor["owner"], _before_nodes(body))


def _excerpts(text: str) -> list[JobText]:
    """Records that were typed, or picked out with grep: a name ends where a key begins."""
    _, *parts = _HEADER.split(text)
    records = []
    for header, rest in zip(parts[::2], parts[1::2]):
        name = re.split(r"\n| \w+=", rest, maxsplit=1)[0]
        owner = re.search(r"\sUserId=([^\s(]*)", rest)
        body = _before_nodes(rest[len(name) :])
        records.append(JobText(header, name, owner[1] if owner else "", body))
    return records


def _before_nodes(body: str) -> str:
    """Cuts off a listing of nodes in the same paste, which has some of the same keys."""
    return _NODE.split(body, 1)[0]


def _real_starts(text: str, headers: list[Match], anchor: Match, is_first: bool) -> Iterator[Start]:
    """Finds the real header among those before one job's body.

    A false one lies in the previous job's comment, which more of that job follows, or in this
    job's name, after the real one. A header with a body that cannot be read is a bad record.
    """
    real = None
    for header, later in zip(headers, headers[1:]):
        following = text[header.end() : later.start()]
        if re.search(r"\s(UserId|JobState)=", following) and "NumNodes=" in following:
            yield header, None
            real = None
        elif not is_first and re.search(r"\sStdErr=", following):
            real = None
        elif real is None:
            real = header
    yield real or headers[-1], anchor


def _begins_a_job(text: str, header: Match) -> bool:
    """Whether a header after the last whole job is a job's, and not a line of its comment."""
    return not re.search(r"\s(StdErr|Power)=", text[header.end() : header.end() + 20_000])


def read_job(record: JobText) -> Job:
    if not record.body:
        raise ValueError(f"{excerpt(record.header)} has no UserId, GroupId and JobState")
    account = _ACCOUNT.search(record.body)
    body = record.body.replace(account[0], " ", 1) if account else record.body
    pairs = {**_pairs(body), **_pairs(record.header)}
    fields = {field: pairs.get(key, "") for field, key in _KEY_OF_FIELD.items()}
    # A pair ends at a blank, so of a time such as "14 Mar 09:00" only the day is left.
    for key in ("SubmitTime", "EligibleTime", "StartTime", "EndTime"):
        if fields[key].isdecimal() and len(fields[key]) not in EPOCH_DIGITS:
            fields[key] = ""
    allocated = pairs.get("AllocTRES", "")
    asked = pairs.get("ReqTRES") or pairs.get("TRES", "")
    fields["tres-alloc"] = asked if allocated in resources.EMPTY else allocated
    fields.update(
        JobArrayID=_shown_id(pairs),
        Name=record.name,
        UserName=record.owner,
        Account=account[1] if account else pairs.get("Account", ""),
        MinMemory=fields["MinMemoryNode"] or fields["MinMemoryCPU"],
    )
    for field, pattern in _PATHS.items():
        fields[field] = path[1].strip() if (path := pattern.search(body)) else ""
    job = to_job(fields)
    try:
        return job._replace(placements=_placements(_USERS_TEXT.split(body, 1)[0]))
    except ValueError as error:
        return job._replace(problem=job.problem or str(error))


def _pairs(text: str) -> dict[str, str]:
    """The first of two equal keys wins, since users' text comes late in a record."""
    return dict(reversed(_PAIR.findall(text)))


def _shown_id(pairs: dict[str, str]) -> str:
    if tasks := pairs.get("ArrayTaskId"):
        array = pairs.get("ArrayJobId")
        return f"{array}_{tasks}" if tasks.isdecimal() else f"{array}_[{tasks}]"
    if "HetJobOffset" in pairs:
        return f"{pairs.get('HetJobId')}+{pairs['HetJobOffset']}"
    return pairs["JobId"]


def _placements(body: str) -> tuple[Placement, ...]:
    placements: list[Placement] = []
    for hosts, cpus, memory, gres in _PLACEMENT.findall(body):
        held = cpus or None, resources.gpus(gres).indexes, resources.parse_size(memory) or None
        placements += (Placement(host, *held) for host in hostlist.expand(hosts))
        if len(placements) > MAX_HOSTS_PER_JOB:
            raise ValueError(f"it is placed on over {MAX_HOSTS_PER_JOB:,} hosts")
    return tuple(placements)


def node_records(answer: Answer) -> list[str]:
    records = ["NodeName=" + _HEADER.split(part, 1)[0] for part in _NODE.split(answer.text())[1:]]
    last = [_pairs(record) for record in records[-50:]]
    if last and ("State" not in last[-1] or is_truncated(last, ("BootTime", "CurrentWatts"))):
        raise cut_off(answer.origin)
    return records


def read_node(record: str) -> Node:
    pairs = _pairs(record)
    reason = re.search(r"\sReason=(.{0,1000}?)(?: \[\S+@(\S+)\]|$)", record, re.M)
    fields = {
        "NodeList": pairs["NodeName"],
        "StateComplete": pairs.get("State", ""),
        "CPUsState": f"{pairs.get('CPUAlloc')}/0/0/{pairs.get('CPUTot')}",
        "CPUEfctv": pairs.get("CPUEfctv", ""),
        "Memory": pairs.get("RealMemory", ""),
        "AllocMem": pairs.get("AllocMem", ""),
        "Gres": pairs.get("Gres", ""),
        "Reason": reason[1].strip() if reason else "",
        "Timestamp": (reason and reason[2]) or "",
        "Features": pairs.get("AvailableFeatures", ""),
        "PartitionName": pairs.get("Partitions", ""),
    }
    if "GresUsed" in pairs:
        fields["GresUsed"] = pairs["GresUsed"]
    elif "gres/gpu" in pairs.get("CfgTRES", ""):
        fields["GresUsed"] = f"gpu:{resources.tres(pairs.get('AllocTRES', '')).gpus or 0}"
    return to_node(fields)


def usable_cores(answer: Answer) -> dict[str, int | None]:
    """By node, from `scontrol show node`: its CPUs, without those that it keeps for the system."""
    nodes = map(_pairs, node_records(answer))
    return {pairs["NodeName"]: parse_int(pairs.get("CPUEfctv")) for pairs in nodes}


def is_privileged(config: str) -> bool:
    """Whether `scontrol show config` makes this account one that sees every job."""
    slurm_user = re.search(r"^SlurmUser\s*=.*\((\d+)\)", config, re.M)
    return os.geteuid() in (0, int(slurm_user[1]) if slurm_user else 0)
