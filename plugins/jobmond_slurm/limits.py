"""Which limit a job waits at. The rules are those of Slurm's acct_policy.c.

A job's reason tells the kind of limit, but not whose it is. So a limit is named only if the job's
request and the limit's use, which is older than the poll, add up to more than the limit.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jobmond.model import Fact, Job
from jobmond_slurm import resources
from jobmond_slurm.assoc_mgr import Limit, Limits, QosFlags, Tables

_REASON = re.compile(
    r"(?P<source>Assoc|QOS|)(?P<reach>Grp|Max)"
    r"(?P<what>Jobs|Wall|Cpu|Mem|Node|GRES|Billing|License)(?:ory|Duration)?"
    r"(?P<minutes>(?:Run)?Min)?(?:utes|s)?(?:Per(?P<per>Job|Node|User|Account))?(?:Limit)?",
    re.I,
)
_UNITS = {  # of an amount, and of its product with time
    "cpu": ("cores", "core-minutes"),
    "mem": ("MiB of memory", "MiB-minutes of memory"),
    "node": ("nodes", "node-minutes"),
    "billing": ("billing units", "billing-minutes"),
    "gres/gpu": ("GPUs", "GPU-minutes"),
}
_WITH_FACTOR = ("GrpTRES", "MaxTRESPJ")  # of associations, which a QOS's LimitFactor multiplies
_GRANTS = ("GrpTRESMins", "GrpWall")  # which are used up, and not given back when a job ends


class Kind(NamedTuple):
    """What a reason tells of a limit."""

    is_of_qos: bool
    setting: str  # as assoc_mgr calls it
    tres: str  # or only its type, as "gres". Empty for a limit on jobs or on their time


class Wait(NamedTuple):
    """All that the answer depends on, which like jobs share."""

    kind: Kind
    owner: str
    account: str
    qos: str
    queue: str
    cores: int | None
    nodes: int | None
    memory_bytes: int | None
    gpus: int | None
    gpu_type: str | None
    seconds: int | None
    tres: str  # squeue's, if the job was waiting when the limits were read


class Candidate(NamedTuple):
    holder: str  # whose limit it is, in words
    tres: str
    limit: Limit


class Found(NamedTuple):
    name: str
    value: int
    used: int | None


def with_limits(jobs: list[Job], facts: Sequence[Fact]) -> list[Job]:
    tables = Tables()
    for fact in facts:
        if isinstance(fact, Tables):
            tables.update(fact)
    if not (tables.associations or tables.qos):
        return jobs
    look_up = functools.cache(functools.partial(_look_up, tables))

    def with_limit(job: Job) -> Job:
        wait = _wait_of(job, tables)
        found = look_up(wait) if wait else None
        if not found:
            return job
        return job._replace(
            limit_name=found.name,
            limit_value=found.value,
            limit_used=found.used,
            can_never_start=job.can_never_start or found.used == 0,  # it passes the limit alone
        )

    return [with_limit(job) if job.reason_class == "limit" else job for job in jobs]


@functools.lru_cache(256)
def kind_of(reason: str) -> Kind | None:
    match = _REASON.fullmatch(reason)
    if not match:
        return None
    source, reach, what, minutes, per = match.groups("")
    is_tres = what not in ("Jobs", "Wall")
    setting = reach + ("TRES" if is_tres else what) + (minutes and f"{minutes}s")
    return Kind(source != "Assoc", setting + (per and f"P{per[0]}"), what.lower() * is_tres)


def _wait_of(job: Job, tables: Tables) -> Wait | None:
    kind = kind_of(job.reason or "")
    if not (kind and job.state == "queued" and job.owner and job.account and job.queue):
        return None
    tres = tables.requests.get(job.node_side_id or job.id, "")
    size = job.cores, job.nodes, job.memory_bytes, job.gpus, job.gpu_type, job.time_limit_seconds
    return Wait(kind, job.owner, job.account, job.qos or "", job.queue, *size, tres)


def _look_up(tables: Tables, wait: Wait) -> Found | None:
    """A job may list several partitions and QOS, and its reason is that of any one of them."""
    answers: set[Found | None] = set()
    for partition, qos in itertools.product(wait.queue.split(","), wait.qos.split(",")):
        of_partition = tables.qos_of_partition.get(partition)
        own = set(_answers(tables, wait, partition, qos, of_partition))
        if own and partition not in tables.qos_of_partition:  # any QOS may then be the partition's
            for other in tables.qos:
                answers.update(_answers(tables, wait, partition, qos, other))
        answers |= own
    return answers.pop() if len(answers) == 1 else None


def _answers(
    tables: Tables, wait: Wait, partition: str, qos: str, of_partition: str | None
) -> Iterator[Found | None]:
    """The limit for each order that the two QOS may have. None stands for one of several."""
    flags = tables.qos_flags.get(qos)
    request = _request(wait, flags or QosFlags())
    for order in _orders(qos, of_partition, flags):
        if wait.kind.is_of_qos:
            candidates = _of_qos(tables, wait, order, qos)
        else:
            candidates = _of_associations(tables, wait, order, partition)
        found = _exceeded(wait.kind, request, candidates)
        if found:
            yield found[0] if _is_first_certain(found, wait.kind, flags) else None


def _is_first_certain(found: Sequence[Found], kind: Kind, flags: QosFlags | None) -> bool:
    """Slurm stops at the first limit that leaves no room."""
    if flags is None and not kind.is_of_qos and kind.setting in _WITH_FACTOR:
        # A LimitFactor may have lifted it, and a use above the limit is a sign of that.
        return len(found) == 1 and (found[0].used or 0) <= found[0].value
    return len(found) == 1 or kind.tres != "node"  # a node that is in use does not count again


def _orders(qos: str, of_partition: str | None, flags: QosFlags | None) -> list[tuple[str, ...]]:
    if not of_partition or of_partition == qos:
        return [(qos,)]
    usual, reverse = (of_partition, qos), (qos, of_partition)
    return [usual, reverse] if flags is None else [reverse if flags.overrides_partition else usual]


def _of_qos(tables: Tables, wait: Wait, order: Sequence[str], own: str) -> Iterable[Candidate]:
    """A limit of the first QOS overrides the same one of the second, even if it is higher."""
    first: dict[str, Candidate] = {}
    setting, uid = wait.kind.setting, tables.uids.get(wait.owner, "")
    for name in order:
        holder, qos = "its QOS" if name == own else "its partition's QOS", tables.qos.get(name)
        limits = qos.limits if qos else None
        if qos and setting.endswith("PU"):
            holder = f"its owner in {holder}"
            limits = qos.of_user.get(wait.owner, qos.of_user.get(uid))
        elif qos and setting.endswith("PA"):
            holder, limits = f"its account in {holder}", qos.of_account.get(wait.account)
        if limits is None:  # unknown, so it may override those of the next
            break
        for tres, limit in limits.get(setting, {}).items():
            first.setdefault(tres, Candidate(holder, tres, limit))
    return first.values()


def _of_associations(
    tables: Tables, wait: Wait, order: Sequence[str], partition: str
) -> Iterator[Candidate]:
    """Without those that a QOS overrides."""
    setting, factor = wait.kind.setting, _limit_factor(tables, wait.kind, order)
    of_qos = (tables.qos[name].limits for name in order if name in tables.qos)
    overridden = {tres for limits in of_qos for tres in limits.get(setting, {})}
    for holder, limits in _lineage(tables, wait, partition):
        for tres, limit in limits.get(setting, {}).items():
            if tres not in overridden:
                value = int(limit.value * factor) if factor else limit.value
                yield Candidate(holder, tres, limit._replace(value=value))


def _lineage(tables: Tables, wait: Wait, partition: str) -> Iterator[tuple[str, Limits]]:
    """The job's association and those above it, as far as they are known."""
    account, associations = wait.account, tables.associations
    is_of_partition = (account, wait.owner, partition) in associations
    own = associations.get((account, wait.owner, partition if is_of_partition else ""))
    if own is None:
        return
    yield "its owner in its account" + " and partition" * is_of_partition, own
    if not wait.kind.setting.startswith("Grp"):  # the owner's has inherited the others
        return
    seen: set[str] = set()
    while account not in seen and (account, "", "") in associations:
        yield "an account above its own" if seen else "its account", associations[account, "", ""]
        seen.add(account)
        account = tables.parents.get(account, account)


def _limit_factor(tables: Tables, kind: Kind, order: Sequence[str]) -> float | None:
    factors = (tables.qos_flags.get(name, QosFlags()).limit_factor for name in order)
    factor = next((factor for factor in factors if factor is not None), None)
    return factor if kind.setting in _WITH_FACTOR else None


def _request(wait: Wait, flags: QosFlags) -> dict[str, int]:
    """The least that the job asks for of each TRES that may be meant, in the limit's unit."""
    kind = wait.kind
    minutes = 1 if flags.scales_time else (wait.seconds or 60) // 60
    if not kind.tres:
        return {"": minutes if "Wall" in kind.setting else 1}
    amounts = {"billing": 1}  # or it would not wait for that
    for item in wait.tres.split(","):
        tres, _, amount = item.partition("=")
        amounts[tres] = resources.parse_count(amount) or 0
    amounts.update(
        cpu=wait.cores or 1, node=wait.nodes or 1, mem=(wait.memory_bytes or 0) >> 20 or 1
    )
    if wait.gpus:
        amounts["gres/gpu"] = wait.gpus
        amounts.setdefault(f"gres/gpu:{wait.gpu_type}", wait.gpus if wait.gpu_type else 0)
    times = minutes if "Mins" in kind.setting else 1
    parts = amounts["node"] if kind.setting.endswith("PN") else 1
    return {
        tres: amount * times // parts
        for tres, amount in amounts.items()
        if amount and tres.partition("/")[0] == kind.tres
    }


def _exceeded(kind: Kind, request: dict[str, int], candidates: Iterable[Candidate]) -> list[Found]:
    """The limits that leave no room for the request, in the order given."""
    used_up, too_small = [], []
    is_grant = kind.setting in _GRANTS
    for holder, tres, (value, used, booked) in candidates:
        if not request.get(tres):
            continue
        if is_grant and used is not None and used >= value:
            used_up.append(Found(_name(kind, tres, holder), value, used))
        elif (used or 0) + booked + request[tres] > value:
            in_use = None if used is None else used + booked
            too_small.append(Found(_name(kind, tres, holder), value, in_use))
    # What is left of a grant matters only with AccountingStorageEnforce=safe.
    return used_up or too_small


def _name(kind: Kind, tres: str, holder: str) -> str:
    setting = kind.setting
    if tres:
        unit = _unit(tres)["Mins" in setting]
    else:
        unit = "minutes" if "Wall" in setting else "running jobs"
    if setting.endswith(("PJ", "PN")):
        each = " on each node" if setting.endswith("PN") else ""
        return f"{unit}{each} for one job in {holder.removeprefix('its owner in ')}"
    if "RunMins" in setting:
        return f"{unit} left to the running jobs of {holder}"
    return f"{unit} granted to {holder}" if setting in _GRANTS else f"{unit} of {holder}"


def _unit(tres: str) -> tuple[str, str]:
    if tres in _UNITS:
        return _UNITS[tres]
    family, _, name = tres.partition("/")
    if name.startswith("gpu:"):
        return f"{name[4:]} GPUs", f"{name[4:]} GPU-minutes"
    noun = "licence" if family == "license" else "unit"
    return f"{name} {noun}s", f"{name} {noun}-minutes"
