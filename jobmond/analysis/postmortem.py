"""Why a job ended, and what it should ask for next time."""

from __future__ import annotations

import functools
import posixpath
import signal
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from jobmond.analysis import advice, advice_words
from jobmond.backend import Backend
from jobmond.model import BLAMELESS, Job, Request, Run
from jobmond.toolkit import runs
from jobmond.toolkit.terminal import duration, size

_KILLED = ("timeout", "out_of_memory")
_EXIT_CODES = {126: "a command could not be run", 127: "a command was not found"}
_SIGNALS = {signal.SIGSEGV: "a program crashed", signal.SIGKILL: "often for lack of memory"}


class PostMortem(NamedTuple):
    why: str
    errors: str | None  # where they went
    advice: str  # in words
    flags: str | None  # the request for next time
    request: Request | None = None  # the same, as data

    def without_advice(self) -> PostMortem:
        words = "No advice: it goes by the owner's other runs, which this site does not show you."
        return PostMortem(self.why, self.errors, words, None)


class _Advice(NamedTuple):
    words: str
    request: Request = Request()
    peak: int | None = None  # the largest of the like runs, for a limit that is on each process


def examine(job: Job, backend: Backend, known: Sequence[Run] = ()) -> PostMortem:
    """`known` are the runs that the history has to go by."""
    return examine_together([job], backend, known)


def examine_together(tasks: Sequence[Job], backend: Backend, known: Sequence[Run]) -> PostMortem:
    """One advice for all the ended tasks of an array. The rest is of its `chief` task."""
    job, own = chief(tasks), list(map(_as_run, tasks))
    return _post_mortem(job, backend, _advised(job, own, [*known, *own]))


def examine_each(jobs: Sequence[Job], backend: Backend, known: Sequence[Run]) -> list[PostMortem]:
    """For like jobs, each of which is also evidence for the others."""
    known = [*known, *map(_as_run, jobs)]
    advised: dict[Hashable, _Advice] = {}
    found = []
    for job in jobs:
        verdicts = tuple(verdict.name for verdict in job.verdicts)
        to_try = job.outcome in _KILLED and advice.after_a_kill(_as_run(job), [_as_run(job)])
        case = job.outcome, bool(job.start_time), job.tasks, verdicts, to_try
        if case not in advised:
            advised[case] = _advised(job, [_as_run(job)], known)
        found.append(_post_mortem(job, backend, advised[case]))
    return found


def _post_mortem(job: Job, backend: Backend, advised: _Advice) -> PostMortem:
    words, request, peak = advised
    why = backend.why_it_ended(job) or _why(job)
    if job.outcome in BLAMELESS:
        why += " That was not the fault of the job or its owner."
    errors = job.error_file
    if errors and job.work_dir and ":/" not in errors:
        errors = posixpath.join(job.work_dir, errors)
    if request == Request():
        return PostMortem(why, errors, words, None)
    flags_for = functools.partial(backend.flags_for, job._replace(peak_memory_bytes=peak))
    if flags := flags_for(request):
        asked = [part for part, amount in request._asdict().items() if amount is not None]
        if request.memory_bytes_per_node == job.memory_bytes:  # which is no change
            asked = [part for part in asked if part != "memory_bytes_per_node"]
        unsaid = [part for part in asked if flags_for(_without(request, part)) == flags]
        words += advice_words.left_out(unsaid)
    return PostMortem(why, errors, words, flags, request)


def _without(request: Request, part: str) -> Request:
    return Request(**{**request._asdict(), part: None})


def chief(tasks: Sequence[Job]) -> Job:
    """The one that the advice has to answer to: killed, else completed, and then the longest."""
    return max(
        [job for job in tasks if job.outcome not in BLAMELESS] or tasks,
        key=lambda job: (job.outcome in _KILLED, job.outcome == "completed", job.run_seconds or 0),
    )


def _as_run(job: Job) -> Run:
    return runs.from_job(job)._replace(measured_seconds=job.measured_seconds)


def _advised(job: Job, own: Sequence[Run], known: Sequence[Run]) -> _Advice:
    """`own` are the runs that the advice is for."""
    run = _as_run(job)
    evidence = advice.Evidence.for_run(run, known)
    run = run._replace(nodes=len(job.hosts) or job.nodes)
    if job.outcome not in ("completed", *_KILLED) or not job.start_time:
        return _Advice(_without_a_request(job))
    if advice.is_faulty(run):
        return _Advice(advice_words.for_fault(run))
    if job.outcome in _KILLED:
        request = advice.after_a_kill(run, own)
        return _Advice(advice_words.after_a_kill(run, evidence, request), request)
    request = advice.next_request(run, evidence)
    return _Advice(
        advice_words.for_completed(run, evidence, request), request, evidence.to_hold or None
    )


def _without_a_request(job: Job) -> str:
    if job.outcome in (None, "completed"):
        return "No advice: no whole run is known."
    if job.outcome in BLAMELESS:
        return "No advice: this run says nothing about the job's request."
    return f"No advice: {'the run did not complete' if job.start_time else 'it never ran'}."


def _why(job: Job) -> str:
    if job.outcome == "completed":
        return "It completed normally."
    if job.outcome == "timeout":
        limit = f" of {duration(job.time_limit_seconds)}" if job.time_limit_seconds else ""
        return f"It reached its time limit{limit}, and was stopped."
    if job.outcome == "out_of_memory":
        asked = f"the {size(job.memory_bytes)}" if job.memory_bytes else "what"
        return f"It ran out of memory: it needed more than {asked} it asked for, and was killed."
    if job.outcome == "cancelled":
        return f"It was cancelled {'while it ran' if job.start_time else 'before it started'}."
    if job.outcome == "requeued":
        return "It was stopped and requeued, to run again."
    if job.outcome == "node_failure":
        is_on_one = len(job.hosts) == 1 and job.nodes in (None, 1)
        return f"Its node {job.hosts[0]} failed." if is_on_one else "One of its nodes failed."
    if job.outcome == "preempted":
        return "It was preempted, to make room for another job."
    if not job.outcome:
        return "Unknown: it left the queue, and no record says how it ended."
    if job.signal:
        return f"It failed: it was killed by {_signal(job.signal)}."
    if not job.exit_code:
        said = f"gives the reason {job.reason}" if job.reason else "does not say why"
        return f"It failed, and the scheduler {said}."
    killed = f"a command was killed by {_signal(job.exit_code - 128)}"
    meaning = killed if 128 < job.exit_code < 160 else _EXIT_CODES.get(job.exit_code)
    usually = f", which usually means that {meaning}" if meaning else ""
    return f"It failed: its script ended with exit code {job.exit_code}{usually}."


def _signal(number: int) -> str:
    known = next((named for named in signal.Signals if named == number), None)
    notes = ", ".join(filter(None, (known.name, _SIGNALS.get(known)))) if known else ""
    return f"signal {number} ({notes})" if notes else f"signal {number}"
