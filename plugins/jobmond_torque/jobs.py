"""From a job's attributes, under the dotted names of `qstat -f`, to the model."""

from __future__ import annotations

import re

from jobmond.errors import excerpt
from jobmond.model import ENDED, WAITING, Job, JobState, Outcome, Placement, ReasonClass
from jobmond.toolkit.fields import Problems, Reasons
from jobmond.toolkit.numbers import believable_cpu, parse_int
from jobmond_torque import arrays, flags, sizes
from jobmond_torque.sizes import Attributes, Size
from jobmond_torque.values import instant, parse_size, seconds, signed

STATES: dict[str, JobState] = {
    "R": "running",
    "E": "running",  # exiting, and still holding its cores
    "Q": "queued",
    "W": "queued",  # for its start time
    "T": "queued",  # in transit
    "B": "queued",  # an array of which some members have begun; it stands for the others
    "H": "held",
    "S": "suspended",
    "U": "suspended",
    "C": "completed",
    "F": "completed",
    "X": "completed",
}
SETUP_SECONDS = 60  # that a job which ends at once may still take, as for its prologue
KILLED = 256  # plus the signal's number, as an exit status
# A negative status is the server's own, and the two servers number them differently.
# These three they share: the node's daemon gave the job up as it started, as after a reboot.
_LOST_AT_RESTART: dict[int, Outcome] = dict.fromkeys((-4, -5, -6), "node_failure")
_TORQUE_ENDINGS: dict[int, Outcome] = {
    **_LOST_AT_RESTART,
    -10: "out_of_memory",
    -11: "timeout",
    -12: "timeout",
}
_PBS_PRO_ENDINGS: dict[int, Outcome] = {
    **_LOST_AT_RESTART,
    -14: "node_failure",  # its first node lost touch with another
    -20: "node_failure",  # the server lost touch with its first node
    -26: "out_of_memory",
    -27: "out_of_memory",
    -28: "timeout",
    -29: "timeout",
}
# Schedulers explain a wait in a comment.
_REASONS = Reasons(
    [
        ("limit", "(?i)funds|credits|balance|quota|accounting manager|allocation manager"),
        ("priority", "(?i)strict|starving|top job|priority"),
        ("unavailable", "(?i)ineligible|offline|queue not started|dedicated time|reservation"),
        ("limit", "(?i)limit|maximum"),
        ("resources", "(?i)insufficient|not enough|no available|resources"),
    ]
)
# Any part of a request but a count or a size: a host, a property or a site's own resource.
_CHOOSY = re.compile(
    r"(?:^|[:+])(?!$|[0-9]+(?:[:+]|$)|(?:ppn|n?gpus|ncpus|mem|mpiprocs|ompthreads)=)"
)
_ID = re.compile(r"(\d+(?:\[\d*\]|-\d+)?)(?:[.@]\S*)?", re.A)


def to_job(attributes: Attributes, in_utc: bool = True) -> Job:
    get = attributes.get
    id_parts, letter = _ID.fullmatch(get("Job_Id", "")), get("job_state")
    if not id_parts or not letter:
        raise ValueError(f"{excerpt(get('Job_Id', ''))} is not a job with an id and a state")
    true_letter = get(arrays.TRUE_STATE, letter.upper())
    state = STATES.get(true_letter, "unknown")
    waits, ended = state in WAITING, state in ENDED
    problems = Problems()
    held, placements = _size(attributes, state, problems)
    pbs_pro = sizes.is_pbs_pro(attributes)
    tasks, dialect = flags.style(attributes)
    reason, reason_class = _reason(attributes, true_letter) if waits else (None, "unstated")
    job = Job(
        id=id_parts[1],
        state=state,
        name=get("Job_Name"),
        owner=get("Job_Owner", "").partition("@")[0] or get("euser", "").partition("(")[0] or None,
        queue=get("queue"),
        nodes=held.nodes,
        cores=held.cores,
        gpus=held.gpus,
        memory_bytes=sizes.memory(attributes, held, pbs_pro),
        time_limit_seconds=seconds(get("Resource_List.walltime")),
        submit_time=instant(get("qtime") or get("ctime"), in_utc),
        hosts=tuple(placement.host for placement in placements),
        account=get("Account_Name"),
        qos=get("Resource_List.qos"),
        priority=signed(get("Priority")),
        reason=reason,
        reason_class=reason_class,
        placements=placements,
        problem=problems.text(),
        scheduler_state=letter,
        is_ending=letter.upper() == "E",
        reservation=get("reserve_ID", "").partition(".")[0] or None,
        can_never_start=state == "queued" and (reason or "").startswith("Can Never Run"),
        restarts=restarts(attributes, waits),
        work_dir=get("init_work_dir"),
        eligible_time=instant(get("etime"), in_utc),
        dialect=dialect,
        tasks=tasks,
    )
    # A job that was requeued still shows its last run's usage, so a waiting job's is not read.
    job = _with_outlook(job, attributes, in_utc) if waits else _with_run(job, attributes, in_utc)
    if ended and get("comment", "").startswith("Subjob ") and not get("exec_host"):
        return arrays.as_purged_member(job, attributes)
    if job.id.endswith("[]"):
        job = arrays.as_parent(job, attributes)
    return _with_outcome(job, attributes) if ended else job


def _with_run(job: Job, attributes: Attributes, in_utc: bool) -> Job:
    """Adds the times and the usage of a job that does not wait."""
    get = attributes.get
    start = instant(get("start_time") or get("stime"), in_utc)
    ended_at = get("comp_time") or get("obittime") or get("history_timestamp")
    end = instant(ended_at, in_utc) if job.state in ENDED else None
    run_seconds = seconds(get("resources_used.walltime"))
    cpu = seconds(get("resources_used.cput"))
    if job.state in ENDED:
        elapsed = max(end - start, 0) if start and end else None
        run_seconds, cpu = final_use(run_seconds, cpu, elapsed, job.cores)
    return job._replace(
        start_time=start,
        end_time=end,
        run_seconds=run_seconds,
        cpu_seconds=cpu,
        peak_memory_bytes=parse_size(get("resources_used.mem")),
        peak_virtual_bytes=sizes.limited_virtual_size(attributes) if job.state in ENDED else None,
        # As `host:path`, since the server copies the file to that host.
        error_file=get("Output_Path" if get("Join_Path") == "oe" else "Error_Path"),
    )


def final_use(
    walltime: int | None, cpu: int | None, elapsed: int | None, cores: int | None
) -> tuple[int | None, int | None]:
    """An ended job's seconds of run time and of CPU time. `elapsed` is its end minus its start."""
    if walltime == 0 and (elapsed or 0) > SETUP_SECONDS:  # its host has not reported its use
        return elapsed, None
    run_seconds = elapsed if walltime is None else walltime
    return run_seconds, believable_cpu(cpu, run_seconds, cores)


def _with_outlook(job: Job, attributes: Attributes, in_utc: bool) -> Job:
    """Adds what is known only of a waiting job."""
    get = attributes.get
    request = get("Resource_List.select") or get("Resource_List.nodes", "")
    return job._replace(
        depends_on=_depends_on(get("depend", "")),
        estimated_start=instant(get("estimated.start_time"), in_utc),
        is_choosy=bool(_CHOOSY.search(request)),
    )


def _size(
    attributes: Attributes, state: JobState, problems: Problems
) -> tuple[Size, tuple[Placement, ...]]:
    asked = problems.attempt(sizes.requested, attributes) or Size()
    if state in WAITING or not attributes.get("exec_host"):
        return asked, ()
    return problems.attempt(sizes.held, attributes, asked) or (asked, ())


def restarts(attributes: Attributes, waits: bool) -> int | None:
    starts = parse_int(attributes.get("run_count") or attributes.get("start_count"))
    return starts if waits or not starts else starts - 1


def _depends_on(text: str) -> str | None:
    """Without the servers' names, and without `before`, which names the jobs that wait for it."""
    conditions = [condition for condition in text.split(",") if condition.startswith("after")]
    return re.sub(r"[.@][^:,]*", "", ",".join(conditions)) or None


def _reason(attributes: Attributes, letter: str) -> tuple[str | None, ReasonClass]:
    if letter == "W":
        return "waits for its start time", "begin_time"
    if letter == "H" and re.search(r"(^|,)after", attributes.get("depend", "")):
        return "dependency", "dependency"
    comment = attributes.get("comment")
    if not comment or letter == "B":
        return None, "unstated"
    return comment, _REASONS.classify(comment)


def _with_outcome(job: Job, attributes: Attributes) -> Job:
    status = signed(attributes.get("exit_status") or attributes.get("Exit_status"))
    may_have_run = job.start_time or job.hosts or job.id.endswith("[]")
    if status is None and may_have_run:
        return job._replace(outcome="completed")
    is_pbs_pro = "Exit_status" in attributes  # Torque's qstat spells it in lower case
    state, outcome, signal = ending(status, is_pbs_pro, job.run_seconds, job.time_limit_seconds)
    return job._replace(state=state, outcome=outcome, exit_code=status, signal=signal)


def ending(
    status: int | None, is_pbs_pro: bool, run_seconds: int | None, limit: int | None
) -> tuple[JobState, Outcome, int | None]:
    """The state, outcome and signal of a job that has ended with this exit status."""
    if status == 0:
        return "completed", "completed", None
    if status is None:  # deleted before it began
        return "failed", "cancelled", None
    signal = status - KILLED if KILLED < status <= KILLED + 64 else None
    if signal in (9, 15):  # by the server, for its time limit or for qdel
        is_over_time = limit and (run_seconds or 0) >= limit
        return "failed", "timeout" if is_over_time else "cancelled", signal
    endings = _PBS_PRO_ENDINGS if is_pbs_pro else _TORQUE_ENDINGS
    return "failed", endings.get(status, "failed"), signal
