"""From a job's records in qstat's listing to a Job."""

from __future__ import annotations

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Sequence

from jobmond.model import HOLDING, Job, JobState, ReasonClass
from jobmond.toolkit.fields import Problems
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.ranges import count_tasks
from jobmond_sge import postmortem, values
from jobmond_sge.hosts import Held
from jobmond_sge.qstat import Record
from jobmond_sge.resources import Resources, Size

ANY_QUEUE = "any"  # of a waiting job that names none
IN_ERROR = "in error"
_QUEUE_NAME = re.compile(r"[^*?\[\]!&()]+")
_NARROWS = re.compile("[@!&]")  # a queue's pattern with one of these rules out some hosts or queues
PRIORITY_SCALE = 100_000  # Grid Engine's is a fraction, with five decimals


def state_of(letters: str) -> JobState:
    """The letters combine: `hr` runs, and `dRs` is suspended."""
    if "q" in letters or "w" in letters:
        return "held" if "h" in letters or "E" in letters else "queued"
    if re.search("[sST]", letters):
        return "suspended"
    return "running" if "r" in letters or "t" in letters else "unknown"


class JobMaker:
    """For one poll. It also adds up what the jobs hold on each host."""

    def __init__(
        self, resources: Resources, in_utc: bool, deferred: Container[str], chosen: Sequence[str]
    ) -> None:
        """`deferred` are the jobs whose start time lies ahead, and `chosen` the setting QUEUE."""
        self.held: dict[str, Held] = defaultdict(Held)  # by host
        self._lacks_hosts = False  # of some parallel job, only the first host is listed
        self._lacks_slots = False  # of some parallel job, the master may or may not take a slot
        self._lacks_rules = False  # some parallel job's size depends on what `qconf -sc` would say
        self._resources = resources
        self._in_utc = in_utc
        self._deferred = deferred
        self._chosen = chosen
        self._named_arrays: set[str] = set()

    def job(self, records: list[Record], queues: Collection[str]) -> Job:
        # The master's record goes first: it alone has the job's use, or with `-g t` says MASTER.
        records.sort(key=lambda record: not ("cpu_usage" in record.fields or _is_master(record)))
        master, problems = records[0], Problems()
        get, patterns = master.fields.get, master.queue_patterns
        state = state_of(get("state", ""))
        slots = _slots_by_host(records)
        cores, size = self._cores_and_size(records, slots, problems)
        is_on_one_host = self._resources.stays_on_one_host(master.environment, cores)
        has_all_hosts = bool(slots) and (is_on_one_host or bool(master.under or get("master")))
        known_nodes = 1 if is_on_one_host else None
        if state in HOLDING:
            self._lacks_hosts |= not has_all_hosts
            self._hold(slots, size, state, is_known=master.has_requests and not size.problem)
        job_id, count = _id_and_count(master, problems)
        limits = [record.under.time_limit_seconds for record in records if record.under]
        reason, reason_class = self._reason(master, state)
        priority = _number(get("JAT_prio", ""))
        submitted = get("JB_submission_time") or get("JAT_submission_time")
        return Job(
            job_id,
            state,
            name=get("full_job_name") or get("JB_name"),
            owner=get("JB_owner"),
            queue=master.place.partition("@")[0] or self._wanted_queues(patterns, queues),
            count=count,
            nodes=len(slots) if has_all_hosts else known_nodes,
            cores=cores,
            gpus=size.gpus,
            memory_bytes=size.memory_bytes,
            time_limit_seconds=min(filter(None, (size.time_limit_seconds, *limits)), default=None),
            submit_time=values.instant(submitted, self._in_utc),
            start_time=values.instant(get("JAT_start_time"), self._in_utc),
            hosts=tuple(slots),
            account=get("JB_project") or None,
            priority=None if priority is None else round(priority * PRIORITY_SCALE),
            reason=reason,
            reason_class=reason_class,
            node_side_id=self._array_named_by(job_id) if state == "queued" else None,
            cpu_seconds=_number(get("cpu_usage", "")) if has_all_hosts else None,
            problem=problems.text(),
            scheduler_state=get("state"),
            is_ending=state == "running" and "d" in get("state", ""),
            dialect=postmortem.dialect(master.environment, size),
            tasks=postmortem.tasks(master.environment, cores),
            depends_on=",".join(f"afterany:{number}" for number in master.predecessors) or None,
            is_choosy=not slots and (size.is_choosy or any(map(_NARROWS.search, patterns))),
        )

    def caveats(self) -> list[str]:
        """What the listing did not tell about the jobs made so far."""
        applies = {
            "without -f, qstat names only a parallel job's first host": self._lacks_hosts,
            "without -r, qstat -g t does not tell a parallel job's slots": self._lacks_slots,
            "without the output of qconf -sc, requests count for each slot": self._lacks_rules,
        }
        return [caveat for caveat in applies if applies[caveat]]

    def _cores_and_size(
        self, records: list[Record], slots: Counter[str], problems: Problems
    ) -> tuple[int | None, Size]:
        if _may_have_a_spare_record(records):
            self._lacks_slots = True
            return None, Size()
        master, get = records[0], records[0].fields.get
        cores = parse_int(get("granted_pe")) or sum(slots.values()) or parse_int(get("slots"))
        if not (cores and master.has_requests):
            return cores, Size()
        size = self._resources.size(master.requests, tuple(slots.values()) or (cores,))
        if size.problem:
            problems.add(size.problem)
        if size.held and cores != 1 and not self._resources.defined:
            self._lacks_rules = True
        return cores, size

    def _array_named_by(self, job_id: str) -> str | None:
        """The first record of an array's waiting tasks goes by its number, in Ganglia too."""
        array, is_range, _ = job_id.partition(".[")
        if not is_range or array in self._named_arrays:
            return None
        self._named_arrays.add(array)
        return array

    def _hold(self, slots: Counter[str], size: Size, state: JobState, is_known: bool) -> None:
        for place, (host, number) in enumerate(slots.items()):
            held = self.held[host]
            held.slots += number
            held.suspended_slots += number if state == "suspended" else 0
            held.is_known &= is_known
            for name, amounts in size.held:
                held.resources[name] += amounts[place]

    def _reason(self, record: Record, state: JobState) -> tuple[str | None, ReasonClass]:
        if state == "held" and "E" in record.fields["state"]:
            return IN_ERROR, "other"
        if state == "held" and record.predecessors:
            return "dependency", "dependency"
        if state == "queued" and record.fields["JB_job_number"] in self._deferred:
            return "start time", "begin_time"
        return None, "unstated"

    def _wanted_queues(self, patterns: Sequence[str], queues: Collection[str]) -> str:
        """The queues in which a waiting job may start."""
        wanted = [part.partition("@")[0] for pattern in patterns for part in pattern.split("|")]
        names: dict[str, None] = {}
        for queue in wanted:
            matching = [queue] if _QUEUE_NAME.fullmatch(queue) else fnmatch.filter(queues, queue)
            # What jobmond cannot work out, such as `!gpu.q`, may be any queue.
            names.update(dict.fromkeys(matching or [ANY_QUEUE]))
        is_any = not names or ANY_QUEUE in names or (len(queues) > 1 and names.keys() >= {*queues})
        if not is_any:
            return ",".join(names)
        return ",".join(self._chosen or (queues if len(queues) == 1 else [ANY_QUEUE]))


def _is_master(record: Record) -> bool:
    return record.fields.get("master") == "MASTER"


def _may_have_a_spare_record(records: Sequence[Record]) -> bool:
    """Without `-r`, a master that takes no slot looks the same as one that does.

    One that is alone in its queue instance must be taking a slot there.
    """
    master, *others = records
    is_shared = any(record.place == master.place for record in others)
    return is_shared and _is_master(master) and "granted_pe" not in master.fields


def _slots_by_host(records: Sequence[Record]) -> Counter[str]:
    """`-g t` gives the master a record of its own even where it takes no slot."""
    slots: Counter[str] = Counter()
    for record in records:
        if host := record.place.partition("@")[2]:
            slots[host] += parse_int(record.fields.get("slots")) or 0
    granted = parse_int(records[0].fields.get("granted_pe"))
    if granted and _is_master(records[0]) and sum(slots.values()) == granted + 1:
        slots[next(iter(slots))] -= 1
    return slots


def _id_and_count(record: Record, problems: Problems) -> tuple[str, int]:
    """A task is `12.3`, as qdel takes it. The waiting tasks are `12.[5-19:2]`."""
    number, tasks = record.fields["JB_job_number"], record.fields.get("tasks")
    if not tasks:
        return number, 1
    if record.place or (tasks.isdecimal() and record.fields.get("state") == "z"):
        return f"{number}.{tasks}", 1
    return f"{number}.[{tasks.removesuffix(':1')}]", problems.attempt(count_tasks, tasks) or 1


def _number(text: str) -> float | None:
    try:
        return values.amount(text)
    except ValueError:
        return None
