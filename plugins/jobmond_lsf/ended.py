"""From the records of lsb.acct to runs."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence

from jobmond.backend import BadLine
from jobmond.config.setting import Config
from jobmond.model import BLAMELESS, Run
from jobmond.toolkit.numbers import parse_int
from jobmond.toolkit.runs import from_job
from jobmond_lsf import accounting, allocation, values
from jobmond_lsf.accounting import Entry
from jobmond_lsf.causes import CAUSES, REQUEUES
from jobmond_lsf.jobs import JobMaker
from jobmond_lsf.listing import Record

EXITED, DONE = 32, 64  # bits of jStatus
MAX_ELEMENTS = 100_000  # of an array, in one record


def runs(lines: Iterable[str], bad_line: BadLine, config: Config) -> Iterator[Run]:
    maker = JobMaker(config, time.time())
    for number, entry in accounting.entries(lines, bad_line):
        try:
            run, elements = _run(entry, maker), _elements(entry)
        except ValueError as error:
            bad_line(number, error)
            continue
        if elements:
            yield from (run._replace(id=f"{run.id}[{index}]") for index in elements)
        elif run.start_time or run.reason not in REQUEUES:  # or else it merely goes on waiting
            yield run


def _run(entry: Entry, maker: JobMaker) -> Run:
    """It is made as a poll's job is, so that the two agree on sizes and outcomes."""
    start, end = entry.number("startTime") or None, entry.number("eventTime")
    listed = _as_listed(entry) | (_use(entry, max((end or 0) - start, 0)) if start else {})
    job = maker.job({key: text for key, text in listed.items() if text})
    is_counted_otherwise = not job.gpus and "ngpus" in listed["EFFECTIVE_RESREQ"]
    if job.outcome not in BLAMELESS:
        job = job._replace(
            outcome="requeued" if job.reason in REQUEUES else job.outcome,
            signal=(entry.number("exitStatus") or 0) & 0x7F or None,
        )
    # LSF counts that time only with TRACK_ELIGIBLE_PENDINFO, so 0 tells nothing.
    submit, held_back = entry.number("submitTime"), entry.number("ineligiblePendTime")
    return from_job(
        job._replace(
            submit_time=submit or None,
            eligible_time=submit + held_back if submit and held_back else None,
            start_time=start,
            end_time=end,
            gpus=None if is_counted_otherwise else job.gpus,
            time_limit_seconds=entry.number("runLimit") or None,
        )
    )


def _as_listed(entry: Entry) -> Record:
    """The record in the fields of bjobs."""
    status = entry.number("jStatus") or 0
    if not status & (EXITED | DONE):
        raise ValueError(f"the status {status} is neither DONE nor EXIT")
    cause = CAUSES.get(entry.number("exitInfo") or 0)
    return {
        "JOBID": entry.text("jobId"),
        "JOBINDEX": str(entry.number("idx") or 0),
        "STAT": "DONE" if status & DONE else "EXIT",
        "USER": entry.text("userName"),
        "QUEUE": entry.text("queue"),
        "JOB_NAME": entry.text("jobName"),
        "PROJ_NAME": entry.text("projectName"),
        "NREQ_SLOT": entry.text("numProcessors"),
        "EFFECTIVE_RESREQ": entry.text("effectiveResReq").strip() or entry.text("resReq"),
        "EXIT_CODE": str((entry.number("exitStatus") or 0) >> 8 & 0xFF or ""),
        "EXIT_REASON": cause.name if cause else "",
    }


def _use(entry: Entry, span: int) -> Record:
    """The further fields of a job that has run. maxRMem is in KiB, whatever the site's unit."""
    ran, peak = entry.number("runTime"), entry.number("maxRMem")
    user, system = (values.seconds(entry.text(name)) for name in ("ru_utime", "ru_stime"))
    hosts, allocated = (":".join(entry.items(name)) for name in ("execHosts", "allocSlots"))
    # An exclusive job holds more slots than it has tasks. None starts with fewer than it asks for.
    slots = [sum(allocation.slots_by_host(listed).values()) for listed in (hosts, allocated)]
    return {
        "EXEC_HOST": hosts,
        "NALLOC_SLOT": str(max(*slots, entry.number("numProcessors") or 0)),
        "RUN_TIME": str(span if ran is None else min(ran, span)),
        "CPU_USED": "" if user is None or system is None else f"{user + system:f}",
        "MAX_MEM": f"{peak}K" if peak else "",
    }


def _elements(entry: Entry) -> Sequence[int]:
    """Waiting elements of an array that are killed together share one record. A poll lists each."""
    if entry.text("idx") != "-1":
        return ()
    numbers = [parse_int(word) or 0 for word in entry.items("indexRanges")]
    spans = list(zip(numbers[::3], numbers[1::3], numbers[2::3]))
    if not spans or not all(step and 0 < first <= last for first, last, step in spans):
        raise ValueError("it is of an array's elements, but does not say which")
    every = (index for first, last, step in spans for index in range(first, last + 1, step))
    elements = list(itertools.islice(every, MAX_ELEMENTS + 1))
    if len(elements) > MAX_ELEMENTS:
        raise ValueError(f"it is of over {MAX_ELEMENTS:,} elements of an array")
    return elements
