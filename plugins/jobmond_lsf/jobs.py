"""From a record of bjobs to a Job."""

from __future__ import annotations

import math
import re
from collections import Counter

from jobmond.config.setting import Config
from jobmond.errors import excerpt
from jobmond.model import BLAMELESS, ENDED, HOLDING, WAITING, Job, JobState, Outcome
from jobmond.toolkit.fields import Problems, Reasons
from jobmond.toolkit.numbers import believable_cpu, parse_int, product_or_none
from jobmond_lsf import allocation, postmortem, settings, values
from jobmond_lsf.allocation import Amount, Requirement
from jobmond_lsf.listing import LOST, Raw, Record, checked

DAY = 86400
STATES: dict[str, JobState] = {
    "PEND": "queued",
    "WAIT": "queued",
    "PROV": "queued",
    "FWD_PEND": "queued",
    "PSUSP": "held",
    "RUN": "running",
    "USUSP": "suspended",
    "SSUSP": "suspended",
    "DONE": "completed",
    "EXIT": "failed",
}  # UNKWN and ZOMBI have lost their host, and are unknown
_OUTCOMES: dict[str, Outcome] = {
    "TERM_RUNLIMIT": "timeout",
    "TERM_CPULIMIT": "timeout",
    "TERM_DEADLINE": "timeout",
    "TERM_MEMLIMIT": "out_of_memory",
    "TERM_SWAP": "out_of_memory",
    "TERM_OWNER": "cancelled",
    "TERM_ADMIN": "cancelled",
    "TERM_FORCE_OWNER": "cancelled",
    "TERM_FORCE_ADMIN": "cancelled",
    "TERM_BUCKET_KILL": "cancelled",
    "TERM_ORPHAN_SYSTEM": "cancelled",
    "TERM_PREEMPT": "preempted",
    "TERM_RC": "preempted",  # a cloud took its host back
    "TERM_REQUEUE_RC": "preempted",
    "TERM_ZOMBIE": "node_failure",  # LSF's manual gives this for a host that crashed under the job
}
_REASONS = Reasons(
    [
        ("dependency", "(?i)dependency"),
        ("begin_time", "(?i)specified start time|begin time"),
        # A host that is full is also said to be at its limit. Other hosts' limits then matter less.
        ("resources", "(?i)^ *job slot limit reached"),
        ("limit", "(?i)(user|group|queue|array|project).*limit|limit.*(user|group|queue|project)"),
        ("limit", "(?i)(user|groups|queue) has not enough|per-user"),
        ("priority", "(?i)higher.priority|new job is waiting"),
        ("resources", "(?i)not enough|no suitable hosts|slot limit"),
        ("resources", "(?i)requirement|reserv|load (?!info)"),
        ("unavailable", "(?i)closed|inactivated|window|unavailable|unreachable|locked"),
    ],
    separator=";",
)
_NEVER = re.compile("(?i)dependency condition invalid or never satisfied")


class JobMaker:
    """For one poll."""

    def __init__(self, config: Config, now: float) -> None:
        self._unit = config[settings.UNIT]
        self._memory_per = config[settings.MEMORY_PER]
        self._gpus_per = "task" if self._memory_per == "task" else "host"  # unless a job says
        self._latest = int(now) + DAY  # which allows for another clock or time zone

    def job(self, raw: Raw) -> Job:
        record, problems = checked(raw, "JOBID"), Problems()
        get = record.get
        state = STATES.get(checked(raw, "STAT")["STAT"].upper(), "unknown")
        slots = problems.attempt(allocation.slots_by_host, get("EXEC_HOST", "")) or Counter()
        asked = parse_int(get("NREQ_SLOT")) or parse_int(get("MIN_REQ_PROC"))
        tasks = sum(slots.values()) or parse_int(get("SLOTS")) or asked
        text = get("EFFECTIVE_RESREQ") or get("COMBINED_RESREQ")
        wanted = problems.attempt(allocation.requirement, text) if text else None
        nodes = len(slots) or _nodes_wanted(wanted, tasks)
        # A waiting job's size is the least that it will take.
        shares = {"task": tasks, "host": nodes or 1, "job": 1}
        each, per = self._memory(wanted)
        submit = self._time(record, "SUBMIT_TIME", problems)
        start = self._time(record, "START_TIME", problems)
        limit = values.seconds(get("RUNTIMELIMIT"), unit_seconds=60)
        job = Job(
            _job_id(record),
            state,
            name=get("JOB_NAME"),
            owner=get("USER"),
            queue=get("QUEUE"),
            nodes=nodes,
            cores=(state not in WAITING and parse_int(get("NALLOC_SLOT"))) or tasks,
            gpus=self._gpus(record, wanted, shares),
            memory_bytes=product_or_none(each, shares[per]),
            time_limit_seconds=round(limit) if limit else None,
            submit_time=submit,
            account=get("PROJ_NAME"),
            problem=problems.text(),
            scheduler_state=record["STAT"],
            dialect=postmortem.dialect(per, wanted.span) if each and wanted else None,
            tasks=asked if asked == tasks else None,
        )
        if state in WAITING:
            return self._waiting(job, record, wanted)
        hosts = tuple(host for host in slots if host != LOST)
        return self._started(job._replace(hosts=hosts), record, start)

    def _memory(self, wanted: Requirement | None) -> tuple[int | None, str]:
        """The bytes that the job asks for, and whether that is per task, host or job."""
        if not (wanted and wanted.memory):
            return None, self._memory_per
        return values.size(wanted.memory.text, self._unit), wanted.memory.per or self._memory_per

    def _gpus(
        self, record: Record, wanted: Requirement | None, shares: dict[str, int | None]
    ) -> int | None:
        if held := allocation.gpus_held(record.get("GPU_ALLOC", "")):
            return held
        amount = wanted and wanted.gpus
        if not amount and "GPU_NUM" in record:
            number, _, per = record["GPU_NUM"].partition("/")
            amount = Amount(number, per or None)
        if not amount:
            return 0 if wanted else None
        each = parse_int(amount.text.partition(".")[0])
        return product_or_none(each, shares.get(amount.per or self._gpus_per))

    def _time(self, record: Record, key: str, problems: Problems) -> int | None:
        time = values.instant(record.get(key), self._latest)
        if key in record and not time:
            problems.add(f"{key} {excerpt(record[key])} is no time")
        return time

    def _waiting(self, job: Job, record: Record, wanted: Requirement | None) -> Job:
        reason = record.get("PEND_REASON", "").rstrip("; ") or None
        needs = re.findall(r"\b(\w+)\((\d+(?:\[\d+\])?)[,)]", record.get("DEPENDENCY", ""))
        forecast = values.instant(record.get("ESTIMATED_START_TIME"), self._latest + 300 * DAY)
        return job._replace(
            reason=reason,
            reason_class=_REASONS.classify(reason),
            can_never_start=job.state == "queued" and bool(_NEVER.search(reason or "")),
            depends_on=",".join(f"{condition}:{other}" for condition, other in needs) or None,
            estimated_start=forecast,
            is_choosy=not wanted or wanted.is_choosy,
        )

    def _started(self, job: Job, record: Record, start: int | None) -> Job:
        get = record.get
        # LSF's times may lack seconds, and then only RUN_TIME tells how long a job has run.
        ran = values.seconds(get("RUN_TIME"))
        cpu = values.seconds(get("CPU_USED"))
        # A saved listing may lack START_TIME. A job that never started has used nothing.
        if start or ran or cpu or job.state in HOLDING:
            job = job._replace(
                start_time=start,
                run_seconds=None if ran is None else round(ran),
                cpu_seconds=cpu,
                peak_memory_bytes=values.size(get("MAX_MEM")) or None,
                work_dir=get("EXEC_CWD"),
                error_file=get("ERROR_FILE") or get("OUTPUT_FILE"),
            )
        if job.state not in ENDED:  # then its finish time is a forecast
            return job
        job = job._replace(cpu_seconds=believable_cpu(job.cpu_seconds, job.run_seconds, job.cores))
        end = values.instant(get("FINISH_TIME"), self._latest)
        if end and start:
            end = max(end, start + (job.run_seconds or 0))
        if job.state == "completed":
            return job._replace(end_time=end, outcome="completed", exit_code=0)
        outcome = _OUTCOMES.get(get("EXIT_REASON", "").partition(":")[0], "failed")
        return job._replace(
            end_time=end,
            outcome=outcome,
            exit_code=None if outcome in BLAMELESS else parse_int(get("EXIT_CODE")),
            reason=get("EXIT_REASON"),
        )


def _job_id(record: Record) -> str:
    """An array's elements share a JOBID. Without JOBINDEX, the end of the name gives the index."""
    number = record["JOBID"]
    if not re.fullmatch(r"[0-9]{1,20}(\[[0-9]{1,10}\])?", number):
        raise ValueError(f"{excerpt(number)} is no job id")
    in_name = re.search(r"\[([0-9]{1,10})\]$", record.get("JOB_NAME", ""))
    index = parse_int(record.get("JOBINDEX", in_name and in_name[1]))
    return f"{number}[{index}]" if index and "[" not in number else number


def _nodes_wanted(wanted: Requirement | None, tasks: int | None) -> int | None:
    if tasks == 1 or (wanted and wanted.is_on_one_host):
        return 1
    if tasks and wanted and wanted.slots_per_host:
        return math.ceil(tasks / wanted.slots_per_host)
    return None
