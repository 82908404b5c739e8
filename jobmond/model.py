"""What every backend reports, whatever its scheduler. None always means unknown.

Jobs and nodes are immutable and hashable, so that work done for one poll serves the next.

>>> job = Job("17", "running", owner="user1", cores=4, hosts=("n1",))
>>> snapshot = Snapshot([job], [Node("n1", state_by_use(8, 4), cores=8, cores_used=4)])
>>> snapshot.figures[Measure("licences_free", "licences", "Free licences")] = 3
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Union

from jobmond.errors import ReadError

__all__ = [
    "BLAMELESS", "ENDED", "FAILED_NODE", "GPU_USE", "HOLDING", "WAITING", "Caller", "Category",
    "Detail", "Fact", "Figures", "GpuType", "Job", "JobState", "Licence", "Maintenance", "Measure",
    "Node", "NodeState", "Outcome", "OwnFact", "Placement", "QueueLimit", "QueueRules",
    "ReasonClass", "Request", "Reservation", "Run", "Share", "Snapshot", "Usage", "Withheld",
    "state_by_use",
]  # fmt: skip

MAX_SKIPPED = 10_000

JobState = Literal["running", "queued", "held", "suspended", "completed", "failed", "unknown"]
# Only a run in the history is "requeued": its job went on in another run.
Outcome = Literal[
    "completed", "failed", "cancelled", "timeout", "out_of_memory", "requeued", "node_failure",
    "preempted",
]  # fmt: skip
# The cluster ended such a run, and not the job or its owner. The job may go on in another run.
BLAMELESS: tuple[Outcome, ...] = ("node_failure", "preempted")
FAILED_NODE = "FailedNode="  # a run's `reason` is this and a name, if the scheduler gives one
ReasonClass = Literal[
    "resources", "priority", "limit", "dependency", "begin_time", "unavailable", "other", "unstated"
]
NodeState = Literal["idle", "mixed", "allocated", "offline", "down", "powered_down", "unknown"]
# "closed" is for a node that takes no job for any other cause, or of which a part is offline.
Withheld = Literal["reserved", "planned", "rebooting", "exclusive", "specialised", "closed"]
Booked = Literal["planned", "reserved"]  # for a waiting job, or for a reservation
# The order in which jobs are listed. Under the cap on records, the first are kept.
STATES_IN_ORDER: tuple[JobState, ...] = (
    "running", "suspended", "queued", "held", "unknown", "failed", "completed",
)  # fmt: skip
ENDED: tuple[JobState, ...] = ("completed", "failed")
WAITING: tuple[JobState, ...] = ("queued", "held")
HOLDING: tuple[JobState, ...] = ("running", "suspended")
# The fields of a job's totals for its GPUs, which belong together.
GPU_USE = (
    "gpu_seconds", "gpu_measured_seconds", "gpus_used", "peak_gpu_memory_bytes",
    "gpu_energy_joules",
)  # fmt: skip
Detail = Union[int, float, str, tuple[str, ...]]


class Placement(NamedTuple):
    """What a job holds on one host. Indexes are written as ranges, such as "0-3,8"."""

    host: str
    cpu_indexes: str | None = None
    gpu_indexes: str | None = None
    memory_bytes: int | None = None


class Category(NamedTuple):
    """One kind of task of a workflow. A size is "N" if declared, "~N" if seen, ">N" if exceeded."""

    name: str
    waiting: int | None = None
    running: int | None = None
    succeeded: int | None = None
    failed: int | None = None
    cores: str | None = None
    memory_mb: str | None = None
    disk_mb: str | None = None
    gpus: str | None = None


class Usage(NamedTuple):
    """What a job is doing on one node, as the node backend measures it.

    Totals over the job's life, such as `cpu_seconds`, are fields of the Job.
    """

    scheduler: str | None = None  # whose job it is; an id is unique only within one scheduler
    memory_used_bytes: int | None = None
    processes: int | None = None
    threads: int | None = None
    cores_busy: float | None = None  # CPU seconds a second, since the poll before
    load: int | None = None  # runnable threads
    busy_processes: int | None = None
    busy_cpus_allowed: int | None = None  # how many CPUs those may run on, together
    load_mean: float | None = None  # over all polls
    parallel_percent: float | None = None  # of all polls, those with more than one thread at work
    quiet_seconds: int | None = None  # since it last worked: on a CPU, a GPU or a disk
    gpus_held: int | None = None
    gpus_busy: float | None = None  # their utilisations summed, so that one at 90% is 0.9
    gpu_watts: float | None = None
    gpu_memory_bytes: int | None = None
    gpu_samples: int | None = None  # the polls that could tell `gpus_busy`, less the others


class UseNow(NamedTuple):
    """What a job was doing on all its nodes together, at their last polls."""

    time: float
    interval: float  # between those polls
    cores_busy: float | None
    memory_bytes: int | None
    gpus_busy: float | None


class Verdict(NamedTuple):
    """One way in which a job wastes what it holds."""

    name: str  # as in analysis/verdicts.py
    text: str  # for people, with the figures


class Job(NamedTuple):
    """Sizes are one job's totals: held if it runs, asked for if it waits. Times are epochs."""

    id: str
    state: JobState
    name: str | None = None
    owner: str | None = None
    queue: str | None = None  # several, with commas, if any of them will do
    count: int = 1  # type: ignore[assignment]  # more than 1 for the waiting part of an array
    nodes: int | None = None
    cores: int | None = None
    gpus: int | None = None
    memory_bytes: int | None = None
    time_limit_seconds: int | None = None
    submit_time: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    hosts: tuple[str, ...] = ()
    account: str | None = None
    qos: str | None = None
    priority: int | None = None
    reason: str | None = None
    reason_class: ReasonClass = "unstated"
    node_side_id: str | None = None  # what compute nodes call the job, if that is not `id`
    outcome: Outcome | None = None
    exit_code: int | None = None
    signal: int | None = None
    run_seconds: int | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    disk_read_bytes: int | None = None
    disk_written_bytes: int | None = None
    placements: tuple[Placement, ...] = ()
    categories: tuple[Category, ...] = ()
    details: tuple[tuple[str, Detail], ...] = ()  # a backend's further facts, as (key, value)
    problem: str | None = None  # why a part of the record could not be read
    usage: Usage | None = None  # set by the node backend
    verdicts: tuple[Verdict, ...] = ()  # set by jobmond's analysis, as is the next
    wasted_core_hours: float | None = None
    can_never_start: bool = False  # a queued job, by its scheduler's word or by its size
    reservation: str | None = None  # a queue of this name is the reservation's, and gets no graphs
    scheduler_state: str | None = None  # the scheduler's own word, such as COMPLETING or E
    is_ending: bool = False  # a running job whose work is over, but which still holds its nodes
    restarts: int | None = None  # how many runs came before this one
    work_dir: str | None = None  # these two never leave for Ganglia
    error_file: str | None = None
    dialect: str | None = None  # how it asked for its resources, as toolkit.dialect writes that
    measured_seconds: int | None = None  # the run time over which all its nodes used `cpu_seconds`
    estimated_start: int | None = None  # the scheduler's forecast; these three are of waiting jobs
    depends_on: str | None = None  # as `afterok:17,afterany:18:19`
    gpu_type: str | None = None  # if it will take only one
    eligible_time: int | None = None  # when a hold, a dependency or a set time let it compete
    is_choosy: bool = False  # it waits for named nodes, or for nodes with some feature
    gpu_seconds: float | None = None  # for which its GPUs were busy, summed
    gpu_measured_seconds: float | None = None  # for which they were watched, summed likewise
    gpus_used: int | None = None  # those that have been seen at work
    peak_gpu_memory_bytes: int | None = None
    gpu_energy_joules: float | None = None  # an estimate, from the watts at each poll
    wasted_gpu_hours: float | None = None
    waste_score: float | None = None
    tasks: int | None = None  # the processes that it asked to have started, such as MPI's ranks
    peak_own_memory_bytes: int | None = None  # its peak without the page cache
    busiest_cores: float | None = None  # those that were at work in its busiest stretch
    use_now: UseNow | None = None  # set by jobmond's analysis
    profile: str | None = None  # from the history, as analysis/profile.py writes it
    peak_virtual_bytes: int | None = None  # of an ended job, if its request limits that as well
    limit_name: str | None = None  # what a waiting job's limit is on, as "cores of its account"
    limit_value: int | None = None
    limit_used: int | None = None  # None for a limit on one job
    down_hosts: tuple[str, ...] = ()  # those of `hosts` that are down; set by jobmond's analysis
    # If its queues each give it a priority: those, in the order of `queues`.
    queue_priorities: tuple[int | None, ...] = ()
    wanted_features: str | None = None  # of a waiting job, as `avx&ib` or `rome|milan`
    wanted_licences: str | None = None  # likewise, as `matlab:2,comsol`
    # A host list: the nodes kept for it from `estimated_start`. Empty if that is too far ahead.
    planned_hosts: str | None = None
    short_of: str | None = None  # set by jobmond's analysis, as `GPUs:a100,memory`
    billing: int | None = None  # the scheduler's billing units for what it holds
    held_gpu_type: str | None = None  # that of its GPUs, if it asked for one type

    @property
    def queues(self) -> list[str]:
        return [name for name in (self.queue or "").split(",") if name]


class Run(NamedTuple):
    """One run of a job, as accounting tells of it and the history keeps it. The fields are Job's.

    A job that ended without starting has no `start_time`. A run that is over, though nobody knows
    how, is in the state "unknown".
    """

    id: str
    state: JobState
    outcome: Outcome | None = None
    exit_code: int | None = None
    signal: int | None = None
    scheduler_state: str | None = None
    submit_time: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    run_seconds: int | None = None  # without suspension; if None, the end minus the start serves
    owner: str | None = None
    account: str | None = None
    queue: str | None = None
    cores: int | None = None
    gpus: int | None = None
    cpu_seconds: float | None = None
    measured_seconds: int | None = None  # None if the CPU time may lack that of some nodes
    peak_memory_bytes: int | None = None
    memory_bytes: int | None = None
    nodes: int | None = None
    time_limit_seconds: int | None = None
    count: int = 1  # type: ignore[assignment]
    restarts: int | None = None
    node_side_id: str | None = None
    name: str | None = None
    qos: str | None = None
    hosts: str | None = None  # as a host list, such as "g1,n[08-10]"
    work_dir: str | None = None
    error_file: str | None = None
    dialect: str | None = None
    gpu_seconds: float | None = None
    gpu_measured_seconds: float | None = None
    gpus_used: int | None = None
    peak_gpu_memory_bytes: int | None = None
    gpu_energy_joules: float | None = None
    # jobmond sets the next three.
    verdicts: tuple[Verdict, ...] | None = None  # empty if it was measured, and got none
    is_watched: bool = False  # it comes from polls, and not from accounting
    previous_end: int | None = None  # the last second of the same job's run before this one
    reason: str | None = None  # why it ended, in the scheduler's words
    tasks: int | None = None
    peak_own_memory_bytes: int | None = None
    busiest_cores: float | None = None
    profile: str | None = None
    peak_virtual_bytes: int | None = None
    eligible_time: int | None = None
    billing: int | None = None


class Request(NamedTuple):
    """What a job should ask for next time. None means as before."""

    time_limit_seconds: int | None = None
    cores: int | None = None  # only for a job on one node
    memory_bytes_per_node: int | None = None
    gpus: int | None = None  # 0 if it needs none; otherwise only for a job on one node


class GpuType(NamedTuple):
    """A node's GPUs of one type."""

    name: str
    total: int
    used: int | None


class QueueLimit(NamedTuple):
    """How much of a node one queue may use, where that is not all of it."""

    queue: str
    cores: int
    cores_free: int


class QueueRules(NamedTuple):
    """What a queue lets one job have. None means no limit."""

    queue: str
    is_open: bool  # it starts ordinary users' jobs
    most_seconds: int | None = None
    least_nodes: int = 1
    most_nodes: int | None = None
    most_cores: int | None = None  # of one node
    takes_whole_nodes: bool = False


class Node(NamedTuple):
    """One compute node. Sizes are as the scheduler counts them."""

    name: str
    state: NodeState
    cores: int | None = None
    cores_used: int | None = None
    gpus: int | None = None
    gpus_used: int | None = None
    memory_bytes: int | None = None
    memory_used_bytes: int | None = None
    drained: bool = False  # closed by an administrator, which a node that is down can be too
    reason: str | None = None
    problem: str | None = None  # as for a job
    scheduler_state: str | None = None
    withheld_for: Withheld | None = None  # why a new job cannot have its unused cores
    cores_open: int = 0  # with `withheld_for`, those of the unused cores that it can have
    queues: tuple[str, ...] = ()  # those that it serves, if the scheduler ties nodes to queues
    gpu_types: tuple[GpuType, ...] = ()  # for those of its GPUs that have one
    since: int | None = None  # when it went down or offline
    jobs_ended: int | None = None  # here, of late; jobmond's analysis sets this and the next
    jobs_failed: int | None = None
    queue_limits: tuple[QueueLimit, ...] = ()
    booked_for: Booked | None = None  # its free cores are only for jobs that end by `free_until`
    free_until: int | None = None
    features: tuple[str, ...] = ()
    queue_rules: tuple[QueueRules, ...] = ()  # without these, nothing is said to be able to start
    # It is out for a maintenance reservation, a calendar, a reboot or power saving, and no more.
    is_out_by_plan: bool = False
    has_jobs: bool = False  # jobmond's analysis sets this and the next two
    empty_by: int | None = None  # when its last job reaches its limit
    maintenance_until: int | None = None
    is_saving_power: bool = False  # it is offline only so that it can be powered down

    def for_queue(self, queue: str) -> Node:
        """The node with only the cores that this queue may use."""
        for name, cores, free in self.queue_limits:
            if name == queue:
                cause = self.withheld_for or "closed"
                return self._replace(cores=cores, cores_open=free, withheld_for=cause)
        return self

    @property
    def is_empty(self) -> bool | None:
        if self.has_jobs or self.cores_used:  # a suspended job may have given its cores back
            return False
        return None if self.cores_used is None else True

    @property
    def cores_free(self) -> int | None:
        """Those that a new job could have now."""
        if self.state in ("down", "offline"):
            return 0
        if self.state == "unknown" or self.cores is None or self.cores_used is None:
            return None
        if self.withheld_for or self.state == "allocated":
            return self.cores_open
        return max(self.cores - self.cores_used, 0)

    @property
    def gpus_free(self) -> int | None:
        """Those that a new job could have now, which takes a free core too."""
        if self.cores_free == 0:
            return 0
        if self.cores_free is None or self.gpus is None or self.gpus_used is None:
            return None
        return max(self.gpus - self.gpus_used, 0)

    @property
    def memory_free_bytes(self) -> int | None:
        """What a new job could have now, which takes a free core too."""
        if self.memory_bytes is None or self.cores_free is None:
            return None
        if self.cores_free == 0:
            return 0
        used = self.memory_used_bytes
        return None if used is None else max(self.memory_bytes - used, 0)

    @property
    def cores_withheld(self) -> int | None:
        """On a node that is in service, those that are neither used nor free."""
        if self.state in ("down", "offline"):
            return 0
        if self.cores_free is None:
            return None
        return max((self.cores or 0) - (self.cores_used or 0) - self.cores_free, 0)


def state_by_use(cores: int | None, cores_used: int | None) -> NodeState:
    """The state of a node that is in service."""
    if cores is None or cores_used is None:
        return "unknown"
    if cores_used == 0:
        return "idle"
    return "mixed" if cores_used < cores else "allocated"


class Share(NamedTuple):
    """An account's fair share, or with `user`, that of one user in it."""

    account: str
    user: str | None = None
    share_percent: float | None = None  # what it is entitled to
    usage_percent: float | None = None  # what it has used of late, on the same scale
    fair_share: float | None = None  # from 0 to 1; the higher, the sooner its jobs start


class Licence(NamedTuple):
    """Software licences that the scheduler hands out."""

    name: str
    total: int | None
    used: int | None
    free: int | None


class Reservation(NamedTuple):
    """Nodes that are set aside, now or later."""

    name: str | None
    start_time: int | None
    end_time: int | None
    nodes: int | None
    cores: int | None
    hosts: str | None = None  # as a host list


class Maintenance(Reservation):
    """A reservation that takes its nodes out of service."""

    __slots__ = ()
    REASON = "maintenance"  # of its nodes, until it is known which reservation that is


class Caller(NamedTuple):
    """A user's requests to the scheduler, since it began to count."""

    name: str
    calls: int
    seconds: float  # that it spent on them


class OwnFact:
    """The base of what a collector learns only for its backend's `with_facts`."""


Fact = Union[Share, Licence, Reservation, Caller, OwnFact]


class Subject(NamedTuple):
    """What a figure is about, where that is not the whole cluster."""

    kind: str  # such as "queue"
    name: str


class Measure(NamedTuple):
    """Declares a graph, `jobmond_<backend>_<name>`.

    Ganglia keeps three files for each name for ever, so a name never holds a job id or the like.
    """

    name: str
    units: str
    title: str
    type: Literal["uint32", "double", "string"] = "uint32"
    group: str = ""  # Ganglia shows it in the group `jobmond_<backend>[_<group>]`
    subject: Subject | None = None

    def about(self, kind: str, name: str) -> Measure:
        """The same measure for one queue, project or the like, of a bounded set."""
        return self._replace(group=kind, subject=Subject(kind, name))


Figures = dict[Measure, "float | str | None"]


@dataclass
class Snapshot:
    """One backend at one moment. An empty list of jobs is an idle cluster; None is not knowing."""

    jobs: list[Job] | None = None
    nodes: list[Node] | None = None
    figures: Figures = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    skipped: int = 0
    time: float | None = None  # the moment described, if the answers themselves say
    runs: list[Run] = field(default_factory=list)  # that have ended; only Accounting gives any
    facts: list[Fact] = field(default_factory=list)  # for `jobmond status`

    def skip(self, record: str, cause: object) -> None:
        """Count and report a record that could not be read."""
        self.skipped += 1
        if self.skipped > MAX_SKIPPED:
            raise ReadError(
                f"over {MAX_SKIPPED:,} records cannot be read, such as {record}: {cause}"
            )
        self.problems.append(f"skipped {record}: {cause}")
